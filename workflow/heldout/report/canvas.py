"""One look for every figure, drawn cheaply and saved as reproducible SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from matplotlib.transforms import IdentityTransform

from heldout.report.text import shortened, significant

# Okabe and Ito's colours. Shape or position always repeats what a colour says.
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
INK, GREY, PALE = "#1d2530", "#7b8591", "#e3e7ec"

# In points. This width is a phone's, so text keeps its size there; a desk shows two abreast.
WIDTH = 320
LABEL_COLUMNS = 46  # as many as fit in that width
THIN_ABOVE = 1000  # more dots only cover each other, and swell the page

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "heldout",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1,
    "lines.markeredgewidth": 0,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}
# Text is measured in matplotlib's own font, the same everywhere, and shown in the reader's.
_FONT_RULE = "text{font-family:system-ui,Helvetica,Arial,sans-serif !important}</style>"


@contextmanager
def house_style() -> Iterator[None]:
    with mpl.rc_context(), warnings.catch_warnings():
        # The user's matplotlibrc must not change the report.
        defaults = mpl.rcParamsDefault
        mpl.rcParams.update({key: defaults[key] for key in defaults if key != "backend"})
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def plane(x_label: str, y_label: str, *, top: float = 8) -> Axes:
    """Two numeric axes, with `top` points of room above them."""
    axes = _axes(x_label, height=165, left=58, top=top)
    axes.set_ylabel(shortened(y_label, 32))
    axes.yaxis.set_label_coords(-46 / (WIDTH - 58 - 14), 0.5)
    return axes


def strips(x_label: str, names: list[str]) -> Axes:
    """One strip a name, at y = 0, 1, ... from the top. Names go above, so they can be long."""
    axes = _axes(x_label, height=32 * len(names) + 6, left=14, top=2)
    axes.yaxis.set_major_locator(NullLocator())
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(names) - 0.55, -0.75)
    axes.hlines(range(len(names)), 0, 1, PALE, lw=0.6, transform=axes.get_yaxis_transform())
    for y, name in enumerate(names):
        label = shortened(name, LABEL_COLUMNS)
        axes.text(0, y - 0.3, label, transform=axes.get_yaxis_transform())
    return axes


def _axes(x_label: str, *, height: float, left: float, top: float) -> Axes:
    # Fixed margins and label positions spare matplotlib a pass that measures every text.
    bottom, right = 38, 14
    total = bottom + height + top
    figure = Figure(figsize=(WIDTH / 72, total / 72), dpi=72)
    axes = figure.add_axes(
        (left / WIDTH, bottom / total, 1 - (left + right) / WIDTH, height / total)
    )
    axes.set_title("", y=1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.set_major_formatter(FuncFormatter(lambda value, _: significant(value, 6)))
    axes.set_xlabel(shortened(x_label, LABEL_COLUMNS))
    axes.xaxis.set_label_coords(0.5, -23 / height)
    return axes


def thinned(x: np.ndarray, y: np.ndarray, cells: tuple[int, int] = (70, 45)) -> np.ndarray:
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


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, marker: str = "o") -> None:
    size = 5 if len(x) <= 50 else 3.5
    axes.plot(x, y, marker, color=colour, markersize=size, alpha=0.75)


def flagged_dots(axes: Axes, x: np.ndarray, y: np.ndarray, flagged: np.ndarray) -> None:
    dots(axes, x[~flagged], y[~flagged], BLUE)
    dots(axes, x[flagged], y[flagged], ORANGE, "D")


def key(axes: Axes, line: int, name: str, colour: str, marker: str) -> None:
    """One line of a legend above the axes, at a fraction of the cost of matplotlib's."""
    figure = axes.figure
    y = figure.bbox.height - 12 - 14 * line
    place: dict[str, Any] = {"transform": IdentityTransform(), "clip_on": False}
    axes.add_artist(Line2D([61], [y + 3.5], marker=marker, color=colour, markersize=5, **place))
    axes.text(69, y, shortened(name, LABEL_COLUMNS - 6), **place)


def svg(axes: Axes) -> str:
    buffer = io.StringIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    FigureCanvasSVG(figure).print_svg(buffer, metadata={"Date": None, "Creator": None})
    return buffer.getvalue().replace("</style>", _FONT_RULE, 1)
