"""The report's figures, each with its finding, which is also its alt text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from heldout.criteria.psis import is_high_k
from heldout.report import canvas, points
from heldout.report.calibration import coverage, pit_curve
from heldout.report.canvas import BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE
from heldout.report.checks import high_k
from heldout.report.text import capitalised, counted, integer, number, percent, shortened, small
from heldout.report.view import RunView

# Beyond this, panels are not read. The tables beside them hold every model.
MAX_PANELS = 4
_K_RANGE = (-0.5, 1.5)  # beyond these, the exact k changes no decision
# Means that span less of the data's range would be stretched into a false trend: holding out a
# high value lowers its own prediction.
_FLAT_SHARE = 0.15
_MAX_POINT_LABEL = 20  # columns, which fit in half of the plot


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    finding: str
    svg: str


def draw(results: RunView) -> dict[str, list[Plot]]:
    """Every figure that the results allow, by the part of the page that shows it."""
    with canvas.house_style():
        predicting = list(results.predictions)[:MAX_PANELS]
        plots = {
            "comparison": [_differences(results)],
            "wins": [_advantage(results, name) for name in results.ranked[1 : MAX_PANELS + 1]],
            "influence": [_scores(results)],
            "approximations": [_psis_error(results), _pareto_k(results)],
            "predictions": [
                plot(results, name) for name in predicting for plot in (_predictions, _calibration)
            ],
        }
    return {part: [plot for plot in drawn if plot] for part, drawn in plots.items()}


def _file(results: RunView, stem: str, model: str) -> str:
    return f"{stem}-{results.models.index(model) + 1}"


def _thinning(count: float) -> str:
    thinned = " Crowded points are thinned, so outliers look more common than they are."
    return thinned if count > canvas.THIN_ABOVE else ""


def _differences(results: RunView) -> Plot | None:
    if len(results.ranked) < 2:
        return None
    rows = results.main.loc[results.ranked]
    names = [f"{rank:.0f}. {name}" for name, rank in rows["rank"].items()]
    axes = canvas.strips("elpd difference from the best model (nats)", names)
    difference, error = rows["elpd_diff"].to_numpy(), rows["se_diff"].to_numpy()
    y = np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    shown = np.isfinite(difference) & np.isfinite(error)
    for reach, thickness in ((2, 1), (1, 3)):
        middle, half = difference[shown], reach * error[shown]
        axes.hlines(y[shown], middle - half, middle + half, BLUE, linewidth=thickness)
    axes.plot(difference, y, "o", color=INK, markersize=6)
    return Plot(
        "differences",
        f"Differences in elpd: {results.method.label}",
        "Thick bars reach one standard error of the paired difference, thin bars two. "
        "A thin bar that crosses zero leaves the order in doubt.",
        f"{rows.index[0]} leads {rows.index[1]} by {small(-difference[1], results.decimals)}, "
        f"with standard error {small(error[1], results.decimals)}.",
        canvas.svg(axes),
    )


def _by_unit(results: RunView, values: pd.Series, y_label: str, named: str, signed: bool) -> Axes:
    """Values by unit, with one unit named. If `signed`, those below zero look different."""
    if results.unit != "group" and values.index.str.fullmatch(r"\d+").all():
        x = values.index.astype(float).to_numpy()
        label = "Row" if results.unit == "row" else f"First row of the {results.unit}"
    else:
        x = np.arange(1.0, len(values) + 1)
        label = f"{capitalised(results.unit)}s, in the order of pointwise.csv"
    axes, y = canvas.plane(label, y_label), values.to_numpy()
    axes.locator_params(axis="x", integer=True)
    axes.margins(y=0.08)
    if signed:
        axes.axhline(0, color=GREY, linewidth=0.8)
    kept = canvas.thinned(x, y)
    canvas.flagged_dots(axes, x[kept], y[kept], signed & (y[kept] < 0))
    if np.isfinite(y[at := values.index.get_loc(named)]):
        side = -1 if x[at] > (x.min() + x.max()) / 2 else 1
        axes.annotate(
            shortened(f"{results.unit} {named}", _MAX_POINT_LABEL),
            (x[at], y[at]),
            xytext=(6 * side, -3),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
        )
    return axes


def _advantage(results: RunView, rival: str) -> Plot | None:
    lead = points.advantage(results, rival)
    if lead.empty:
        return None
    best, largest = results.ranked[0], lead.abs().idxmax()
    return Plot(
        _file(results, "pointwise", rival),
        f"{best} against {rival}",
        f"Above zero, {best} predicts better; below, {rival} does.{_thinning(len(lead))}",
        f"{best} predicts {integer((lead > 0).sum())} of {counted(len(lead), results.unit)} better "
        f"than {rival}. The largest difference is {number(lead[largest], 2)}, at {results.unit} "
        f"{largest}.",
        canvas.svg(_by_unit(results, lead, "elpd difference (nats)", largest, signed=True)),
    )


def _scores(results: RunView) -> Plot | None:
    """With no rival to set it against, a model's own pointwise elpd."""
    if len(results.ranked) != 1 or (scores := results.scores(results.ranked[0]).dropna()).empty:
        return None
    name, worst = results.ranked[0], scores.idxmin()
    return Plot(
        _file(results, "pointwise", name),
        f"Pointwise elpd of {name}",
        f"Low points were predicted badly when held out.{_thinning(len(scores))}",
        f"{name} predicts {results.unit} {worst} worst, with an elpd of {number(scores.min(), 2)}.",
        canvas.svg(_by_unit(results, scores, "elpd (nats)", worst, signed=False)),
    )


def _psis_error(results: RunView) -> Plot | None:
    gaps = {}
    for name in results.models:
        table = points.refitted(results, name)
        table = table.assign(gap=table["elpd_psis"] - table["elpd_exact"]).dropna(subset="gap")
        if len(table):
            gaps[name] = table
    if not gaps:
        return None
    worst_first = sorted(gaps, key=lambda name: -gaps[name]["gap"].abs().max())
    shown = [name for name in gaps if name in worst_first[:MAX_PANELS]]
    axes = canvas.plane("elpd by refit (nats)", "PSIS − refit (nats)", top=8 + 14 * len(shown))
    axes.axhline(0, color=GREY, linewidth=0.8)
    styles = zip(shown, (BLUE, ORANGE, GREEN, PURPLE), "oD^s", strict=False)
    for line, (name, colour, marker) in enumerate(styles):
        x, y = gaps[name]["elpd_exact"].to_numpy(), gaps[name]["gap"].to_numpy()
        kept = canvas.thinned(x, y)
        canvas.dots(axes, x[kept], y[kept], colour, marker)
        canvas.key(axes, line, name, colour, marker)
    worst = gaps[worst_first[0]]["gap"]
    unit = worst.abs().idxmax()
    chosen = f" The {len(shown)} models with the largest gaps are shown."
    return Plot(
        "psis-error",
        "PSIS against refits, point by point",
        f"One point for each refitted {results.unit}. Above zero, PSIS is too optimistic."
        f"{chosen if len(shown) < len(gaps) else ''}{_thinning(max(map(len, gaps.values())))}",
        f"PSIS is furthest from the refit at {results.unit} {unit} of {worst_first[0]}, by "
        f"{number(worst[unit], 2, signed=True)} nats.",
        canvas.svg(axes),
    )


def _pareto_k(results: RunView) -> Plot | None:
    ks = {name: table["pareto_k"].dropna().to_numpy() for name, table in results.pointwise.items()}
    ks = {name: k for name, k in ks.items() if len(k)}
    if not ks:
        return None
    axes = canvas.strips("Pareto k", list(ks))
    thresholds = np.array([results.records[name].k_threshold for name in ks])
    for strip, (k, threshold) in enumerate(zip(ks.values(), thresholds, strict=True)):
        x = k.clip(*_K_RANGE)
        # The golden ratio spreads points evenly over the strip, with no random numbers.
        y = strip + (np.arange(len(k)) * 0.618034 % 1 - 0.5) * 0.3
        kept = canvas.thinned(x, y, cells=(90, 3))
        canvas.flagged_dots(axes, x[kept], y[kept], is_high_k(k[kept], threshold))
    strips = np.arange(len(ks))
    axes.vlines(thresholds, strips - 0.26, strips + 0.26, INK, zorder=3)
    axes.set_xlim(_K_RANGE[0] - 0.04, _K_RANGE[1] + 0.04)
    return Plot(
        "pareto-k",
        "Pareto k",
        "PSIS is unreliable to the right of the upright mark. Values beyond the axis, "
        f"infinite ones too, are drawn at its ends.{_thinning(results.n)}",
        high_k(results),
        canvas.svg(axes),
    )


def _predictions(results: RunView, model: str) -> Plot | None:
    table = results.predictions[model]
    suffix, kind = ("_cv", "held-out") if table["mean_cv"].notna().any() else ("", "in-sample")
    observed, mean, lower, upper = (
        table[column].to_numpy()
        for column in ("observed", f"mean{suffix}", f"lower{suffix}", f"upper{suffix}")
    )
    known = np.isfinite(mean) & np.isfinite(observed)
    if not known.any():
        return None
    flat = np.ptp(mean[known]) < _FLAT_SHARE * np.ptp(observed[known])
    place = np.where(known, table["row"], np.nan) if flat else mean
    kept = canvas.thinned(place, observed, cells=(50, 35))
    scale = results.records[model].response_expression
    x_label = "Row" if flat else f"{capitalised(kind)} predictive mean"
    axes = canvas.plane(x_label, f"Observed {scale}")
    x, y, lower, upper = place[kept], observed[kept], lower[kept], upper[kept]
    # One broken line costs far less, to draw and to store, than a line for each interval.
    ends = np.column_stack([lower, upper, np.full(len(x), np.nan)])
    axes.plot(x.repeat(3), ends.ravel(), color="#c9d1da", linewidth=1)
    along = np.argsort(x) if flat else np.array([x.argmin(), x.argmax()])
    axes.plot(x[along], mean[kept][along], color=GREY, linewidth=0.8)
    canvas.flagged_dots(axes, x, y, (y < lower) | (y > upper))
    return Plot(
        _file(results, "predictions", model),
        f"Predictions of {model}",
        "The line is the predictive mean and the bars are the intervals; diamonds lie outside "
        f"theirs.{_thinning(len(mean))}",
        f"The {kind} 90% intervals of {model} hold {percent(coverage(table, suffix))} of the "
        f"observed values of {scale}.",
        canvas.svg(axes),
    )


def _calibration(results: RunView, model: str) -> Plot | None:
    curve = pit_curve(results.predictions[model]["pit"])
    if curve is None:
        return None
    axes = canvas.plane("Held-out PIT", "ECDF − uniform")
    axes.fill_between(curve.grid, -curve.band, curve.band, color=PALE, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(curve.grid, curve.excess, color=BLUE, linewidth=1.6)
    return Plot(
        _file(results, "calibration", model),
        f"Calibration of {model}",
        "The curve is the PIT values' cumulative distribution (ECDF) minus the uniform's.",
        f"The PIT curve of {model} {'stays inside' if curve.inside else 'leaves'} the 95% band.",
        canvas.svg(axes),
    )
