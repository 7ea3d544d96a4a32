"""One model's rows of predictions.csv, and the criteria that follow from them."""

from typing import Any

import numpy as np
import pandas as pd

from heldout.audit.audited import AuditedModel
from heldout.criteria.frequencies import bin_of
from heldout.criteria.predictive import summarise_binary
from heldout.refit.predictions import ValuePredictions
from heldout.results.mean_scores import (
    OF_ANY_RESPONSE,
    OF_BINARY_RESPONSE,
    PredictionScores,
    prediction_scores,
    reported,
)
from heldout.results.records import Frequencies

_NO_PREDICTION = {
    "unconverged": "The full fit's chains disagree on some points.",
    "failed": "Some refits failed.",
    "high_k": "PSIS is unreliable at some points that were not refitted.",
}


class ModelPredictions:
    def __init__(
        self, model: AuditedModel, units: pd.DataFrame, column: str, drawn: ValuePredictions | None
    ) -> None:
        """`units` are the model's rows of pointwise.csv, whose held-out scores are in `column`."""
        self._model, self._units = model, units
        found = _from_log_scores(model, units["lppd"], units[column]) or drawn
        self.table = self._table(found) if found else pd.DataFrame()
        self.absent: dict[str, str] = {}
        self.criteria: dict[str, Any] = {}
        self.frequencies: Frequencies | None = None
        self.scores: PredictionScores | None = None
        if found and not self._censored(found)[found.unit >= 0].any():
            self.frequencies = self._frequencies(found)
            self.criteria = self._errors(found)
        else:
            columns = ["mse", *(criterion.column for criterion in OF_ANY_RESPONSE)]
            self.absent = dict.fromkeys(columns, self._why_no_errors())

    def _censored(self, found: ValuePredictions) -> np.ndarray:
        """The values that are only limits.

        A point mass is scored by a probability too, but there the replicates fall on the value.
        """
        by_probability = np.isin(found.row, list(self._model.censored_rows))
        drawn = (found.in_sample["tied"][by_probability] > 0).any()
        return by_probability & (self._model.findings.discrete or not drawn)

    def _table(self, found: ValuePredictions) -> pd.DataFrame:
        plan, units = self._model.plan, self._units.iloc[found.unit].reset_index(drop=True)
        held_out = pd.DataFrame(found.held_out).add_suffix("_cv")
        held_out.loc[units["status"] != "ok"] = np.nan
        table = pd.DataFrame(found.in_sample | dict(held_out)).assign(
            model=plan.name,
            unit=units["unit"],
            row=np.array(plan.rows.numbers)[found.row],
            observed=found.observed,
            pit=held_out["pit_cv"].mask(self._censored(found)),
        )
        return table[found.unit >= 0].sort_values("row", kind="stable")

    def _why_no_errors(self) -> str:
        if len(self.table):
            return "Some responses are censored, so their errors are not known."
        predictive = self._model.plan.roles.predictive
        return self._model.findings.why_no_predictions or (
            f"{predictive} does not hold one replicate of each response value."
            if predictive
            else "The program draws no replicates. Draw them as y_rep in generated quantities"
            + (
                "."
                if self._model.plan.account
                else ", or remove log_lik, and heldout derives both from the model block."
            )
        )

    def _frequencies(self, found: ValuePredictions) -> Frequencies | None:
        """Over the values that have a held-out prediction."""
        known = self.table.index[self.table["mean_cv"].notna()]
        expected = found.in_bin[known].sum(axis=0)
        if not (known.size and found.bins.size) or np.isnan(expected).any():
            return None
        observed = np.bincount(bin_of(found.observed[known], found.bins), minlength=len(found.bins))
        return Frequencies(found.bins.tolist(), observed.tolist(), expected.tolist())

    def _errors(self, found: ValuePredictions) -> dict[str, Any]:
        table, scale = self.table, self._model.plan.outcome.expression
        binary = bool(self.frequencies and self.frequencies.binary)
        self.scores = prediction_scores(table, found.unit[table.index], scale, binary)
        values = {c.column: reported(c, score) for c, score in self.scores.scores.items()}
        if not np.isnan(in_sample := table["squared_error"].mean(skipna=False)):
            values["mse"] = max(in_sample, 0.0)
        wanted = ["mse", *(c.column for c in OF_ANY_RESPONSE + OF_BINARY_RESPONSE * binary)]
        for column in (column for column in wanted if column not in values):
            self.absent[column] = self._why_missing(column, "mse_cv" in values)
        return values | {"mse_scale": scale}

    def _why_missing(self, column: str, has_held_out: bool) -> str:
        if column == "r2_cv" and has_held_out:
            return "The response does not vary."
        statuses = set() if column == "mse" else set(self._units["status"])
        causes = [cause for status, cause in _NO_PREDICTION.items() if status in statuses]
        return causes[0] if causes else "Some replicates are not finite numbers."


def _from_log_scores(
    model: AuditedModel, in_sample: pd.Series, held_out: pd.Series
) -> ValuePredictions | None:
    """The score of one Bernoulli value is its whole prediction, with no noise from replicates."""
    plan, scheme = model.plan, model.scheme
    if not plan.bernoulli or model.findings.weighted or len(plan.roles.response) > 1:
        return None
    name, entries = plan.roles.response[0], [scheme.entries(unit.scored) for unit in scheme.units]
    point_of_value = model.points.of_value[name].ravel(order="F")
    points, firsts, counts = np.unique(point_of_value, return_index=True, return_counts=True)
    scored = np.searchsorted(points, np.array(model.findings.point)[np.concatenate(entries)])
    if len(scored) != len(entries) or (counts[scored] != 1).any():
        return None
    observed = np.ravel(model.data[name], order="F").astype(float)[firsts[scored]]
    uniform = np.random.default_rng(plan.request.seed).uniform(size=len(observed))
    fitted, unseen = (summarise_binary(s, observed, uniform) for s in (in_sample, held_out))
    return ValuePredictions(
        unit=np.arange(len(entries)),
        row=model.points.row_of_value[name].ravel(order="F")[firsts[scored]],
        observed=observed,
        in_sample=vars(fitted),
        held_out=vars(unseen),
        bins=np.arange(3.0),
        in_bin=np.column_stack([1 - unseen.mean, unseen.mean, 0 * observed]),
    )
