"""Figures of the models' totals."""

import numpy as np

from heldout.criteria.verdicts import SMALL_DIFFERENCE
from heldout.report.drawing.axis import axis_for
from heldout.report.drawing.chart import (
    LABEL_COLUMNS,
    Colour,
    Dots,
    Label,
    Mark,
    segments,
    strip_axis,
    strips,
    upright,
)
from heldout.report.figures.plot import Plot
from heldout.report.text import named, number, shortened, small
from heldout.report.view import RunView

# Of the runner-up's distance: on a longer axis, its bar would shrink to a dot.
_MAX_REACH = 8


def _reach(difference: np.ndarray, error: np.ndarray) -> float:
    """The lowest value to show. The first two are those of the best model and the runner-up."""
    nearest = np.nan_to_num(2 * error[1] - difference[1], nan=0, posinf=0)
    return -_MAX_REACH * max(nearest, SMALL_DIFFERENCE)


def differences(results: RunView) -> Plot | None:
    if len(results.ranked) < 2:
        return None
    rows, decimals = results.main.loc[results.ranked], results.decimals
    difference, error = rows["elpd_diff"].to_numpy(), rows["se_diff"].to_numpy()
    reach, y = _reach(difference, error), np.arange(len(rows))
    near = difference >= reach
    ends = [(difference + side * 2 * error)[near].clip(reach, -reach) for side in (-1, 1)]
    x = axis_for("elpd difference from the best model (nats)", 0, difference[near], *ends)
    marks: list[Mark] = [upright(0, strip_axis(len(rows)))]
    for errors, thickness in ((2, 1), (1, 3)):
        middle, half = difference[near], errors * error[near]
        bars = (middle - half, middle + half), (y[near], y[near])
        marks.append(segments(*bars, Colour.BLUE, thickness))
    marks.append(Dots(difference[near], y[near], Colour.INK, size=6))
    marks.append(Dots(np.full((~near).sum(), x.low), y[~near], Colour.ORANGE, "left", 6))
    for far in y[~near]:
        value = f"{number(difference[far], decimals)} (SE {small(error[far], decimals)})"
        marks.append(Label(x.low, far, f"{value}, off the scale", offset=(8, 0)))
    names = [shortened(f"{rank:.0f}. {name}", LABEL_COLUMNS) for name, rank in rows["rank"].items()]
    best, second = map(named, rows.index[:2])
    return Plot(
        f"Differences in elpd: {results.method.label}",
        "Thick bars reach one standard error of the paired difference, thin bars two. "
        "A thin bar that crosses zero leaves the order in doubt.",
        f"{best} leads {second} by {small(-difference[1], decimals)}, "
        f"with standard error {small(error[1], decimals)}.",
        strips(x, names, marks),
    )
