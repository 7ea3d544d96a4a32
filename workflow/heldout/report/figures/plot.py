"""A figure of the report, with its finding, which is also its alt text."""

from dataclasses import dataclass

from heldout.report.drawing.axis import LINEAR, Scale
from heldout.report.drawing.chart import THIN_ABOVE, Chart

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
