"""The report's figures by kind, and which of them the page shows."""

from collections.abc import Callable

from heldout.report.calibration import miscalibrated
from heldout.report.figures import comparison, parameters, predictions, units
from heldout.report.figures.plot import MAX_PANELS, Plot
from heldout.report.view import RunView

MAX_SHIFTED = 2  # contenders whose parameters are followed fold by fold
# Each gives None where the results do not allow the figure. `report.files` knows the same names.
OF_RUN: dict[str, Callable[[RunView], Plot | None]] = {
    "differences": comparison.differences,
    "sizes": comparison.sizes,
    "parameters": parameters.shared,
    "psis-error": units.psis_error,
    "pareto-k": units.pareto_k,
}
OF_MODEL: dict[str, Callable[[RunView, str], Plot | None]] = {
    "pointwise": units.pointwise,
    "predictions": predictions.predictions,
    "calibration": predictions.calibration,
    "rootogram": predictions.rootogram,
    "reliability": predictions.reliability,
    "shifts": parameters.shifts,
}


def page_figures(results: RunView) -> dict[str, dict[str, Plot]]:
    """By the part of the page that shows them, and then by the stem of their file."""

    def of_run(*kinds: str) -> dict[str, Plot | None]:
        return {kind: OF_RUN[kind](results) for kind in kinds}

    def of_models(models: list[str], *kinds: str) -> dict[str, Plot | None]:
        return {
            f"{kind}-{results.models.index(model) + 1}": OF_MODEL[kind](results, model)
            for model in models
            for kind in kinds
        }

    predictive: dict[str, Plot | None] = {}
    for model in list(results.predictions)[:MAX_PANELS]:
        counts = results.records[model].frequencies
        first = "reliability" if counts and counts.binary else "predictions"
        predictive |= of_models([model], first, "calibration", "rootogram")
    parts = {
        "comparison": of_run("differences", "sizes"),
        "parameters": of_run("parameters"),
        "shifts": of_models(results.contenders[:MAX_SHIFTED], "shifts"),
        "wins": of_models(results.ranked[1 : MAX_PANELS + 1], "pointwise"),
        "influence": of_models(results.ranked if len(results.ranked) == 1 else [], "pointwise"),
        "approximations": of_run("psis-error", "pareto-k"),
        "predictions": predictive | of_models(miscalibrated(results), "calibration"),
    }
    return {
        part: {stem: plot for stem, plot in plots.items() if plot} for part, plots in parts.items()
    }
