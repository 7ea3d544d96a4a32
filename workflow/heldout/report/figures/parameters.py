"""Figures of the parameters."""

import numpy as np

from heldout.report import doubts, parameters
from heldout.report.drawing.axis import Axis, axis_for
from heldout.report.drawing.chart import (
    LABEL_COLUMNS,
    SERIES,
    Chart,
    Colour,
    Dots,
    Label,
    Mark,
    flagged_dots,
    segments,
    strip_axis,
    strips,
    upright,
)
from heldout.report.figures.plot import Plot, marked
from heldout.report.text import counted, listing, named, number, shortened
from heldout.report.view import RunView

_MAX_STRIPS = 10  # as many as fit on a screen
# In points: the room for a parameter's name, for each model's interval, and for its scale.
_NAME, _INTERVAL, _SCALE = 16, 8, 20
_LARGE_SHIFT = 0.5  # posterior sds, at which an interval has visibly moved


def shared(results: RunView) -> Plot | None:
    found = parameters.shared(results, len(SERIES))
    if not found:
        return None
    shown = dict(list(found.items())[:_MAX_STRIPS])
    models = [m for m in results.models if any(m in set(rows["model"]) for rows in shown.values())]
    marks: list[Mark] = []
    places: dict[str, list[tuple[float, ...]]] = {model: [] for model in models}
    top = 0.0
    for title, rows in shown.items():
        own = axis_for("", rows["lower"], rows["upper"], rows["mean"])
        base = top + _NAME + _INTERVAL * len(rows) + 2
        marks.append(Label(0, top + _NAME / 2, shortened(title, LABEL_COLUMNS)))
        marks += _scale(own, top + _NAME, base)
        for line, row in enumerate(rows.itertuples()):
            y = top + _NAME + _INTERVAL * (line + 0.5)
            places[row.model].append((*own.share([row.lower, row.mean, row.upper]), y))
        top = base + _SCALE
    for model, (colour, shape) in zip(models, SERIES, strict=False):
        lower, mean, upper, at = np.array(places[model]).T
        marks.append(segments((lower, upper), (at, at), colour, 1.4))
        marks.append(
            Dots(
                mean,
                at,
                colour,
                shape,
                name=marked(model, doubts.of_fit(results), LABEL_COLUMNS - 4),
            )
        )
    first = f" The first {len(shown)} are drawn." * (len(shown) < len(found))
    return Plot(
        "Shared parameters",
        "Posterior means and 90% intervals of the leading models, each parameter on its own "
        f"scale. A name can mean different things in two programs.{first}",
        f"{counted(len(found), 'parameter')} in common among {listing(map(named, models))}.",
        Chart(Axis("", 0, 1, {}), Axis("", top, 0, {}), marks, top),
    )


def _scale(axis: Axis, top: float, base: float) -> list[Mark]:
    ticks = axis.share(list(axis.ticks))
    marks: list[Mark] = [
        segments((ticks, ticks), (top, base), Colour.PALE, 0.6),
        segments((0, 1), (base, base), Colour.GREY, 0.6),
    ]
    if 0 in axis.ticks:
        marks.append(segments((axis.share(0), axis.share(0)), (top, base), Colour.GREY, 0.8))
    labels = zip(ticks, axis.ticks.values(), strict=True)
    return marks + [Label(x, base + 7, text, "middle", colour=Colour.MUTED) for x, text in labels]


def shifts(results: RunView, model: str) -> Plot | None:
    if not (found := parameters.shifts(results, model)):
        return None
    most = sorted(found, key=lambda label: -abs(found[label]["shift"].iloc[0]))
    shown = {label: rows for label, rows in found.items() if label in most[:_MAX_STRIPS]}
    marks: list[Mark] = [upright(0, strip_axis(len(shown)))]
    for strip, rows in enumerate(shown.values()):
        x = rows["shift"].to_numpy()
        units = None if results.scheme.interleaved else rows["unit"].to_numpy()
        marks += flagged_dots(x, np.full(len(x), strip), np.abs(x) > _LARGE_SHIFT, units)
    reach = abs((largest := found[most[0]].iloc[0])["shift"])
    some_unknown = bool((results.pointwise[model]["status"] != "ok").any())
    chosen = f" The {len(shown)} that move most are drawn." * (len(shown) < len(found))
    return Plot(
        f"What moves the parameters of {named(model)}",
        f"One dot for each of the folds that move the parameter most. Diamonds move it by more "
        f"than {_LARGE_SHIFT} sd.{chosen}",
        f"Holding out {parameters.fold_name(results, largest)} moves {most[0]} by "
        f"{number(largest['shift'], 2, signed=True)} posterior sd, the most of any"
        f"{' that could be measured' * some_unknown}.",
        strips(
            axis_for("Shift of the posterior mean (posterior sds)", [-reach, reach]),
            [shortened(label, LABEL_COLUMNS) for label in shown],
            marks,
            height=28,
        ),
    )
