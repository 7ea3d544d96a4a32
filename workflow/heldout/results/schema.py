"""The columns of the result tables, for those who write and those who read them.

docs/results.md says what each column means.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class TableSchema:
    """Each column's name and type, in the order of the file."""

    name: str
    columns: Mapping[str, type]
    optional: bool = False  # results of an earlier format lack it

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"

    @property
    def texts(self) -> list[str]:
        return [name for name, kind in self.columns.items() if kind is str]

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Exactly these columns, ready to write. A count stays whole beside a missing one."""
        counts = {name: "Int64" for name, kind in self.columns.items() if kind is int}
        return table.reindex(columns=list(self.columns)).astype(counts)

    def typed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Numbers as floats and texts as strings, which an empty column is not by itself."""
        table = table.reindex(columns=list(dict.fromkeys([*table, *self.columns])))
        types = {name: "string" if name in self.texts else "float64" for name in self.columns}
        return table.astype(types).fillna(dict.fromkeys(self.texts, ""))


def _reals(*names: str) -> dict[str, type]:
    return dict.fromkeys(names, float)


CRITERIA = TableSchema(
    "criteria",
    {"model": str, "n": int}
    | _reals("lppd", "se_lppd", "elpd_exact", "se_exact", "mcse_exact", "p_exact")
    | {"method": str, "n_refit": int, "n_failed": int}
    | _reals("elpd_plain", "elpd_psis", "se_psis", "p_psis")
    | {"n_high_k": int}
    | _reals("elpd_waic", "se_waic", "p_waic", "waic", "aic", "bic")
    | {"n_parameters": int, "mse": float, "mse_cv": float, "mse_scale": str}
    | _reals("crps_cv", "mae_cv", "r2_cv", "brier_cv", "accuracy_cv"),
)
POINTWISE = TableSchema(
    "pointwise",
    {"model": str, "unit": str, "method": str, "status": str}
    | _reals("lppd", "elpd_exact", "mcse_exact", "elpd_plain", "elpd_psis", "pareto_k")
    | _reals("elpd_waic", "p_waic", "rhat", "ess")
    | {"divergences": int, "draws": int, "fold": int},
)
COMPARISON = TableSchema(
    "comparison",
    {"method": str, "model": str, "rank": int}
    | _reals("elpd", "se", "elpd_diff", "se_diff", "z", "p_worse", "mcse_diff", "weight")
    | {"verdict": str, "clear": bool, "pseudo_bma": float, "estimator": str},
)
PREDICTIONS = TableSchema(
    "predictions",
    {"model": str, "unit": str, "row": int}
    | _reals("observed", "mean", "lower", "upper", "mean_cv", "lower_cv", "upper_cv", "pit")
    | _reals("crps_cv"),
)
DIFFERENCES = TableSchema(
    "differences",
    {"criterion": str, "scale": str, "model": str, "value": float, "se": float, "best": str}
    | _reals("diff", "se_diff"),
    optional=True,
)
PARAMETERS = TableSchema(
    "parameters",
    {"model": str, "parameter": str, "input": str, "derived": bool}
    | _reals("mean", "sd", "lower", "upper", "rhat", "ess_bulk", "ess_tail"),
    optional=True,
)
INFLUENCE = TableSchema(
    "influence",
    {"model": str, "parameter": str, "unit": str, "fold": int, "shift": float},
    optional=True,
)
# The user's own columns follow these, so this table is not conformed.
OBSERVATIONS = TableSchema("observations", {"unit": str, "row": int})
