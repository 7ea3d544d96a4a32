"""Figures of the models' totals."""

from dataclasses import replace
from functools import partial

import numpy as np

from heldout.criteria.verdicts import SMALL_DIFFERENCE
from heldout.report import doubts, text
from heldout.report.drawing.axis import axis_for
from heldout.report.drawing.chart import (
    LABEL_COLUMNS,
    Chart,
    Colour,
    Dots,
    Label,
    Line,
    Mark,
    flagged_dots,
    level,
    segments,
    strip_axis,
    strips,
    upright,
)
from heldout.report.figures.plot import Plot, marked
from heldout.report.nesting import nested_series
from heldout.report.text import counted, listing, named, shortened
from heldout.report.view import RunView

# Of the runner-up's distance: on a longer axis, its bar would shrink to a dot.
_MAX_REACH = 8
_MAX_NAMED = 12


def _reach(difference: np.ndarray, error: np.ndarray) -> float:
    """The lowest difference to show. The arrays begin with the best model and the runner-up."""
    nearest = np.nan_to_num(2 * error[1] - difference[1], nan=0, posinf=0)
    return -_MAX_REACH * max(nearest, SMALL_DIFFERENCE)


def differences(results: RunView) -> Plot | None:
    if len(results.ranked) < 2:
        return None
    rows, write = (
        results.main.loc[results.ranked],
        partial(text.difference, decimals=results.decimals),
    )
    difference, error = rows["elpd_diff"].to_numpy(), rows["se_diff"].to_numpy()
    reach, y = _reach(difference, error), np.arange(len(rows))
    near = difference >= reach
    ends = [(difference + side * 2 * error)[near].clip(2 * reach, -2 * reach) for side in (-1, 1)]
    x = axis_for("elpd difference from the best model (nats)", 0, difference[near], *ends)
    marks: list[Mark] = [upright(0, strip_axis(len(rows)))]
    for errors, thickness in ((2, 1), (1, 3)):
        middle, half = difference[near], errors * error[near]
        bars = (middle - half, middle + half), (y[near], y[near])
        marks.append(segments(*bars, Colour.BLUE, thickness))
    marks.append(Dots(difference[near], y[near], Colour.INK, size=6))
    marks.append(Dots(np.full((~near).sum(), x.low), y[~near], Colour.ORANGE, "left", 6))
    for far in y[~near]:
        value = f"{write(difference[far])} (SE {write(error[far])})"
        marks.append(Label(x.low, far, f"{value}, off the scale", offset=(8, 0)))
    found = doubts.of_total(results, results.method)
    names = [
        f"{i}. {marked(name, found, LABEL_COLUMNS - 4)}" for i, name in enumerate(rows.index, 1)
    ]
    best, second = map(named, rows.index[:2])
    return Plot(
        f"Differences in elpd: {results.method.label}",
        "Thick bars reach one standard error of the paired difference, thin bars two. "
        "A thin bar that crosses zero leaves the order in doubt.",
        f"{best} leads {second} by {write(-difference[1])}, with standard error {write(error[1])}.",
        strips(x, names, marks),
    )


def sizes(results: RunView) -> Plot | None:
    if (series := nested_series(results)) is None:
        return None
    rows, best = results.main.loc[list(series.sizes)], results.ranked[0]
    x = np.array(list(series.sizes.values()), float)
    difference, error = rows["elpd_diff"].to_numpy(), rows["se_diff"].to_numpy()
    reach = _reach(*results.main.loc[results.ranked, ["elpd_diff", "se_diff"]].to_numpy().T)
    near, undecided = difference >= reach, rows.index.isin(results.undecided)
    low, high = (difference + side * 2 * error for side in (-1, 1))
    across = axis_for("Number of parameters", x, whole=True)
    ends = np.clip([low[near], high[near]], 2 * reach, -2 * reach)
    up = axis_for("elpd − best (nats)", 0, difference[near], ends)
    y = np.where(near, difference, up.low)
    marks: list[Mark] = [
        level(across),
        segments((x[near], x[near]), (low[near], high[near]), Colour.SILVER, 1.5),
    ]
    if len(set(x)) == len(x):
        marks.append(Line(x[near], y[near]))
    marks += flagged_dots(x[near], y[near], ~undecided[near])
    marks.append(Dots(x[~near], y[~near], Colour.ORANGE, "down", 6))
    at = rows.index.get_loc(series.simplest)
    left = bool(across.share(x[at]) > 0.5)
    name = shortened(series.simplest, LABEL_COLUMNS // 2 - 4)
    marks.append(Label(x[at], y[at], name, "end" if left else "start", (4 - 8 * left, 9)))
    first, *_, last = map(named, series.sizes)
    standing = "that cannot be told apart from the best"
    standing += ", and is the best itself" if series.simplest == best else f", {named(best)}"
    return Plot(
        f"elpd against size, from {first} to {last}",
        f"In order of size: {listing(map(named, series.sizes), _MAX_NAMED)}. Bars reach two "
        "standard errors of the paired difference. Circles cannot be told apart from the best"
        f"{', and triangles are off the scale' * (not near.all())}.",
        f"{named(series.simplest)}, with {counted(x[at], 'parameter')}, is the simplest model "
        f"{standing}.",
        Chart(across, replace(up, high=up.high + 0.08 * (up.high - up.low)), marks),
    )
