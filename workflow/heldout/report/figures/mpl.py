"""Any of the report's figures as a Matplotlib figure. The page does not import this."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heldout.core.errors import HeldoutError, listing
from heldout.report.drawing.mpl import matplotlib_figure
from heldout.report.figures import OF_MODEL, OF_RUN
from heldout.report.text import quoted
from heldout.report.view import RunView


def figure(
    results: RunView, kind: str, model: str | None = None, axes: Axes | None = None
) -> Figure:
    """`kind` is a key of `OF_RUN` or of `OF_MODEL`. The model is the best unless it is named."""
    if kind not in (kinds := [*OF_RUN, *OF_MODEL]):
        raise HeldoutError(f"There is no figure '{kind}'. The kinds are {', '.join(kinds)}.")
    if model not in (None, *results.models):
        raise HeldoutError(f"There is no model {model}. The models are {listing(results.models)}.")
    if kind in OF_RUN:
        plot, whose = OF_RUN[kind](results), ""
    else:
        model = results.models[0] if model is None else model
        plot, whose = OF_MODEL[kind](results, model), f" for {model}"
    if plot is None:
        raise HeldoutError(f"These results do not hold what the figure '{kind}' needs{whose}.")
    return matplotlib_figure(plot.chart, quoted(plot.title), axes)
