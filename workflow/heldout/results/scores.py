"""One model's rows of the result tables. Totals are derived from the pointwise table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.audit.audited import AuditedModel
from heldout.core.errors import listing
from heldout.criteria.penalised import aic, bic
from heldout.criteria.totals import standard_error
from heldout.fit.estimates import FitEstimates
from heldout.fit.extension import disagreement, is_unconverged
from heldout.fit.maximum_likelihood import Maximum
from heldout.refit.scoring import RefitScores
from heldout.results.comparison import MAIN_METHOD
from heldout.results.mean_scores import (
    differences_table,
)
from heldout.results.parameters import influence_table, parameter_table
from heldout.results.predictand import predictand_of
from heldout.results.predictions import ModelPredictions
from heldout.results.records import DerivedLikelihood, ModelRecord
from heldout.results.schema import (
    CRITERIA,
    DIFFERENCES,
    INFLUENCE,
    OBSERVATIONS,
    PARAMETERS,
    POINTWISE,
    PREDICTIONS,
)


class ModelScores:
    def __init__(
        self,
        model: AuditedModel,
        estimates: FitEstimates,
        refits: RefitScores,
        maximum: Maximum,
        unfinished: bool = False,
    ) -> None:
        self.model, self.plan, self.task = model, model.plan, model.task
        self.estimates, self.refits = estimates, refits
        self.unfinished = unfinished
        self.method = MAIN_METHOD["none" if unfinished else self.task.refit]
        self.absent: dict[str, str] = {}
        self.pointwise = self._pointwise()
        self.predictions = ModelPredictions(
            model, self.pointwise, self.method.column, refits.predictions
        )
        self.absent |= self.predictions.absent
        self.parameters = parameter_table(self.plan, estimates.parameters)
        self.influence = influence_table(self.pointwise, refits.influence)
        self.criteria = self._totals() | self._penalised(maximum) | self.predictions.criteria

    def _pointwise(self) -> pd.DataFrame:
        model, estimates, units = self.model, self.estimates, self.model.scheme.units
        folds = model.scheme.fold_numbers
        table = pd.DataFrame(map(vars, self.refits.units)).assign(
            model=self.plan.name,
            unit=[unit.label for unit in units],
            fold=[folds[unit.out] for unit in units],
            lppd=estimates.lppd,
            elpd_psis=estimates.elpd_psis,
            pareto_k=estimates.pareto_k,
            p_waic=estimates.p_waic,
        )
        lagged = model.findings.entangled and model.scheme.forecasts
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
        by_psis = (table["method"] == "psis") | self.unfinished
        table.loc[estimates.high_k & by_psis, "status"] = "high_k"
        unconverged = is_unconverged(estimates.rhat)
        table.loc[unconverged, "status"] = "unconverged"
        table.loc[unconverged, ["elpd_exact", "mcse_exact"]] = np.nan
        return table

    def _totals(self) -> dict[str, Any]:
        table = self.pointwise

        def total(column: str) -> float:
            return float(table[column].sum(skipna=False))

        def error(column: str) -> float:
            return standard_error(table[column].to_numpy(float), self.task.lags)

        failed = table["unit"][table["status"].isin(["failed", "unconverged"])]
        if self.task.refit == "none":
            self.absent["elpd_exact"] = "Nothing was refitted (refit: none)."
        elif self.unfinished:
            self.absent["elpd_exact"] = "Its refits have not finished."
        elif (table["status"] == "unconverged").any():
            self.absent["elpd_exact"] = disagreement(self.estimates.summary)
        elif len(failed):
            self.absent["elpd_exact"] = f"Refits stayed bad for points {listing(failed)}."
        # First refits alone give no total, for no check from dispersed starts has been made.
        exact, plain = (
            np.nan if self.unfinished else total(column) for column in ("elpd_exact", "elpd_plain")
        )
        method = self.method
        return {
            "model": self.plan.name,
            "n": len(table),
            "lppd": total("lppd"),
            "se_lppd": error("lppd"),
            "elpd_exact": exact,
            "se_exact": np.nan if self.unfinished else error("elpd_exact"),
            "mcse_exact": np.nan if np.isnan(exact) else self.refits.mcse,
            "p_exact": total("lppd") - exact,
            "method": method.name if method.refits else None,
            "n_refit": int((table["method"] == "refit").sum()),
            "n_failed": len(failed),
            "elpd_plain": plain,
            "elpd_psis": total("elpd_psis"),
            "se_psis": error("elpd_psis"),
            "p_psis": total("lppd") - total("elpd_psis"),
            "n_high_k": int(self.estimates.high_k.sum()),
            "elpd_waic": total("elpd_waic"),
            "se_waic": error("elpd_waic"),
            "p_waic": total("p_waic"),
            "waic": -2 * total("elpd_waic"),
        }

    def _penalised(self, maximum: Maximum) -> dict[str, Any]:
        if maximum.parameters is None:
            self.absent |= dict.fromkeys(("aic", "bic"), maximum.reason)
            return {}
        log_lik, k = maximum.log_lik + sum(self.model.findings.log_jacobian), maximum.parameters
        # Rows, not entries, so that BIC does not hang on how a program groups its log_lik.
        rows = len(self.model.fitted_rows)
        return {"aic": aic(log_lik, k), "bic": bic(log_lik, k, rows), "n_parameters": k}

    def record(self) -> ModelRecord:
        plan, request, jacobian = self.plan, self.plan.request, self.model.log_jacobian
        account = plan.account
        return ModelRecord(
            program_path=request.written.stan,
            program=plan.user_program,
            data_path=request.written.data,
            data_sha256=plan.sources[request.model.data],
            sampler={key: v for key, v in vars(request.model.sampler).items() if v is not None},
            response=", ".join(plan.roles.response),
            outcome=", ".join(plan.outcome.values),
            response_expression=plan.outcome.expression,
            jacobian=float(jacobian.sum()) if jacobian.any() else None,
            dropped_rows=plan.dropped_rows,
            filter=request.filter,
            filtered_rows=plan.filtered_rows,
            k_threshold=self.estimates.k_threshold,
            weights=plan.roles.weights,
            trusted=self.model.findings.trusted,
            audit=self.model.findings.notes,
            leak=self.model.findings.leak,
            fit=self.estimates.summary,
            refits=self.refits.summary,
            absent=self.absent,
            method=self.method.name,
            unfinished=self.unfinished,
            frequencies=self.predictions.frequencies,
            predictand=predictand_of(self.model),
            derived=DerivedLikelihood(account.terms, account.notes, account.stan)
            if account
            else None,
        )


def score_tables(scores: Sequence[ModelScores]) -> dict[str, pd.DataFrame]:
    """By the name of their file."""
    predictions = [each.predictions.table for each in scores if len(each.predictions.table)]
    scored = {s.plan.name: s.predictions.scores for s in scores if s.predictions.scores}
    tables = [
        (DIFFERENCES, differences_table(scored, scores[0].task.lags)),
        (PARAMETERS, pd.concat([each.parameters for each in scores])),
        (INFLUENCE, pd.concat([each.influence for each in scores])),
        (CRITERIA, pd.DataFrame([each.criteria for each in scores])),
        (POINTWISE, pd.concat([each.pointwise for each in scores])),
        (PREDICTIONS, pd.concat(predictions or [pd.DataFrame()])),
    ]
    observations = {OBSERVATIONS.file_name: _observations([each.model for each in scores])}
    return {schema.file_name: schema.conform(table) for schema, table in tables} | observations


def _observations(models: Sequence[AuditedModel]) -> pd.DataFrame:
    first = models[0]
    units = zip(first.scheme.units, first.scored_rows, strict=True)
    pairs = [(unit.label, row) for unit, rows in units for row in rows]
    table = pd.DataFrame(pairs, columns=list(OBSERVATIONS.columns))
    positions = np.searchsorted(first.plan.rows.numbers, table["row"])
    columns = {name: values for model in models for name, values in model.plan.observations.items()}
    data = pd.DataFrame({name + " (data)" * (name in table): v for name, v in columns.items()})
    return pd.concat([table, data.reindex(positions).reset_index(drop=True)], axis=1)
