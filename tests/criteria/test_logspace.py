import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

from heldout.criteria.logspace import logmeanexp, logsumexp

LOGS = arrays(float, (3, 5), elements=st.floats(-1e4, 1e4) | st.just(-np.inf))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(LOGS, st.sampled_from([0, 1]))
def test_sums_and_means_match_scipy(a, axis):
    expected = special.logsumexp(a, axis=axis)
    assert logsumexp(a, axis) == pytest.approx(expected, abs=1e-10)
    assert logmeanexp(a, axis) == pytest.approx(expected - np.log(a.shape[axis]), abs=1e-10)


def test_values_that_are_not_finite():
    rows = [[-np.inf, -np.inf], [np.inf, 1e3], [np.nan, 0], [-1e308, 1e308]]
    np.testing.assert_equal(logsumexp(rows), [-np.inf, np.inf, np.nan, 1e308])
