"""A chart as marks in the data's coordinates. `svg` draws it for the page, `mpl` for the API."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

import numpy as np

from heldout.report.drawing.axis import Axis

# In points. This width is a phone's, so text keeps its size there; a desk shows two abreast.
WIDTH = 320
FONT_SIZE, LINE_HEIGHT = 10, 14
LABEL_COLUMNS = 50  # as many as fit in that width
THIN_ABOVE = 1000  # more dots only cover each other, and swell the page


class Colour(Enum):
    """The first four are Okabe and Ito's. Shape or position always repeats what a colour says."""

    BLUE = "#0072b2"
    ORANGE = "#d55e00"
    GREEN = "#009e73"
    PURPLE = "#cc79a7"
    INK = "#1d2530"
    MUTED = "#56606c"
    GREY = "#7b8591"
    SILVER = "#c9d1da"
    PALE = "#e3e7ec"


Shape = Literal["circle", "diamond", "triangle", "square", "left", "down"]
SERIES: list[tuple[Colour, Shape]] = [
    (Colour.BLUE, "circle"),
    (Colour.ORANGE, "diamond"),
    (Colour.GREEN, "triangle"),
    (Colour.PURPLE, "square"),
]


@dataclass(frozen=True)
class Dots:
    x: np.ndarray
    y: np.ndarray
    colour: Colour = Colour.BLUE
    shape: Shape = "circle"
    size: float = 5
    units: Sequence[str] = ()  # the unit that each dot leads to, if dots are units
    rows: Sequence[int] = ()  # and its row, if a unit can have several dots
    name: str = ""  # in the key


@dataclass(frozen=True)
class Line:
    """NaN breaks it."""

    x: np.ndarray
    y: np.ndarray
    colour: Colour = Colour.GREY
    width: float = 0.8
    dashed: bool = False


@dataclass(frozen=True)
class Band:
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    colour: Colour = Colour.PALE


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    side: Literal["start", "middle", "end"] = "start"  # the part of the text that is at the point
    offset: tuple[float, float] = (0, 0)  # in points, rightwards and upwards
    colour: Colour = Colour.INK


Mark = Dots | Line | Band | Label


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    marks: Sequence[Mark] = field(default_factory=list)
    height: float = 165  # of the plotting area, in points

    @property
    def key(self) -> list[Dots]:
        return [mark for mark in self.marks if isinstance(mark, Dots) and mark.name]


def segments(
    x: tuple[np.ndarray | float, np.ndarray | float],
    y: tuple[np.ndarray | float, np.ndarray | float],
    colour: Colour,
    width: float = 1,
) -> Line:
    """Many segments, from the first x and y to the second, as one broken line."""
    x0, x1, y0, y1, gap = np.broadcast_arrays(*np.atleast_1d(*x, *y, np.nan))
    across, up = (np.column_stack([*ends, gap]).ravel() for ends in ((x0, x1), (y0, y1)))
    return Line(across, up, colour, width)


def level(x: Axis, y: float = 0) -> Line:
    return segments((x.low, x.high), (y, y), Colour.GREY, 0.8)


def upright(x: float, y: Axis) -> Line:
    return Line(np.array([x, x]), np.array([y.low, y.high]), dashed=True)


def strips(x: Axis, names: Sequence[str], marks: Sequence[Mark], height: float = 32) -> Chart:
    """One strip a name, at y = 0, 1, ... from the top. Names go above, so they can be long."""
    places = np.arange(len(names))
    rules = segments((x.low, x.high), (places, places), Colour.PALE, 0.6)
    labels = [Label(x.low, y, name, offset=(0, height / 2 - 3)) for y, name in enumerate(names)]
    return Chart(x, strip_axis(len(names)), [rules, *marks, *labels], height * (len(names) + 0.2))


def strip_axis(count: int) -> Axis:
    return Axis("", count - 0.55, -0.75, {})


def thinned(x: np.ndarray, y: np.ndarray, cells: tuple[int, int] = (56, 36)) -> np.ndarray:
    """Index the finite points; of very many, one in each grid cell, so that outliers all stay."""
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(finite) <= THIN_ABOVE:
        return finite
    x, y = x[finite], y[finite]
    column, row = (
        np.round((v - v.min()) / (np.ptp(v) or 1) * (count - 1))
        for v, count in zip((x, y), cells, strict=True)
    )
    firsts = np.unique(column * cells[1] + row, return_index=True)[1]
    return finite[np.union1d(firsts, [x.argmin(), x.argmax(), y.argmin(), y.argmax()])]


def dot_size(count: int) -> float:
    return 5 if count <= 50 else 3.5


def flagged_dots(
    x: np.ndarray,
    y: np.ndarray,
    flagged: np.ndarray,
    units: np.ndarray | None = None,
    rows: np.ndarray | None = None,
) -> list[Mark]:
    return [
        Dots(
            x[at],
            y[at],
            *style,
            dot_size(len(x)),
            () if units is None else units[at].tolist(),
            () if rows is None else rows[at].tolist(),
        )
        for at, style in zip((~flagged, flagged), SERIES, strict=False)
    ]
