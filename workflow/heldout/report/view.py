"""A results folder, read once and arranged as the report needs it."""

import re
from dataclasses import fields
from functools import cached_property
from pathlib import Path, PurePath

import pandas as pd

from heldout.criteria.compare import Standing
from heldout.criteria.verdicts import NOTABLE_LEAK, SMALL_DIFFERENCE, Comparison
from heldout.design.splitting import SCHEMES
from heldout.report.text import capitalised, listing, named
from heldout.results.comparison import METHODS, Method, candidates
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

_CATEGORICAL = re.compile(r"\bcategorical(_logit)?(_glm)?(_lu?pmf)?\s*\(")
_MAX_IN_TITLE = 3
_MAX_UNITS_NAMED = 12  # keeps a finding to a line or two


class RunView:
    """Whatever is by model is in the order of the main ranking."""

    def __init__(self, source: Path | ResultsFolder) -> None:
        folder = source if isinstance(source, ResultsFolder) else ResultsFolder(source)
        self.comparison, self._totals, self._units, predictions, self.observations = (
            schema.typed(folder.table(schema))
            for schema in (COMPARISON, CRITERIA, POINTWISE, PREDICTIONS, OBSERVATIONS)
        )
        self.differences, parameters, influence = (
            schema.typed(folder.table(schema)) for schema in (DIFFERENCES, PARAMETERS, INFLUENCE)
        )
        self.run = folder.run
        mark = self.observations.get("partial")
        if self.run.partial and mark is not None and mark.dtype == bool and mark.all():
            self.observations = self.observations.drop(columns="partial")  # not the user's data
        self.task, self.unit = self.run.task, self.run.task.unit
        self.scheme = SCHEMES[self.task.scheme]
        self.method = METHODS[self.run.main_method]
        self.main = self.standings(self.method)
        self.models: list[str] = list(self.main.index)
        self.ranked: list[str] = list(self.main.index[self.main["rank"].notna()])
        self.records = {name: self.run.models[name] for name in self.models}
        self.criteria = self._totals.set_index("model").reindex(self.models)
        self.n: float = self.criteria["n"].max()
        self.predictions = self._by_model(predictions)
        self.parameters, self.influence = self._by_model(parameters), self._by_model(influence)
        self._judged: dict[Method, Comparison] = {}
        units = self._units.set_index("unit")
        # A failed refit has no figure, whatever it left behind.
        units.loc[units["status"] == "failed", ["elpd_exact", "elpd_plain"]] = float("nan")
        self.pointwise = self._by_model(units)

    def _by_model(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        by_model = dict(list(table.groupby("model", sort=False)))
        return {name: by_model[name] for name in self.models if name in by_model}

    def standings(self, method: Method) -> pd.DataFrame:
        """One method's comparison by model, best first, with unranked models last."""
        return self.comparison[self.comparison["method"] == method.name].set_index("model")

    def judged(self, method: Method) -> Comparison:
        """The verdicts that follow from the stored figures, with the models' names marked."""
        if method not in self._judged:
            rows = self.standings(method).reset_index()[[field.name for field in fields(Standing)]]
            rows = rows.astype({"rank": "Int64"}).assign(model=rows["model"].map(named))
            entered = candidates(method, self._totals, self._units, self.records)
            self._judged[method] = Comparison(
                {named(name): candidate for name, candidate in entered.items()},
                [Standing(**record) for record in rows.to_dict("records")],
            )
        return self._judged[method]

    @property
    def undecided(self) -> list[str]:
        """The best model, and those that cannot be told apart from it."""
        close = {row.model for row in self.judged(self.method).close}
        return self.ranked[:1] + [name for name in self.ranked if named(name) in close]

    @property
    def contenders(self) -> list[str]:
        """The models that a reader may still choose; all of them if none is ranked."""
        near = self.main.index[self.main["elpd_diff"] > -SMALL_DIFFERENCE]
        return [name for name in self.ranked if name in {*near, *self.undecided}] or self.models

    @property
    def dropped_rows(self) -> list[int]:
        return sorted({row for record in self.records.values() for row in record.dropped_rows})

    @property
    def data_digests(self) -> list[tuple[str, str]]:
        return sorted({(r.data_path, r.data_sha256) for r in self.records.values()})

    @property
    def title(self) -> str:
        """Enough to tell this page from another project's."""
        outcomes = dict.fromkeys(record.outcome for record in self.records.values())
        files = dict.fromkeys(PurePath(path).name for path, _ in self.data_digests)
        models = listing(map(named, self.models), _MAX_IN_TITLE)
        kind = "Models" if len(self.models) > 1 else "A model"
        what = f"{kind} of {listing(outcomes)} in {listing(files, _MAX_IN_TITLE)}: {models}"
        return "Partial results. " * bool(self.run.partial) + what

    def sharing(self, field: str) -> list[list[str]]:
        """The models whose records have this field, grouped by its value."""
        groups: dict[str, list[str]] = {}
        for name, record in self.records.items():
            if getattr(record, field):
                groups.setdefault(repr(getattr(record, field)), []).append(name)
        return list(groups.values())

    @property
    def waic_caveat(self) -> str:
        if not self.scheme.shares_refits:
            return ""
        return (
            f"WAIC estimates leaving out one {self.unit} at a time, "
            "which is not the task that was scored."
        )

    def with_status(self, status: str) -> dict[str, list[str]]:
        """The units that have this status, for each model that has any."""
        units = {name: list(t.index[t["status"] == status]) for name, t in self.pointwise.items()}
        return {name: labels for name, labels in units.items() if labels}

    @property
    def decimals(self) -> int:
        return self.judged(self.method).decimals

    def scores(self, model: str) -> pd.Series:
        """The pointwise elpd on which the verdict rests."""
        return self.pointwise[model][self.method.of(self.records[model]).column]

    @cached_property
    def labels_are_rows(self) -> bool:
        """Whether each unit is labelled by the number of one of its rows."""
        rows = self.observations
        own = pd.to_numeric(rows["unit"], errors="coerce") == rows["row"]
        return self.unit != "group" and bool(own.groupby(rows["unit"]).any().all())

    @property
    def _noun(self) -> str:
        """What comes before a label. That of a forecast is where it starts, not its number."""
        if self.scheme.forecasts:
            return "forecast from row" if self.labels_are_rows else "forecast from"
        return self.unit

    @property
    def unit_heading(self) -> str:
        return capitalised(self._noun)

    def unit_name(self, label: str, *, article: bool = True) -> str:
        return f"{'the ' * (article and self.scheme.forecasts)}{self._noun} {label}"

    def unit_names(self, labels: list[str]) -> str:
        if len(labels) == 1:
            return self.unit_name(labels[0])
        plural = self._noun.replace("forecast ", "the forecasts ")
        return f"{plural}{'s' * (not plural.endswith(' from'))} {listing(labels, _MAX_UNITS_NAMED)}"

    @property
    def by_method(self) -> str:
        """Such as "Exact CV for a and b; PSIS for c"."""
        models: dict[str, list[str]] = {}
        for name, record in self.records.items():
            models.setdefault(self.method.of(record).label, []).append(name)
        return "; ".join(f"{label} for {self.whom(names)}" for label, names in models.items())

    def whom(self, models: list[str], everyone: str = "all models") -> str:
        return everyone if len(models) == len(self.models) > 1 else listing(map(named, models))

    @property
    def categorical(self) -> bool:
        """Whether a program has a distribution of categories, whose order may be arbitrary."""
        return any(_CATEGORICAL.search(record.program) for record in self.records.values())

    @property
    def leaking(self) -> list[str]:
        return [name for name, record in self.records.items() if abs(record.leak) > NOTABLE_LEAK]

    def absences(self, labels: dict[str, str], models: list[str] | None = None) -> list[str]:
        """Why these columns of the criteria are empty, each reason once."""
        missing: dict[tuple[str, str], list[str]] = {}
        for name in models or self.models:
            absent = {
                label: self.records[name].absent.get(column) for column, label in labels.items()
            }
            for reason in dict.fromkeys(filter(None, absent.values())):
                what = listing((label for label in absent if absent[label] == reason), last="or")
                missing.setdefault((what, reason), []).append(name)
        return [
            f"No {what} for {self.whom(names, 'any model')}. {reason}"
            for (what, reason), names in missing.items()
        ]
