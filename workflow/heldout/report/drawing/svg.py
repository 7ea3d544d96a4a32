"""Draw a chart as SVG. Unlike Matplotlib's, its dots know their units, and it costs no import."""

from collections.abc import Callable, Iterator
from html import escape

import numpy as np

from heldout.report.drawing.chart import (
    FONT_SIZE,
    LINE_HEIGHT,
    WIDTH,
    Band,
    Chart,
    Colour,
    Dots,
    Label,
    Line,
    Mark,
)
from heldout.report.drawing.frame import frame_of
from heldout.report.text import one_line

# The page's number for a unit, or for one of its rows.
Numbering = Callable[[str, int | None], int]
# Corners, in radii from the centre. A circle is a round stroke of no length, which is far shorter.
_CORNERS = {
    "diamond": [(0, -1.3), (1.3, 0), (0, 1.3), (-1.3, 0)],
    "triangle": [(0, -1.3), (1.2, 0.9), (-1.2, 0.9)],
    "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "left": [(-1.3, 0), (0.9, -1.2), (0.9, 1.2)],
    "down": [(0, 1.3), (1.2, -0.9), (-1.2, -0.9)],
}
_FONT = f'font-family="Helvetica, Arial, sans-serif" font-size="{FONT_SIZE}"'


def svg_file(chart: Chart, title: str) -> str:
    """A figure that stands alone, under its title."""
    drawing = _Drawing(chart, title, None)
    height = f"{drawing.frame.height:g}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}pt" height="{height}pt" '
        f'viewBox="0 0 {WIDTH} {height}" {_FONT}>\n<title>{escape(one_line(title))}</title>\n'
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>\n{drawing.elements()}\n</svg>\n'
    )


def svg_element(chart: Chart, finding: str, number_of: Numbering) -> str:
    """For the page, whose style sheet gives the colours and whose script looks up the units."""
    drawing = _Drawing(chart, "", number_of)
    return (
        f'<svg viewBox="0 0 {WIDTH} {drawing.frame.height:g}" {_FONT} role="img" '
        f'aria-label="{escape(one_line(finding))}">{drawing.elements()}</svg>'
    )


class _Drawing:
    def __init__(self, chart: Chart, title: str, number_of: Numbering | None) -> None:
        self.chart, self.frame, self.number_of = chart, frame_of(chart, title), number_of

    def elements(self) -> str:
        return "\n".join([*self._heading(), *self._axes(), *map(self._mark, self.chart.marks)])

    def _paint(self, colour: Colour) -> str:
        return colour.value if self.number_of is None else f"var(--plot-{colour.name.lower()})"

    def _place(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        """(points, 2). What lies beyond an axis is put at its end."""
        frame, across, up = self.frame, self.chart.x.share(x), self.chart.y.share(y)
        return np.column_stack(
            [
                frame.left + across.clip(0, 1) * (frame.right - frame.left),
                frame.bottom - up.clip(0, 1) * (frame.bottom - frame.top),
            ]
        )

    def _text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str,
        more: str = "",
        colour: Colour = Colour.INK,
    ) -> str:
        return (
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" '
            f'fill="{self._paint(colour)}"{more}>{escape(one_line(text))}</text>'
        )

    def _stroke(self, path: str, colour: Colour, width: float, more: str = "") -> str:
        paint = self._paint(colour)
        return f'<path d="{path}" fill="none" stroke="{paint}" stroke-width="{width:g}"{more}/>'

    def _heading(self) -> Iterator[str]:
        frame = self.frame
        for line, text in enumerate(frame.title):
            yield self._text(6, 13 + LINE_HEIGHT * line, text, "start", ' font-weight="bold"')
        for line, dots in enumerate(self.chart.key, len(frame.title)):
            y = 13 + LINE_HEIGHT * line
            yield self._dots(np.array([[frame.left + 3, y - 3.5]]), dots, 5)
            yield self._text(frame.left + 11, y, dots.name, "start")

    def _axes(self) -> Iterator[str]:
        x, y, frame = self.chart.x, self.chart.y, self.frame
        path = f"M{frame.left:g} {frame.bottom:g}H{frame.right:g}" * bool(x.ticks)
        for tick, label in x.ticks.items():
            across = self._place(tick, y.low)[0, 0]
            path += f"M{across:.1f} {frame.bottom:g}v3.5"
            yield self._text(across, frame.bottom + 15, label, "middle")
        yield self._text(WIDTH / 2 + frame.left / 4, frame.bottom + 31, x.label, "middle")
        for tick, label in y.ticks.items():
            down = self._place(x.low, tick)[0, 1]
            path += f"M{frame.left:g} {down:.1f}h-3.5"
            yield self._text(frame.left - 6, down + 3.5, label, "end")
        if y.ticks:
            path += f"M{frame.left:g} {frame.bottom:g}V{frame.top:g}"
            middle = (frame.top + frame.bottom) / 2
            yield self._text(-middle, 12, y.label, "middle", ' transform="rotate(-90)"')
        yield self._stroke(path, Colour.GREY, 0.6)

    def _mark(self, mark: Mark) -> str:
        match mark:
            case Line():
                dashes = ' stroke-dasharray="3 2"' * mark.dashed
                path = _path(self._place(mark.x, mark.y))
                return self._stroke(path, mark.colour, mark.width, dashes)
            case Band():
                around = self._place(np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]])
                return f'<path d="{_path(around)}" fill="{self._paint(mark.colour)}"/>'
            case Label():
                (x, y), (right, up) = self._place(mark.x, mark.y)[0], mark.offset
                return self._text(x + right, y - up + 3.5, mark.text, mark.side, colour=mark.colour)
            case Dots():
                places = self._place(mark.x, mark.y)
                known = np.flatnonzero(~np.isnan(places).any(axis=1))
                return self._dots(places[known], mark, mark.size, self._links(mark, known))

    def _links(self, dots: Dots, drawn: np.ndarray) -> str:
        if self.number_of is None or not dots.units:
            return ""
        numbers = (
            self.number_of(dots.units[i], dots.rows[i] if dots.rows else None) for i in drawn
        )
        return f' opacity=".8" data-points="{" ".join(map(str, numbers))}"'

    def _dots(self, places: np.ndarray, dots: Dots, size: float, more: str = "") -> str:
        """One path, in which each dot begins with a move to its centre."""
        if dots.shape == "circle":
            outline = "h.01"
        else:
            steps = np.diff(np.array(_CORNERS[dots.shape]) * size / 2, axis=0, prepend=0)
            outline = "m" + " ".join(f"{step:.2g}" for step in steps.ravel()) + "z"
        path = "".join(f"M{x:.1f} {y:.1f}{outline}" for x, y in places.tolist())
        if dots.shape == "circle":
            return self._stroke(path, dots.colour, size, f' stroke-linecap="round"{more}')
        return f'<path d="{path}" fill="{self._paint(dots.colour)}"{more}/>'


def _path(places: np.ndarray) -> str:
    known = ~np.isnan(places).any(axis=1)
    joined = np.r_[False, known[:-1]][known]
    steps = zip(joined.tolist(), places[known].tolist(), strict=True)
    return "".join(f"{'L' if line else 'M'}{x:.1f} {y:.1f}" for line, (x, y) in steps)
