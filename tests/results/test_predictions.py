"""Which predictions are scored: a Bernoulli model's without replicates, and no censored ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from heldout.criteria.predictive import summarise
from heldout.refit.predictions import ValuePredictions
from heldout.results.predictions import ModelPredictions
from test_audit import CENSORED, COUNTS, TABLE, ZEROS, X
from variants import COUNT, REAL

Y = np.arange(len(X)) % 3 // 2


def predictions_of(model, p):
    labels = [unit.label for unit in model.scheme.units]
    scores = stats.bernoulli.logpmf(Y, p)[np.array(labels) - 1]
    units = pd.DataFrame({"unit": labels, "status": "ok", "lppd": scores / 2, "elpd": scores})
    return ModelPredictions(model, units, "elpd", None)


def test_the_brier_score_and_accuracy_follow_from_the_log_scores(bench):
    p = np.linspace(0.1, 0.8, len(Y))
    found = predictions_of(COUNT.audit(bench, "logistic", COUNTS | {"y": Y}), p)
    np.testing.assert_allclose(found.table["mean_cv"], p)
    expected = {
        "brier_cv": np.mean((Y - p) ** 2),
        "accuracy_cv": np.mean((p > 0.5) == Y),
        "mae_cv": np.mean(abs(Y - p)),
        "r2_cv": 1 - np.mean((Y - p) ** 2) / Y.var(),
    }
    assert {name: found.criteria[name] for name in expected} == pytest.approx(expected)
    assert found.frequencies.expected == pytest.approx([(1 - p).sum(), p.sum(), 0])


def test_a_count_that_happens_to_be_0_or_1_is_not_binary(bench):
    found = predictions_of(COUNT.audit(bench, "poisson", COUNTS | {"y": Y}), 0.5)
    assert found.table.empty and "no replicates" in found.absent["crps_cv"]
    assert "y_rep" in found.absent["crps_cv"] and "remove log_lik" in found.absent["crps_cv"]


def with_replicates(model, y, replicates):
    rows, half = np.arange(len(y)), np.full(len(y), 0.5)
    found = vars(summarise(np.tile(replicates, (len(y), 1)), y, half))
    drawn = ValuePredictions(rows, rows, y, found, found, np.empty(0), np.empty((len(y), 0)))
    units = pd.DataFrame({"unit": rows + 1, "status": "ok", "lppd": -1.0, "elpd": -1.0})
    return ModelPredictions(model, units, "elpd", drawn)


def test_a_censored_value_is_not_scored_against_the_programs_own_replicates(bench):
    found = with_replicates(REAL.audit(bench, "censored", TABLE), TABLE["y"], [0.0001, 9])
    assert not found.criteria and "censored" in found.absent["crps_cv"]
    assert list(np.flatnonzero(found.table["pit"].isna())) == CENSORED


def test_a_point_mass_is_scored_and_has_a_pit(bench):
    found = with_replicates(REAL.audit(bench, "point mass", ZEROS), ZEROS["y"], [0.0, 9])
    assert found.criteria["mae_cv"] == pytest.approx(np.abs(ZEROS["y"] - 4.5).mean())
    np.testing.assert_allclose(found.table["pit"], np.where(ZEROS["y"] == 0, 0.25, 0.5))
