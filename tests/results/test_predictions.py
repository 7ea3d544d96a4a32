"""A Bernoulli model needs no replicates for its predictions to be scored."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from heldout.results.predictions import ModelPredictions
from test_audit import COUNTS, X
from variants import COUNT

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
