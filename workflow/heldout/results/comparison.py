"""Compare a run's models by each method, from its tables and records."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import pandas as pd

from heldout.criteria.compare import Candidate, rank_models
from heldout.criteria.doubts import fit_doubts, psis_doubts, waic_doubts
from heldout.criteria.verdicts import Comparison
from heldout.design.task import Task
from heldout.results.records import ModelRecord
from heldout.results.schema import COMPARISON
from heldout.results.wording import claim, headline, with_caution


@dataclass(frozen=True)
class Method:
    """A way to estimate the elpd."""

    name: str  # in the tables
    label: str  # for a reader
    column: str  # of pointwise.csv
    refits: bool = False

    def of(self, model: ModelRecord) -> "Method":
        """The one that gave this model's figure."""
        return METHODS[model.method] if self is MIXED else self


EXACT = Method("exact", "Exact CV", "elpd_exact", refits=True)
PSIS_AND_REFITS = Method("psis+refit", "PSIS + refits", "elpd_exact", refits=True)
PSIS = Method("psis", "PSIS", "elpd_psis")
WAIC = Method("waic", "WAIC", "elpd_waic")
MIXED = Method("mixed", "Mixed methods", "elpd_exact", refits=True)  # each model by its own
METHODS = {method.name: method for method in (EXACT, PSIS_AND_REFITS, PSIS, WAIC, MIXED)}
# What the headline rests on, by `cv.refit`.
MAIN_METHOD = {"all": EXACT, "unreliable": PSIS_AND_REFITS, "none": PSIS}


def main_method(task: Task, models: Mapping[str, ModelRecord]) -> Method:
    first, *others = {model.method or MAIN_METHOD[task.refit].name for model in models.values()}
    return MIXED if others else METHODS[first]


def compare_run(
    criteria: pd.DataFrame, pointwise: pd.DataFrame, task: Task, models: Mapping[str, ModelRecord]
) -> tuple[pd.DataFrame, str]:
    """comparison.csv, and the headline."""
    main, comparisons = main_method(task, models), {}
    for method in dict.fromkeys((main, PSIS, WAIC)):
        entered = candidates(method, criteria, pointwise, models)
        comparisons[method] = Comparison(entered, rank_models(entered, task.lags))
    tables = []
    for method, found in comparisons.items():
        estimators = {name: method.of(model).name for name, model in models.items()}
        tables.append(comparison_table(method.name, found, estimators))
    return pd.concat(map(COMPARISON.conform, tables), ignore_index=True), headline(
        comparisons[main]
    )


def candidates(
    method: Method,
    criteria: pd.DataFrame,
    pointwise: pd.DataFrame,
    models: Mapping[str, ModelRecord],
) -> dict[str, Candidate]:
    errors, entered = criteria.set_index("model")["mcse_exact"], {}
    for name, rows in pointwise.groupby("model", sort=False):
        own, doubts = method.of(models[name]), fit_doubts(models[name].fit.problems)
        doubts += ["its refits have not finished"] * models[name].unfinished
        if own is PSIS:
            doubts += psis_doubts(rows["pareto_k"], models[name].k_threshold)
        elif own is WAIC:
            doubts += waic_doubts(rows["p_waic"])
        mcse = float(errors[name]) if own.refits else math.nan
        entered[name] = Candidate(rows[own.column].to_numpy(float), mcse, doubts, models[name].leak)
    return entered


def comparison_table(
    method: str, comparison: Comparison, estimators: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """`estimators` names each model's own method, where that is another."""
    rows = []
    for row in comparison.standings:
        verdict = comparison.verdict(row)
        words = with_caution(claim(comparison, row), verdict.reservations)
        rows.append({"method": method, **asdict(row), "verdict": words, "clear": verdict.clear})
    return pd.DataFrame(rows).assign(
        estimator=[(estimators or {}).get(row["model"], method) for row in rows]
    )
