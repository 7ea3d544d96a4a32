import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from heldout.criteria.stacking import stacking_weights


def assert_optimal(scores):
    """At the maximum, no model gains on the mixture: mean pₖ / mixture ≤ 1 for every k."""
    weights = stacking_weights(scores)
    density = special.softmax(scores, axis=0)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert (density / (weights @ density)).mean(axis=1).max() < 1 + 1e-4


def test_equal_to_expectation_maximisation():
    y = np.random.default_rng(1).standard_t(3, size=200)
    scores = stats.norm.logpdf(y, [[0], [0], [1], [9]], [[1], [3], [1], [1]])
    weights = np.full(4, 0.25)
    for _ in range(5000):
        weights *= (np.exp(scores) / (weights @ np.exp(scores))).mean(axis=1)
    np.testing.assert_allclose(stacking_weights(scores), weights, atol=1e-6)


def test_identical_models_share_evenly():
    first, second = np.random.default_rng(1).normal(size=(2, 1000))
    a, b = stacking_weights([first, second])
    np.testing.assert_allclose(stacking_weights([first, second, first]), [a / 2, b, a / 2], 1e-4)


def test_huge_differences():
    assert stacking_weights([[-1e9, -1e9], [-1e4, -1e4]]).tolist() == [0, 1]
    assert stacking_weights([[-3.0]]).tolist() == [1]
    scores = np.array([np.zeros(10_000), np.full(10_000, -1e4)])
    scores[:, 0] = -1e5, 0
    np.testing.assert_allclose(stacking_weights(scores), [0.9999, 0.0001], rtol=1e-5)


def test_a_point_that_every_model_rules_out_is_ignored():
    assert stacking_weights([[0, -np.inf], [-1, -np.inf]]).tolist() == [1, 0]


@pytest.mark.parametrize("spread", [0.001, 1, 100])
def test_twenty_models(spread):
    assert_optimal(spread * np.random.default_rng(1).normal(size=(20, 10_000)))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(float, (4, 6), elements=st.floats(-1000, 10)))
def test_always_optimal(scores):
    assert_optimal(scores)
