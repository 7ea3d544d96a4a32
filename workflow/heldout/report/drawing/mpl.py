"""Draw a chart with Matplotlib, in the data's coordinates, for a user to change and save."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heldout.report.drawing.axis import LINEAR
from heldout.report.drawing.chart import LINE_HEIGHT, WIDTH, Band, Chart, Dots, Label, Line, Mark
from heldout.report.drawing.frame import frame_of
from heldout.report.text import one_line

_MARKERS = {"circle": "o", "diamond": "D", "triangle": "^", "square": "s", "left": "<", "down": "v"}
_SIDES = {"start": "left", "middle": "center", "end": "right"}
_ENLARGED = 1.25  # Matplotlib's own font is wider than the page's


def matplotlib_figure(chart: Chart, title: str, axes: Axes | None = None) -> Figure:
    """Draws on `axes` if given, or else on a new figure that pyplot does not know of."""
    frame = frame_of(chart, title)
    if axes is None:
        inches = (WIDTH * _ENLARGED / 72, frame.height * _ENLARGED / 72)
        axes = Figure(figsize=inches, layout="constrained").add_subplot()
    for mark in chart.marks:
        _draw(axes, mark)
    for axis, drawn, set_scale, set_limits in (
        (chart.x, axes.xaxis, axes.set_xscale, axes.set_xlim),
        (chart.y, axes.yaxis, axes.set_yscale, axes.set_ylim),
    ):
        if axis.scale != LINEAR:
            set_scale("function", functions=(axis.scale.forward, axis.scale.inverse))
        drawn.set_ticks(list(axis.ticks), [_literal(label) for label in axis.ticks.values()])
        drawn.set_label_text(_literal(axis.label))
        set_limits(axis.low, axis.high)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines["left"].set_visible(bool(chart.y.ticks))
    axes.spines["bottom"].set_visible(bool(chart.x.ticks))
    heading, room = "\n".join(map(_literal, frame.title)), 6 + LINE_HEIGHT * len(chart.key)
    axes.set_title(heading, loc="left", fontsize="medium", pad=room)
    if chart.key:
        named = [line for line in axes.lines if line.get_gid() == "key"]
        names = [_literal(dots.name) for dots in chart.key]
        axes.legend(named, names, fontsize="small", frameon=False, loc=(0, 1), borderpad=0.2)
    figure = axes.figure.figure
    assert isinstance(figure, Figure)
    return figure


def _literal(text: str) -> str:
    """Matplotlib would read a name between dollar signs as mathematics."""
    return one_line(text).replace("$", r"\$")


def _draw(axes: Axes, mark: Mark) -> None:
    match mark:
        case Line():
            style = "--" if mark.dashed else "-"
            colour = mark.colour.value
            axes.plot(mark.x, mark.y, style, color=colour, lw=mark.width, solid_capstyle="butt")
        case Band():
            axes.fill_between(mark.x, mark.low, mark.high, color=mark.colour.value, linewidth=0)
        case Dots():
            (line,) = axes.plot(mark.x, mark.y, _MARKERS[mark.shape], color=mark.colour.value)
            line.set(markersize=mark.size, markeredgewidth=0, gid="key" if mark.name else None)
        case Label():
            axes.annotate(
                _literal(mark.text),
                (mark.x, mark.y),
                mark.offset,
                textcoords="offset points",
                ha=_SIDES[mark.side],
                va="center",
                color=mark.colour.value,
                annotation_clip=False,
            )
