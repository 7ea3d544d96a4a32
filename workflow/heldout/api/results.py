"""A finished run."""

from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from heldout.api.comparison import compare
from heldout.api.posteriors import Posteriors
from heldout.api.scores import RunScores, run_scores
from heldout.results.folder import ResultsFolder
from heldout.results.schema import (
    COMPARISON,
    CRITERIA,
    DIFFERENCES,
    INFLUENCE,
    OBSERVATIONS,
    PARAMETERS,
    POINTWISE,
    PREDICTIONS,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from heldout.report.view import RunView


class Results:
    """The tables of a run, its run.json, its posteriors and its figures.

    It holds the tables in memory, so a later run in the same folder does not change it.
    """

    def __init__(self, source: ResultsFolder) -> None:
        self._source, self.path, self.run = source, source.path, source.run_json
        # Copies, so that a user who sorts or edits one changes no comparison.
        self.criteria = source.table(CRITERIA).copy()
        self.pointwise = source.table(POINTWISE).copy()
        self.comparison = source.table(COMPARISON).copy()
        self.observations = source.table(OBSERVATIONS).copy()
        self.differences = source.table(DIFFERENCES).copy()
        self.parameters = source.table(PARAMETERS).copy()
        self.influence = source.table(INFLUENCE).copy()
        predicted = (self.path / PREDICTIONS.file_name).exists()
        self.predictions = source.table(PREDICTIONS).copy() if predicted else pd.DataFrame()
        self.posteriors = Posteriors(self.path, self.run["models"])

    @property
    def headline(self) -> str:
        """The answer in a sentence or two."""
        return self._source.run.headline

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def __iter__(self) -> Iterator[str]:
        return iter(self.posteriors)

    def scores(self, model: str, method: str | None = None) -> RunScores:
        """A model's pointwise elpd: by default the verdict's, or else by "psis" or "waic"."""
        return run_scores(self._source, model, method)

    def __getitem__(self, model: str) -> RunScores:
        return self.scores(model)

    def compare(
        self, *models: str, reference: str | None = None, method: str | None = None
    ) -> pd.DataFrame:
        """These models, or else all, each measured against the best of them or `reference`."""
        names = [*(models or self), *([] if reference is None else [reference])]
        return compare({name: self.scores(name, method) for name in names}, reference=reference)

    def to_arviz(self, *models: str, method: str | None = None) -> dict[str, Any]:
        """The scores of these models, or else of all, as `az.compare` takes them."""
        from heldout.api.arviz_scores import as_elpd_data

        return {name: as_elpd_data(self.scores(name, method)) for name in models or self}

    def plot(self, kind: str, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """One of the report's figures, named as its file is. `model` is by default the best."""
        from heldout.api.notebook import displayable
        from heldout.report.figures.mpl import figure

        drawn = figure(self._view, kind, model, ax)
        return displayable(drawn) if ax is None else drawn

    def plot_comparison(self, ax: "Axes | None" = None) -> "Figure":
        """Each model's difference in elpd from the best, with its standard error."""
        return self.plot("differences", ax=ax)

    def plot_pointwise(self, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Where the best model predicts better than `model`, by default the runner-up."""
        return self.plot("pointwise", model or self._view.models[:2][-1], ax)

    def plot_predictions(self, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """The observed values against their held-out predictions."""
        return self.plot("predictions", model, ax)

    def plot_calibration(self, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """How far the held-out PIT values are from uniform."""
        return self.plot("calibration", model, ax)

    def plot_rootogram(self, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """The observed frequencies of a count against those that are expected when held out."""
        return self.plot("rootogram", model, ax)

    def plot_reliability(self, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """The share of ones in a binary response against its held-out probability."""
        return self.plot("reliability", model, ax)

    def plot_shifts(self, model: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """How far holding out each fold moves the main parameters."""
        return self.plot("shifts", model, ax)

    def plot_parameters(self, ax: "Axes | None" = None) -> "Figure":
        """The parameters that the leading models share, side by side."""
        return self.plot("parameters", ax=ax)

    def plot_sizes(self, ax: "Axes | None" = None) -> "Figure":
        """The elpd of nested models against their number of parameters."""
        return self.plot("sizes", ax=ax)

    def plot_psis_error(self, ax: "Axes | None" = None) -> "Figure":
        """PSIS against the refits, point by point."""
        return self.plot("psis-error", ax=ax)

    def plot_pareto_k(self, ax: "Axes | None" = None) -> "Figure":
        """Each point's Pareto k."""
        return self.plot("pareto-k", ax=ax)

    def _repr_html_(self) -> str:
        from heldout.api.notebook import as_html

        return as_html(self._view, str(self.report))

    @cached_property
    def _view(self) -> "RunView":
        from heldout.report.view import RunView

        return RunView(self._source)

    def __repr__(self) -> str:
        from heldout.report.terminal import summary

        return summary(self._view)


def load(results_dir: str | PathLike[str] = "results") -> Results:
    """Read the results folder of a run. `predictions` is empty if no program draws replicates."""
    return Results(ResultsFolder(Path(results_dir).expanduser().absolute()))
