"""A results folder, read once and arranged as the report needs it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from heldout.report.text import listing
from heldout.results.records import ModelRecord, Run, Task
from heldout.results.tables import read_table

METHOD_LABELS = {
    "exact": "Exact CV",
    "psis+refit": "PSIS + refits",
    "psis": "PSIS",
    "waic": "WAIC",
}

_NUMBERS = {
    "criteria": """n lppd se_lppd elpd_exact se_exact mcse_exact p_exact n_refit n_failed elpd_psis
        se_psis p_psis n_high_k elpd_waic se_waic p_waic waic aic bic n_parameters mse mse_cv""",
    "pointwise": """lppd elpd_exact mcse_exact elpd_plain elpd_psis pareto_k elpd_waic rhat ess
        divergences draws""",
    "comparison": "rank elpd se elpd_diff se_diff z p_worse mcse_diff weight",
    "predictions": "row observed mean lower upper mean_cv lower_cv upper_cv pit",
}
_TEXTS = {
    "criteria": "model method mse_scale",
    "pointwise": "model unit method status",
    "comparison": "method model verdict",
    "predictions": "model",
    "observations": "unit",
}


def typed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Give a table's columns their types, which an empty column does not have by itself."""
    empty = pd.Series(float("nan"), index=table.index)
    numbers = {c: table.get(c, empty).astype(float) for c in _NUMBERS.get(name, "").split()}
    texts = {c: table.get(c, empty).astype("string").fillna("") for c in _TEXTS[name].split()}
    return table.assign(**numbers, **texts)


@dataclass(frozen=True)
class Results:
    folder: Path

    def _read(self, name: str) -> pd.DataFrame:
        return typed(read_table(self.folder / f"{name}.csv"), name)

    @cached_property
    def run(self) -> Run:
        return json.loads((self.folder / "run.json").read_text(encoding="utf-8"))

    @cached_property
    def comparison(self) -> pd.DataFrame:
        return self._read("comparison")

    @cached_property
    def criteria(self) -> pd.DataFrame:
        return self._read("criteria").set_index("model").reindex(self.models)

    @cached_property
    def observations(self) -> pd.DataFrame:
        return self._read("observations")

    @cached_property
    def pointwise(self) -> dict[str, pd.DataFrame]:
        """Each model's rows, by unit. A failed refit has no figure, whatever it left behind."""
        table = self._read("pointwise")
        table.loc[table["status"] == "failed", ["elpd_exact", "elpd_plain"]] = float("nan")
        by_model = dict(list(table.set_index("unit").groupby("model", sort=False)))
        return {name: by_model[name] for name in self.models}

    @cached_property
    def predictions(self) -> dict[str, pd.DataFrame]:
        by_model = dict(list(self._read("predictions").groupby("model", sort=False)))
        return {name: by_model[name] for name in self.models if name in by_model}

    def standings(self, method: str) -> pd.DataFrame:
        """One method's comparison by model, best first, with unranked models last."""
        rows = self.comparison[self.comparison["method"] == method].set_index("model")
        rows = rows.reindex(list(self.run["models"])).fillna({"verdict": ""})
        return rows.sort_values("rank", kind="stable")

    @cached_property
    def main(self) -> pd.DataFrame:
        return self.standings(self.run["main_method"])

    @cached_property
    def models(self) -> list[str]:
        return list(self.main.index)

    @cached_property
    def ranked(self) -> list[str]:
        return list(self.main.index[self.main["rank"].notna()])

    @property
    def records(self) -> dict[str, ModelRecord]:
        return {name: self.run["models"][name] for name in self.models}

    @property
    def task(self) -> Task:
        return self.run["task"]

    @property
    def unit(self) -> str:
        return self.task["unit"]

    @property
    def n(self) -> float:
        return self.criteria["n"].max()

    @property
    def dropped_rows(self) -> list[int]:
        return sorted({row for record in self.records.values() for row in record["dropped_rows"]})

    @property
    def data_digests(self) -> list[tuple[str, str]]:
        return sorted({(r["data_path"], r["data_sha256"]) for r in self.records.values()})

    @property
    def main_label(self) -> str:
        return METHOD_LABELS[self.run["main_method"]]

    @property
    def rests_on_refits(self) -> bool:
        return self.run["main_method"] != "psis"

    @property
    def refit_label(self) -> str | None:
        """What the `elpd_exact` column may be called; None if nothing was to be refitted."""
        if self.task["refit"] == "none":
            return None
        partial = self.task["refit"] != "all" or self.criteria["method"].eq("psis+refit").any()
        return METHOD_LABELS["psis+refit" if partial else "exact"]

    @property
    def waic_caveat(self) -> str:
        if self.task["scheme"] in ("loo", "group"):
            return ""
        return (
            f"WAIC estimates leaving out one {self.unit} at a time, "
            "which is not the task that was scored."
        )

    @property
    def shares_refits(self) -> bool:
        """Whether one refit serves several units, so that sums over units count it twice."""
        return self.task["scheme"] in ("kfold", "future")

    def with_status(self, status: str) -> dict[str, list[str]]:
        """The units that have this status, for each model that has any."""
        units = {name: list(t.index[t["status"] == status]) for name, t in self.pointwise.items()}
        return {name: labels for name, labels in units.items() if labels}

    @property
    def decimals(self) -> int:
        """Enough decimals for an elpd that close models do not look identical."""
        return 2 if self.main["se_diff"].between(0, 1, inclusive="neither").any() else 1

    def scores(self, model: str) -> pd.Series:
        """The pointwise elpd on which the verdict rests."""
        return self.pointwise[model]["elpd_exact" if self.rests_on_refits else "elpd_psis"]

    def whom(self, models: list[str], everyone: str = "all models") -> str:
        return everyone if len(models) == len(self.models) > 1 else listing(models)

    def absences(self, labels: dict[str, str]) -> list[str]:
        """Why these columns of the criteria are empty, each reason once."""
        missing: dict[tuple[str, str], list[str]] = {}
        for name, record in self.records.items():
            absent = {label: record["absent"].get(column) for column, label in labels.items()}
            for reason in dict.fromkeys(filter(None, absent.values())):
                what = " or ".join(label for label in absent if absent[label] == reason)
                missing.setdefault((what, reason), []).append(name)
        return [
            f"No {what} for {self.whom(names, 'any model')}. {reason}"
            for (what, reason), names in missing.items()
        ]
