import numpy as np

from heldout.criteria.waic import pointwise_p_waic


def test_the_variance_pools_chains_and_divides_by_n_minus_one():
    draws = np.array([[[1.0, 2.0], [3.0, 6.0]]])
    np.testing.assert_allclose(pointwise_p_waic(draws - 1e9), [14 / 3], rtol=1e-14)


def test_constant_impossible_and_missing_points():
    rows = np.array([[0.1, 0.1, 0.1], [0, -np.inf, 0], [-np.inf] * 3, [np.nan, -np.inf, 0]])
    np.testing.assert_equal(pointwise_p_waic(rows[:, None]), [0, np.inf, np.inf, np.nan])
