"""Whether two runs of one study gave the same tables, to within their Monte Carlo errors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from heldout.core.files import file_digest
from heldout.pipeline.paths import SUMMARY_FILES
from heldout.results import schema
from heldout.results.folder import ResultsFolder

_FALSE_ALARMS = 1e-4  # a study's chance of one, if the errors were known exactly
_ROUNDING = 0.002  # nats; control variates can leave an error that is too small to estimate
_OPTIMISER = 0.01  # the error of AIC and BIC
_RELIABLE_K = 0.5  # above it PSIS has no finite variance
_PSIS_INFLATION = 1.5  # of WAIC's error, for weights that leave half of the effective draws
_SHARED_DRAWS = 2  # the units' errors are correlated, which widens that of a total
_FEWEST_DRAWS = 100  # effective ones, assumed where the fit does not say
_CRITERIA_OF = {"psis": "elpd_psis", "waic": "elpd_waic"}  # any other method is `elpd_exact`


@dataclass(frozen=True)
class Figure:
    name: str
    published: float
    rerun: float
    error: float  # of the difference

    @property
    def distance(self) -> float:
        """In errors. A figure that only one of the runs has is infinitely far."""
        if self.published == self.rerun or np.isnan([self.published, self.rerun]).all():
            return 0.0
        distance = abs(self.published - self.rerun) / self.error
        return float(np.nan_to_num(distance, nan=np.inf, posinf=np.inf))


@dataclass(frozen=True)
class Agreement:
    changed_files: list[str]
    mismatches: list[str]  # what no Monte Carlo error can explain
    figures: list[Figure]  # the farthest first

    @property
    def outliers(self) -> list[Figure]:
        limit = -ndtri(_FALSE_ALARMS / 2 / max(len(self.figures), 1))
        return [figure for figure in self.figures if figure.distance > limit]

    @property
    def verdict(self) -> str:
        if self.mismatches or self.outliers:
            return "different"
        return "within Monte Carlo error" if self.changed_files else "identical"


def agreement(published: ResultsFolder, rerun: ResultsFolder) -> Agreement:
    runs = published, rerun
    tables = (name for name in SUMMARY_FILES if name not in ("run.json", "report.html"))
    changed = [name for name in tables if len({file_digest(r.path / name) for r in runs}) > 1]
    mismatches = list(_mismatches(*runs)) if changed else []
    if mismatches or not changed:
        return Agreement(changed, mismatches, [])
    figures = [f for model in rerun.run.models for f in _figures(model, *runs)]
    return Agreement(changed, [], sorted(figures, key=lambda figure: -figure.distance))


def _mismatches(published: ResultsFolder, rerun: ResultsFolder) -> Iterator[str]:
    for table, columns in (
        (schema.OBSERVATIONS, list(rerun.table(schema.OBSERVATIONS))),
        (schema.CRITERIA, ["model", "n"]),
        (schema.POINTWISE, ["model", "unit", "fold"]),
        (schema.PREDICTIONS, ["model", "row", "observed"]),
        (schema.PARAMETERS, ["model", "parameter"]),
    ):
        first, second = (r.table(table).reindex(columns=columns) for r in (published, rerun))
        for column in (name for name in columns if not _same(first[name], second[name])):
            yield f"The column '{column}' of {table.file_name} is not the same."


def _same(first: pd.Series, second: pd.Series) -> bool:
    """An expression of the data may round otherwise on another machine."""
    if len(first) == len(second) and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)
    return first.equals(second)


def _figures(model: str, *runs: ResultsFolder) -> Iterator[Figure]:
    def rows(table: schema.TableSchema) -> list[pd.DataFrame]:
        typed = (table.typed(run.table(table)) for run in runs)
        return [each[each["model"] == model].reset_index(drop=True) for each in typed]

    totals, units, parameters = map(rows, (schema.CRITERIA, schema.POINTWISE, schema.PARAMETERS))
    errors = [_unit_errors(*each) for each in zip(units, parameters, strict=True)]
    total_errors = dict.fromkeys(("aic", "bic"), _OPTIMISER)
    for column in errors[0]:
        error = np.hypot(errors[0][column], errors[1][column])
        names = (f"{column} of {model}, unit {unit}" for unit in units[0]["unit"])
        yield from map(_figure, names, units[0][column], units[1][column], error)
        # A total may move by as much as its units that have no error to go by did.
        unbounded = np.isinf(error)
        moved = abs((units[0][column] - units[1][column])[unbounded].sum())
        total_errors[column] = _SHARED_DRAWS * np.linalg.norm(error[~unbounded]) + moved
    if np.isfinite(recorded := np.hypot(*(total["mcse_exact"][0] for total in totals))):
        total_errors["elpd_exact"] = recorded
    for column, error in total_errors.items():
        yield _figure(f"{column} of {model}", totals[0][column][0], totals[1][column][0], error)

    ranked = [each.set_index("method")["elpd"] for each in rows(schema.COMPARISON)]
    for method, elpd in ranked[1].items():
        error = total_errors[_CRITERIA_OF.get(method, "elpd_exact")]
        error = max(error, total_errors["elpd_psis"] * (method == "mixed"))
        name = f"elpd of {model} by {method} in comparison.csv"
        yield _figure(name, ranked[0].get(method, np.nan), elpd, error)

    means = [each["mean"] for each in parameters]
    mcse = np.hypot(*(each["sd"] / np.sqrt(_effective_draws(each)) for each in parameters))
    rounding = 1e-6 * means[1].abs().fillna(0) + 1e-12  # all the error that a constant has
    names = (f"the mean of {name} in {model}" for name in parameters[0]["parameter"])
    yield from map(Figure, names, means[0], means[1], np.fmax(mcse, rounding))


def _figure(name: str, published: float, rerun: float, error: float) -> Figure:
    return Figure(name, published, rerun, float(np.hypot(np.nan_to_num(error), _ROUNDING)))


def _effective_draws(parameters: pd.DataFrame) -> pd.Series:
    return parameters[["ess_bulk", "ess_tail"]].min(axis=1).fillna(_FEWEST_DRAWS)


def _unit_errors(units: pd.DataFrame, parameters: pd.DataFrame) -> pd.DataFrame:
    """Only exact scores come with an error. The others' follow from the variance of log_lik."""
    draws = min(_effective_draws(parameters), default=_FEWEST_DRAWS)
    variance = np.fmax(units["p_waic"], units["lppd"] - units["elpd_psis"]).fillna(np.inf)
    lppd = np.sqrt(variance.abs() / draws)
    # A normal's sample variance has a variance of 2 v² a draw, and skew adds a few v.
    waic = np.sqrt((4 * variance.abs() + 2 * variance**2) / draws)
    psis = (_PSIS_INFLATION * waic).where(units["pareto_k"] <= _RELIABLE_K, np.inf)
    # A unit's own error is a noisy estimate, so the larger of the two is taken.
    exact = np.fmax(units["mcse_exact"], lppd.where(np.isfinite(lppd))).fillna(np.inf)
    return pd.DataFrame({"elpd_exact": exact, "elpd_psis": psis, "elpd_waic": waic, "lppd": lppd})
