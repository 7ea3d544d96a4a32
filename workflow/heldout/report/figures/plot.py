"""A figure of the report, with its finding, which is also its alt text."""

from dataclasses import dataclass

from heldout.report.doubts import Doubts
from heldout.report.drawing.axis import LINEAR, Scale
from heldout.report.drawing.chart import THIN_ABOVE, Chart
from heldout.report.text import DOUBT_MARK, shortened

# Beyond this, panels are not read. The tables beside them hold every model.
MAX_PANELS = 4


@dataclass(frozen=True)
class Plot:
    title: str  # says which models it shows, since it is all that a saved figure has
    caption: str
    finding: str
    chart: Chart


def thinning(count: float) -> str:
    thinned = " Crowded points are thinned, so outliers look more common than they are."
    return thinned if count > THIN_ABOVE else ""


def stretching(scale: Scale) -> str:
    return "" if scale == LINEAR else " The scale is linear near zero and logarithmic beyond."


def marked(name: str, doubts: Doubts, columns: int) -> str:
    """A model's name within a figure."""
    mark = f" {DOUBT_MARK} doubtful" * bool(doubts[name])
    return shortened(name, columns - len(mark)) + mark
