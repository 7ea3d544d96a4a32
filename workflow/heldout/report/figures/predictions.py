"""Figures of one model's predictions."""

from dataclasses import replace

import numpy as np

from heldout.report.calibration import censored, coverage, model_curve, reliability_bins
from heldout.report.drawing.axis import LINEAR, SQUARE_ROOT, Axis, axis_for, fitting_scale
from heldout.report.drawing.chart import (
    Band,
    Chart,
    Colour,
    Dots,
    Line,
    Mark,
    flagged_dots,
    level,
    segments,
    thinned,
)
from heldout.report.figures.plot import Plot, stretching, thinning
from heldout.report.text import capitalised, counted, integer, named, number, percent, shortened
from heldout.report.view import RunView

# Means that span less of the data's range would be stretched into a false trend: holding out a
# high value lowers its own prediction.
_FLAT_SHARE = 0.15
_MAX_UPRIGHT_LABEL = 32  # columns
_TICK_COLUMNS = 40  # as many as fit along an axis


def _left_out(results: RunView, model: str) -> str:
    """Those are often the very outliers, so the rest flatter the model."""
    count = results.predictions[model]["mean_cv"].isna().sum()
    return f" This leaves out {counted(count, 'value')} with no held-out prediction." * bool(count)


def predictions(results: RunView, model: str) -> Plot | None:
    if (table := results.predictions.get(model)) is None:
        return None
    suffix, kind = ("_cv", "held-out") if table["mean_cv"].notna().any() else ("", "in-sample")
    observed, mean, lower, upper = (
        table[column].to_numpy()
        for column in ("observed", f"mean{suffix}", f"lower{suffix}", f"upper{suffix}")
    )
    known = np.isfinite(mean) & np.isfinite(observed)
    if not known.any():
        return None
    scale, response = fitting_scale(observed), results.records[model].response_expression
    flat = np.ptp(scale.forward(mean[known])) < _FLAT_SHARE * np.ptp(scale.forward(observed[known]))
    place = np.where(known, table["row"], np.nan) if flat else mean
    label = "Row" if flat else f"{capitalised(kind)} predictive mean"
    across = axis_for(label, place[known], scale=LINEAR if flat else scale, whole=flat)
    kept = thinned(across.scale.forward(place), scale.forward(observed), cells=(50, 35))
    x, y, lower, upper = place[kept], observed[kept], lower[kept], upper[kept]
    label = shortened(f"Observed {response}", _MAX_UPRIGHT_LABEL)
    along = np.argsort(x) if flat else np.array([x.argmin(), x.argmax()])
    units, rows = table["unit"].to_numpy()[kept], table["row"].to_numpy()[kept].astype(int)
    limits = censored(table).to_numpy()
    marks: list[Mark] = [
        segments((x, x), (lower, upper), Colour.SILVER),
        Line(x[along], mean[kept][along]),
        *flagged_dots(x, y, ((y < lower) | (y > upper)) & ~limits[kept], units, rows),
    ]
    finding = (
        f"{named(model)} has {counted(limits.sum(), 'censored value')} of {response}, drawn as "
        "recorded. The share that its intervals hold is therefore not known."
        if limits.any()
        else f"The {kind} 90% intervals of {named(model)} hold {percent(coverage(table, suffix))} "
        f"of the observed values of {response}.{_left_out(results, model) * bool(suffix)}"
    )
    return Plot(
        f"Predictions of {named(model)}",
        "The line is the predictive mean and the bars are the intervals; diamonds lie outside "
        f"theirs.{stretching(scale)}{thinning(len(mean))}",
        finding,
        Chart(across, axis_for(label, y, lower, upper, mean[kept], scale=scale), marks),
    )


def calibration(results: RunView, model: str) -> Plot | None:
    table = results.predictions.get(model)
    if table is None or (curve := model_curve(table)) is None:
        return None
    x = axis_for("Held-out PIT", curve.grid)
    marks: list[Mark] = [
        Band(curve.grid, -curve.band, curve.band),
        level(x),
        Line(curve.grid, curve.excess, Colour.BLUE, 1.6),
    ]
    return Plot(
        f"Calibration of {named(model)}",
        "The curve is the PIT values' cumulative distribution (ECDF) minus the uniform's.",
        f"The PIT curve of {named(model)} {'stays inside' if curve.inside else 'leaves'} the "
        f"95% band.{_left_out(results, model)}",
        Chart(x, axis_for("ECDF − uniform", curve.excess, curve.band, -curve.band), marks),
    )


def rootogram(results: RunView, model: str) -> Plot | None:
    found = results.records[model].frequencies
    if found is None or found.binary:
        return None
    starts, observed, expected = (
        np.array(v) for v in (found.starts, found.observed, found.expected)
    )
    at, response = np.arange(len(starts)), results.records[model].response_expression
    every = -(-len(at) * (len(f"{starts[-1]:.0f}") + 2) // _TICK_COLUMNS)
    ticks = {float(i): f"{starts[i]:.0f}" for i in range(0, len(at), every)}
    wide = bool((np.diff(starts) > 1).any())
    label = shortened(response, _MAX_UPRIGHT_LABEL) + ", from each bin's start" * wide
    y = axis_for("Frequency", 0, observed, expected, scale=SQUARE_ROOT)
    marks: list[Mark] = [
        Band(np.array([i - 0.42, i + 0.42]), np.zeros(2), np.full(2, count), Colour.SILVER)
        for i, count in enumerate(observed)
    ]
    marks += [Line(at, expected, Colour.BLUE, 1), Dots(at, expected, size=4)]
    # On the scale of square roots, a count's noise is the same at any size.
    gaps = np.abs(np.sqrt(observed) - np.sqrt(expected))
    has_zeros = starts[0] == 0 and observed[0] + expected[0] > 0
    worst = 0 if has_zeros else int(gaps.argmax())
    ends = [f"{value:.0f}" for value in (starts[worst], np.append(starts, 0)[worst + 1] - 1)]
    what = f"values of {' to '.join(dict.fromkeys(ends))}"
    if worst == len(at) - 1:
        what = f"values of {ends[0]} or more"
    elif worst == 0:
        what = "zeros" if ends[1] == "0" else f"values up to {ends[1]}"
    return Plot(
        f"Rootogram of {named(model)}",
        "Bars are the observed frequencies, and dots those that the held-out predictions expect, "
        "on a square-root scale. The last bin is open-ended." + " Later bins are wider." * wide,
        f"{named(model)} expects {number(expected[worst])} {what}, and the "
        f"{'' if results.scheme.scores_all else 'held-out '}data have "
        f"{integer(observed[worst])}.{_left_out(results, model)}",
        Chart(Axis(label, -0.7, len(at) - 0.3, ticks), replace(y, low=0), marks),
    )


def reliability(results: RunView, model: str) -> Plot | None:
    found = results.records[model].frequencies
    if found is None or not found.binary:
        return None
    bins = reliability_bins(results.predictions[model])
    x, y, lower, upper = (bins[c].to_numpy() for c in ("predicted", "share", "lower", "upper"))
    missed = (x < lower) | (x > upper)
    across, up = (axis_for(label, 0, 1) for label in ("Held-out probability", "Observed share"))
    marks = [
        segments((0, 1), (0, 1), Colour.GREY, 0.8),
        segments((x, x), (lower, upper), Colour.SILVER, 1.5),
        *flagged_dots(x, y, missed),
    ]
    return Plot(
        f"Predicted probabilities of {named(model)}",
        "Values are binned by their held-out probability of a 1. Bars are 95% intervals for the "
        "share of ones, and a diamond's misses the diagonal, as one in twenty does by chance.",
        f"The probabilities of {named(model)} agree with the observed share in "
        f"{integer((~missed).sum())} of {counted(len(x), 'bin')}.{_left_out(results, model)}",
        Chart(across, up, marks),
    )
