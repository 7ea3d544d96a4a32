"""Figures with a dot for each unit."""

import numpy as np
import pandas as pd

from heldout.criteria.psis import is_high_k
from heldout.report import points
from heldout.report.drawing.axis import Axis, axis_for, fitting_scale
from heldout.report.drawing.chart import (
    LABEL_COLUMNS,
    SERIES,
    Chart,
    Colour,
    Dots,
    Label,
    Mark,
    dot_size,
    flagged_dots,
    level,
    segments,
    strips,
    thinned,
    upright,
)
from heldout.report.figures.plot import MAX_PANELS, Plot, stretching, thinning
from heldout.report.text import counted, integer, named, number, shortened
from heldout.report.view import RunView

_K_RANGE = (-0.5, 1.5)  # beyond these, the exact k changes no decision
_MAX_POINT_LABEL = 24  # columns, which fit in half of the plot
_MAX_LISTED_UNITS = 40  # labels, one under another, that fit on a screen
_MAX_TICK_LABEL = 14  # columns, of which three fit side by side
_ROW_HEIGHT = 12


def by_unit(results: RunView, values: pd.Series, label: str, chosen: str, signed: bool) -> Chart:
    """Values by unit, with one unit named. If `signed`, those below zero look different."""
    y, units = values.to_numpy(), values.index.to_numpy()
    along = axis_for(label, y, [0] * signed, scale=fitting_scale(y))
    place, negative = np.arange(len(y), dtype=float), signed & (y < 0)
    if results.labels_are_rows:
        place = units.astype(float)
        x = axis_for(results.unit_heading, place, whole=True)
    elif len(y) <= _MAX_LISTED_UNITS:
        ticks = {float(at): shortened(unit, _MAX_TICK_LABEL) for at, unit in enumerate(units)}
        down = Axis(results.unit_heading, len(y) - 0.4, -0.6, ticks)
        rules = segments((along.low, along.high), (place, place), Colour.PALE, 0.6)
        dots = flagged_dots(y, place, negative, units)
        listed = [rules, *[upright(0, down)] * signed, *dots]
        return Chart(along, down, listed, _ROW_HEIGHT * max(len(y), 8))
    else:
        some = (np.array([1, 3, 5]) * len(y) // 6).tolist()
        ticks = {at: shortened(units[at], _MAX_TICK_LABEL) for at in some}
        x = Axis(f"{results.unit_heading}, in order", -0.05 * len(y), 1.05 * len(y), ticks)
    kept = thinned(place, along.scale.forward(y))
    marks: list[Mark] = [level(x)] * signed
    marks += flagged_dots(place[kept], y[kept], negative[kept], units[kept])
    if np.isfinite(y[at := values.index.get_loc(chosen)]):
        text = shortened(results.unit_name(chosen, article=False), _MAX_POINT_LABEL)
        left = bool(x.share(place[at]) > 0.5)
        marks.append(Label(place[at], y[at], text, "end" if left else "start", (6 - 12 * left, 0)))
    return Chart(x, along, marks)


def pointwise(results: RunView, model: str) -> Plot | None:
    """The best model's own elpd, or its lead over another."""
    if model not in results.ranked:
        return None
    return (_scores if model == results.ranked[0] else _advantage)(results, model)


def _advantage(results: RunView, rival: str) -> Plot | None:
    lead = points.advantage(results, rival)
    if lead.empty:
        return None
    best, other, largest = named(results.ranked[0]), named(rival), lead.abs().idxmax()
    return Plot(
        f"{best} against {other}",
        f"At a circle {best} predicts better; at a diamond, {other} does."
        f"{stretching(fitting_scale(lead))}{thinning(len(lead))}",
        f"{best} predicts {integer((lead > 0).sum())} of {counted(len(lead), results.unit)} better "
        f"than {other}. The largest difference is {number(lead[largest], 2)}, at "
        f"{results.unit_name(largest)}.",
        by_unit(results, lead, "elpd difference (nats)", largest, signed=True),
    )


def _scores(results: RunView, model: str) -> Plot | None:
    if (scores := results.scores(model).dropna()).empty:
        return None
    worst = scores.idxmin()
    return Plot(
        f"Pointwise elpd of {named(model)}",
        "The lowest values were predicted badly when held out."
        f"{stretching(fitting_scale(scores))}{thinning(len(scores))}",
        f"{named(model)} does worst at {results.unit_name(worst)}, with an elpd of "
        f"{number(scores.min(), 2)}.",
        by_unit(results, scores, "elpd (nats)", worst, signed=False),
    )


def psis_error(results: RunView) -> Plot | None:
    gaps = {}
    for name in results.models:
        table = points.refitted(results, name)
        table = table.assign(gap=table["elpd_psis"] - table["elpd_exact"]).dropna(subset="gap")
        if len(table):
            gaps[name] = table
    if not gaps:
        return None
    worst_first = sorted(gaps, key=lambda name: -gaps[name]["gap"].abs().max())
    shown = {name: table for name, table in gaps.items() if name in worst_first[:MAX_PANELS]}
    every = pd.concat(shown.values())
    across = axis_for(
        "elpd by refit (nats)", every["elpd_exact"], scale=fitting_scale(every["elpd_exact"])
    )
    marks: list[Mark] = [level(across)]
    for (name, table), style in zip(shown.items(), SERIES, strict=False):
        x, y = table["elpd_exact"].to_numpy(), table["gap"].to_numpy()
        kept, key = thinned(across.scale.forward(x), y), shortened(name, LABEL_COLUMNS - 8)
        units = table.index[kept].tolist()
        marks.append(Dots(x[kept], y[kept], *style, dot_size(len(kept)), units, name=key))
    worst = gaps[worst_first[0]]["gap"]
    unit = worst.abs().idxmax()
    chosen = f" The {len(shown)} models with the largest gaps are shown."
    return Plot(
        "PSIS against refits, point by point",
        f"One point for each refitted {results.unit}. Above zero, PSIS is too optimistic."
        f"{chosen if len(shown) < len(gaps) else ''}{thinning(max(map(len, gaps.values())))}",
        f"PSIS is furthest from the refit at {results.unit_name(unit)} of "
        f"{named(worst_first[0])}, by {number(worst[unit], 2, signed=True)} nats.",
        Chart(across, axis_for("PSIS − refit (nats)", 0, every["gap"]), marks),
    )


def pareto_k(results: RunView) -> Plot | None:
    ks = {name: table["pareto_k"].dropna() for name, table in results.pointwise.items()}
    ks = {name: k for name, k in ks.items() if len(k)}
    if not ks:
        return None
    thresholds = np.array([results.records[name].k_threshold for name in ks])
    marks: list[Mark] = []
    for strip, (k, threshold) in enumerate(zip(ks.values(), thresholds, strict=True)):
        x = k.to_numpy().clip(*_K_RANGE)
        # The golden ratio spreads points evenly over the strip, with no random numbers.
        y = strip + (np.arange(len(k)) * 0.618034 % 1 - 0.5) * 0.3
        kept = thinned(x, y, cells=(90, 3))
        high = is_high_k(k.to_numpy()[kept], threshold)
        marks += flagged_dots(x[kept], y[kept], high, k.index.to_numpy()[kept])
    at = np.arange(len(ks))
    marks.append(segments((thresholds, thresholds), (at - 0.26, at + 0.26), Colour.INK))
    return Plot(
        f"Pareto k of each {results.unit}",
        "PSIS is unreliable to the right of the upright mark. Values beyond the axis, "
        f"infinite ones too, are drawn at its ends.{thinning(results.n)}",
        points.high_k_sentence(results),
        strips(axis_for("Pareto k", _K_RANGE), [shortened(n, LABEL_COLUMNS) for n in ks], marks),
    )
