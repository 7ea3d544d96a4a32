"""One model's rows of the result tables. Totals are derived from the pointwise table."""

from typing import Any

import numpy as np
import pandas as pd

from heldout.core.errors import listing
from heldout.core.files import read_json
from heldout.criteria.penalised import aic, bic
from heldout.criteria.totals import standard_error
from heldout.design.schemes import describe_task
from heldout.pipeline.steps.fitted import Fitted
from heldout.results.records import ModelRecord

_UNCONVERGED_RHAT = 1.1
POINTWISE_COLUMNS = (
    *("model", "unit", "method", "status", "lppd", "elpd_exact", "mcse_exact", "elpd_plain"),
    *(
        "elpd_psis",
        "pareto_k",
        "elpd_waic",
        "p_waic",
        "rhat",
        "ess",
        "divergences",
        "draws",
        "fold",
    ),
)
PREDICTION_COLUMNS = (
    *("model", "unit", "row", "observed", "mean", "lower", "upper"),
    *("mean_cv", "lower_cv", "upper_cv", "pit"),
)


class Scores:
    def __init__(self, model: Fitted, same_rows: bool) -> None:
        """`same_rows` is false if the models' likelihoods cover different rows."""
        self.model, self.plan, self.same_rows = model, model.plan, same_rows
        self.refined = read_json(model.paths.refined)
        self.task = describe_task(self.plan.cv, self.plan.request["model"]["units"])
        self.absent: dict[str, str] = {}
        self.pointwise = self._pointwise()
        self.predictions = self._predictions()
        self.criteria = self._totals() | self._penalised() | self._squared_errors()

    def _pointwise(self) -> pd.DataFrame:
        model, estimates = self.model, self.model.estimates
        units = model.scheme.units
        folds = {span: number for number, span in enumerate(model.scheme.folds, 1)}
        table = pd.DataFrame(
            self.refined.get("units") or [{"method": "psis", "status": "ok"}] * len(units)
        )
        table = table.reindex(columns=POINTWISE_COLUMNS).assign(
            model=self.plan.name,
            unit=[unit.label for unit in units],
            fold=[folds[unit.out] for unit in units],
            lppd=estimates["lppd"],
            elpd_psis=estimates["elpd"],
            pareto_k=estimates["pareto_k"],
            p_waic=estimates["p_waic"],
        )
        lagged = model.findings.entangled and model.scheme.name == "future"
        if lagged or model.findings.weighted:
            table["p_waic"] = np.nan
            cause = (
                "its responses also serve as lagged predictors"
                if lagged
                else "its likelihood is weighted"
            )
            for column in ("elpd_waic", "waic", "p_waic"):
                self.absent[column] = f"WAIC does not apply, since {cause}."
        table["elpd_waic"] = table["lppd"] - table["p_waic"]
        for column in ("lppd", "elpd_exact", "elpd_plain", "elpd_psis", "elpd_waic"):
            table[column] += model.log_jacobian
        self.high_k = ~(table["pareto_k"] <= estimates["k_threshold"])
        table.loc[self.high_k & (table["method"] == "psis"), "status"] = "high_k"
        unconverged = ~(np.array(estimates["rhat"]) <= _UNCONVERGED_RHAT)
        table.loc[unconverged, "status"] = "unconverged"
        table.loc[unconverged, ["elpd_exact", "mcse_exact"]] = np.nan
        return table.astype({"divergences": "Int64", "draws": "Int64"})

    def _totals(self) -> dict[str, Any]:
        table = self.pointwise

        def total(column: str) -> float:
            return float(table[column].sum(skipna=False))

        def error(column: str) -> float:
            return standard_error(table[column].to_numpy(float), self.task.lags)

        failed = table["unit"][table["status"].isin(["failed", "unconverged"])]
        if self.task.refit == "none":
            self.absent["elpd_exact"] = "Nothing was refitted (refit: none)."
        elif len(failed):
            unconverged = (table["status"] == "unconverged").any()
            cause = "The full fit's chains disagree on" if unconverged else "Refits stayed bad for"
            self.absent["elpd_exact"] = f"{cause} points {listing(failed)}."
        exact = total("elpd_exact")
        return {
            "model": self.plan.name,
            "n": len(table),
            "lppd": total("lppd"),
            "se_lppd": error("lppd"),
            "elpd_exact": exact,
            "se_exact": error("elpd_exact"),
            "mcse_exact": np.nan if np.isnan(exact) else self.refined["mcse"],
            "p_exact": total("lppd") - exact,
            "method": {"all": "exact", "unreliable": "psis+refit", "none": None}[self.task.refit],
            "n_refit": int((table["method"] == "refit").sum()),
            "n_failed": len(failed),
            "elpd_plain": total("elpd_plain"),
            "elpd_psis": total("elpd_psis"),
            "se_psis": error("elpd_psis"),
            "p_psis": total("lppd") - total("elpd_psis"),
            "n_high_k": int(self.high_k.sum()),
            "elpd_waic": total("elpd_waic"),
            "se_waic": error("elpd_waic"),
            "p_waic": total("p_waic"),
            "waic": -2 * total("elpd_waic"),
        }

    def _penalised(self) -> dict[str, Any]:
        maximum = read_json(self.model.paths.maximum)
        if not self.same_rows:
            maximum = {"reason": "The models' likelihoods do not cover the same rows."}
        if "reason" in maximum:
            self.absent |= dict.fromkeys(("aic", "bic"), maximum["reason"])
            return {"aic": np.nan, "bic": np.nan, "n_parameters": None}
        log_lik, k = (
            maximum["log_lik"] + sum(self.model.findings.log_jacobian),
            maximum["parameters"],
        )
        # Rows, not entries, so that BIC does not hang on how a program groups its log_lik.
        return {
            "aic": aic(log_lik, k),
            "bic": bic(log_lik, k, len(fitted_rows(self.model))),
            "n_parameters": k,
        }

    def _predictions(self) -> pd.DataFrame:
        model = self.model
        if "predictions" not in self.refined or not model.replicate_order:
            return pd.DataFrame(columns=PREDICTION_COLUMNS)
        order, before = model.replicate_order
        table = (
            pd.DataFrame(self.refined["predictions"])
            .drop(columns="pit")
            .rename(columns={"pit_cv": "pit"})
        )
        rows = next(iter(model.points.row_of_value.values())).ravel(order="F")[order]
        table["row"] = np.array(self.plan.design["number"])[rows]
        owner = np.full(len(table), -1)
        # A value that several forecasts cover goes to the one that it is the first step of.
        for u, unit in enumerate(model.scheme.units):
            owner[before[unit.scored[0]] : before[unit.scored[1]]] = u
        table["unit"] = self.pointwise["unit"].to_numpy()[owner]
        unsound = (self.pointwise["status"] != "ok").to_numpy()[owner]
        table.loc[unsound, ["mean_cv", "lower_cv", "upper_cv", "pit", "squared_error_cv"]] = np.nan
        censored = np.zeros(len(table), bool)
        for point in model.findings.probabilities:
            censored |= np.isin(rows, model.points.rows[point])
        table.loc[censored, "pit"] = np.nan
        return table[owner >= 0].assign(model=self.plan.name).sort_values("row", kind="stable")

    def _squared_errors(self) -> dict[str, Any]:
        table, roles = self.predictions, self.plan.roles
        if table.empty:
            reason = (
                f"{roles.predictive} does not hold one replicate of each response value."
                if roles.predictive
                else "The program draws no replicates (y_rep)."
            )
            self.absent |= dict.fromkeys(("mse", "mse_cv"), reason)
            return {"mse": np.nan, "mse_cv": np.nan, "mse_scale": None}
        means = {
            name: float(table[f"squared_error{name[3:]}"].mean(skipna=False))
            for name in ("mse", "mse_cv")
        }
        for name in (name for name, value in means.items() if np.isnan(value)):
            self.absent[name] = "PSIS, a refit or the replicates failed at some points."
        return {name: max(value, 0.0) for name, value in means.items()} | {
            "mse_scale": self.plan.outcome["expression"]
        }

    def record(self) -> ModelRecord:
        plan, findings = self.plan, self.model.findings
        request = plan.request
        return ModelRecord(
            program_path=request["written"]["stan"],
            program=self.model.paths.program("user").read_text("utf-8"),
            data_path=request["written"]["data"],
            data_sha256=plan.sources[request["model"]["data"]] or "",
            sampler={key: value for key, value in request["sampler"].items() if value is not None},
            response=", ".join(plan.roles.response),
            outcome=", ".join(plan.outcome["values"]),
            response_expression=plan.outcome["expression"],
            jacobian=float(self.model.log_jacobian.sum())
            if self.model.log_jacobian.any()
            else None,
            dropped_rows=plan.dropped_rows,
            k_threshold=self.model.estimates["k_threshold"],
            weights=plan.roles.weights,
            trusted=findings.trusted,
            audit=findings.notes,
            fit=self.model.estimates["fit"],
            refits=self.refined["refits"],
            absent=self.absent,
        )


def fitted_rows(model: Fitted) -> set[int]:
    return {row for point in model.findings.point if point >= 0 for row in model.points.rows[point]}
