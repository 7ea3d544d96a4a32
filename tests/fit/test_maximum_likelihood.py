"""AIC and BIC rest on a maximum of the likelihood, or are left empty with a reason."""

import re

import numpy as np
import pytest
from scipy import stats

from corpus_cases import CASES
from corpus_cases import TABLE as CORPUS_TABLE
from heldout.fit import maximum_likelihood
from test_audit import COUNTS, TABLE, X
from variants import COUNT, REAL


@pytest.mark.parametrize("x", [X, 2000 + 10 * X, 1e5 * X], ids=["plain", "years", "large"])
def test_a_regression_has_the_least_squares_maximum(bench, x):
    residual = TABLE["y"] - np.polyval(np.polyfit(x, TABLE["y"], 1), x)
    found = bench.maximum(REAL.audit(bench, "normal", TABLE | {"x": x}))
    assert found.parameters == 3
    expected = stats.norm.logpdf(residual, 0, residual.std()).sum()
    assert found.log_lik == pytest.approx(expected, abs=1e-4)


def test_a_climb_that_is_cut_short_gives_no_maximum(bench, monkeypatch):
    monkeypatch.setattr(maximum_likelihood, "_MAX_ITERATIONS", 2)
    found = bench.maximum(REAL.audit(bench, "normal", TABLE))
    assert found.parameters is None and "still rising after 2 steps" in found.reason


def test_a_poisson_regression_on_two_groups_fits_their_means(bench):
    y, group = COUNTS["y"], X > 0
    found = bench.maximum(COUNT.audit(bench, "poisson", COUNTS | {"x": 100.0 * group}, init="0"))
    means = np.where(group, y[group].mean(), y[~group].mean())
    assert found.parameters == 2
    assert found.log_lik == pytest.approx(stats.poisson.logpmf(y, means).sum(), abs=1e-4)


@pytest.mark.parametrize(
    ("variant", "table", "cause"),
    [
        ("logistic", COUNTS | {"y": (X > 0) * 1}, "nears its limit"),
        (
            "logistic",
            COUNTS | {"x": (X > 0) * 1, "y": ((X > 0) | (TABLE["cens"] == 1)) * 1},
            "nears its limit",
        ),
        ("unidentified", COUNTS, "level along a combination of"),
    ],
    ids=["separated", "partly separated", "unidentified"],
)
def test_no_single_maximum(bench, variant, table, cause):
    found = bench.maximum(COUNT.audit(bench, variant, table))
    assert found.parameters is None and cause in found.reason


@pytest.mark.slow
def test_a_simplex_has_one_parameter_fewer_than_categories(bench):
    found = bench.maximum(bench.audit(bench.sample(CASES["simplex"].prepare(bench, "simplex"))))
    counts = np.bincount(CORPUS_TABLE["grade"])[1:]
    assert found.parameters == 2
    assert found.log_lik == pytest.approx(counts @ np.log(counts / counts.sum()), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hierarchical", "brms_style"])
def test_a_hierarchical_model_has_no_count_of_parameters(bench, name):
    found = bench.maximum(bench.audit(bench.sample(CASES[name].prepare(bench, name))))
    assert found.parameters is None and re.search("level along|does not involve", found.reason)
