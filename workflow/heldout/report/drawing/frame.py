"""Where a chart's parts go, in points from its top left corner."""

from dataclasses import dataclass

from rich.cells import cell_len

from heldout.report.drawing.chart import LABEL_COLUMNS, LINE_HEIGHT, WIDTH, Chart
from heldout.report.text import wrapped

_COLUMN_WIDTH = 6  # of a digit, and more than most letters


@dataclass(frozen=True)
class Frame:
    title: list[str]  # its lines
    left: float
    top: float
    right: float
    bottom: float
    height: float  # of the whole figure


def frame_of(chart: Chart, title: str) -> Frame:
    lines = wrapped(title, LABEL_COLUMNS - 4)
    top = 8 + LINE_HEIGHT * (len(lines) + len(chart.key))
    widest = max(map(cell_len, chart.y.ticks.values()), default=0)
    left = 26 + _COLUMN_WIDTH * max(widest, 3) if widest else 14
    below = 38 if chart.x.ticks else 2
    return Frame(lines, left, top, WIDTH - 16, top + chart.height, top + chart.height + below)
