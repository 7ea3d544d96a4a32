"""Figures of one model's predictions."""

import numpy as np

from heldout.report.calibration import coverage, pit_curve
from heldout.report.drawing.axis import LINEAR, axis_for, fitting_scale
from heldout.report.drawing.chart import (
    Band,
    Chart,
    Colour,
    Line,
    Mark,
    flagged_dots,
    level,
    segments,
    thinned,
)
from heldout.report.figures.plot import Plot, stretching, thinning
from heldout.report.text import capitalised, named, percent, shortened
from heldout.report.view import RunView

# Means that span less of the data's range would be stretched into a false trend: holding out a
# high value lowers its own prediction.
_FLAT_SHARE = 0.15
_MAX_UPRIGHT_LABEL = 32  # columns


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
    marks: list[Mark] = [
        segments((x, x), (lower, upper), Colour.SILVER),
        Line(x[along], mean[kept][along]),
        *flagged_dots(x, y, (y < lower) | (y > upper), units, rows),
    ]
    return Plot(
        f"Predictions of {named(model)}",
        "The line is the predictive mean and the bars are the intervals; diamonds lie outside "
        f"theirs.{stretching(scale)}{thinning(len(mean))}",
        f"The {kind} 90% intervals of {named(model)} hold {percent(coverage(table, suffix))} of "
        f"the observed values of {response}.",
        Chart(across, axis_for(label, y, lower, upper, mean[kept], scale=scale), marks),
    )


def calibration(results: RunView, model: str) -> Plot | None:
    table = results.predictions.get(model)
    if table is None or (curve := pit_curve(table["pit"])) is None:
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
        "95% band.",
        Chart(x, axis_for("ECDF − uniform", curve.excess, curve.band, -curve.band), marks),
    )
