import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from heldout.criteria.totals import standard_error


def test_independent_units():
    assert standard_error([1, 2, 6]) == pytest.approx(np.sqrt(3 * 7))
    assert standard_error([0.1] * 7) == standard_error([0.1] * 7, lags=2) == 0
    assert np.isnan(
        [standard_error([1]), standard_error([1], 0), standard_error([0, -np.inf])]
    ).all()


@pytest.mark.parametrize(("horizon", "rho"), [(1, 0), (4, 0), (1, 0.7), (4, 0.5)])
def test_calibration_on_overlapping_and_correlated_scores(horizon, rho):
    noise = np.random.default_rng(1).normal(size=(1000, 200))
    scores = lfilter(np.ones(horizon), [1, -rho], noise)[:, 50:]
    errors = np.array([standard_error(row, horizon - 1) for row in scores])
    totals = scores.sum(axis=1)
    assert 0.95 < errors.mean() / totals.std() < 1.2
    assert 0.91 < np.mean(abs(totals) < 2 * errors) < 0.98


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=30), st.integers(0, 40))
def test_never_below_the_independent_error(scores, lags):
    assert standard_error(scores) <= standard_error(scores, lags) < np.inf
