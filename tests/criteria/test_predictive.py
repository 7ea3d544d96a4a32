import numpy as np
import pytest
from scipy import stats

from heldout.criteria.predictive import summarise


def test_even_weights_by_hand():
    replicates = np.arange(100.0, 0, -1)[None]
    for weights in (None, np.full((1, 100), -800.0)):
        result = summarise(replicates, [30], [0.25], weights)
        assert (result.lower, result.upper) == (5, 95)
        assert result.mean == pytest.approx(50.5)
        assert result.pit == pytest.approx(0.2925)
        assert result.squared_error == pytest.approx(20.5**2 - replicates.var(ddof=1) / 100)


def test_weights_tilt_one_normal_into_another():
    x = np.random.default_rng(1).normal(size=(1, 400_000))
    result = summarise(x, [1.0], [0.5], log_weights=0.5 * x)
    found = np.ravel([result.mean, result.lower, result.upper, result.pit])
    target = stats.norm(0.5)
    np.testing.assert_allclose(found, [0.5, *target.interval(0.9), target.cdf(1)], atol=0.015)


@pytest.mark.parametrize("weighted", [False, True])
def test_squared_error_is_not_inflated_by_few_replicates(weighted):
    rng = np.random.default_rng(1)
    weights = rng.normal(size=(100_000, 5)) if weighted else None
    result = summarise(rng.normal(size=(100_000, 5)), 0.5, 0.5, weights)
    # Uncorrected, it would be at least 0.45.
    assert result.squared_error.mean() == pytest.approx(0.25, abs=0.01)


def test_pit_is_uniform_for_counts():
    rng = np.random.default_rng(1)
    result = summarise(rng.poisson(1, (2000, 500)), rng.poisson(1, 2000), rng.random(2000))
    assert stats.kstest(result.pit, "uniform").pvalue > 0.01


def test_draws_without_weight_do_not_count_and_nan_does():
    result = summarise([[2, np.inf], [2, np.nan]], [5, 5], [0.5, 0.5], [[0, -np.inf], [0, 0]])
    np.testing.assert_equal(
        list(vars(result).values()), [[value, np.nan] for value in (2, 2, 2, 1, 9, 3, 0)]
    )
