"""Padded and ragged programs from a long table, against closed forms."""

import numpy as np
import pytest
from test_exact import assert_matches

from closed_forms import regression_loo, regression_predictive, regression_score
from panels import COLUMNS, GROUP, PADDED, RAGGED, ROWS, X, Y

pytestmark = pytest.mark.slow

FLAT = {"X": [1, "x", "u"], "sigma": 1, "prior_scale": 5}
MODELS = {
    "padded": {"stan": "panel.stan", "inputs": PADDED},
    "ragged": {"stan": "ragged.stan", "inputs": RAGGED},
    "flat": {"stan": "regression.stan", "inputs": FLAT},
}


def test_each_row_is_a_point_with_its_own_jacobian_and_prediction(project):
    logged = {"padded": {"pad": "log(w)", "by": "subject"}, "ragged": "log(w)", "flat": "log(w)"}
    models = {n: m | {"inputs": m["inputs"] | {"y": logged[n]}} for n, m in MODELS.items()}
    project.write(COLUMNS | {"w": np.exp(Y)}, models=models).run()
    means = [regression_predictive(X, Y, ROWS[i != ROWS], [i]).mean[0] for i in ROWS]
    for name in models:
        assert_matches(project, name, regression_loo(X, Y) - Y)
        predicted = project.table("predictions").query("model == @name")
        np.testing.assert_allclose(predicted["observed"], Y, atol=1e-6)
        np.testing.assert_allclose(predicted["mean_cv"], means, atol=0.25)


def test_groups_are_held_out_whole(project):
    project.write(COLUMNS, cv={"scheme": "group", "by": "subject"}, models=MODELS).run()
    truth = [regression_score(X, Y, ROWS[g != GROUP], ROWS[g == GROUP]) for g in np.unique(GROUP)]
    for name in MODELS:
        assert_matches(project, name, truth)
