from functools import partial

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from heldout.criteria.diagnostics import ess_bulk, ess_mean, ess_tail, rhat, split_rhat

PEERS = {
    rhat: array_stats.rhat,
    split_rhat: partial(array_stats.rhat, method="split"),
    ess_mean: partial(array_stats.ess, method="mean"),
    ess_bulk: partial(array_stats.ess, method="bulk"),
    ess_tail: partial(array_stats.ess, method="tail", prob=(0.05, 0.95)),
}


def autoregression(shape, rho):
    return lfilter([1], [1, -rho], np.random.default_rng(1).normal(size=shape))


@pytest.mark.parametrize("ours", PEERS)
@pytest.mark.parametrize("shape", [(18, 4, 1000), (2, 10, 2, 60), (10, 3, 61), (5, 2, 9)])
@pytest.mark.parametrize("rho", [-0.6, 0, 0.95])
def test_equal_to_arviz(ours, shape, rho):
    x = autoregression(shape, rho)
    np.testing.assert_allclose(ours(x), PEERS[ours](x), rtol=1e-9)


@pytest.mark.parametrize("ours", PEERS)
def test_ties_are_ranked_as_in_arviz(ours):
    x = autoregression((10, 4, 100), 0.5).round()
    np.testing.assert_allclose(ours(x), PEERS[ours](x), rtol=1e-9)


def test_ess_of_an_autoregression():
    assert ess_mean(autoregression((4, 50_000), 0.5)) == pytest.approx(200_000 / 3, rel=0.04)


def test_constant_series():
    x = np.full((3, 61), 0.1)
    assert [rhat(x), split_rhat(x)] == [1, 1]
    assert [ess_mean(x), ess_bulk(x), ess_tail(x)] == [183] * 3


def test_stuck_chains():
    x = np.repeat([[0.1], [0.7]], 60, axis=1)
    assert rhat(x) == split_rhat(x) == np.inf
    assert ess_mean(x) < 5


def test_one_chain_that_drifts():
    noise = autoregression((200, 1, 1000), 0)
    assert np.quantile(rhat(noise), 0.95) < 1.01
    assert rhat(noise + np.linspace(0, 5, 1000)).min() > 1.4


@pytest.mark.parametrize("ours", PEERS)
def test_nan_spoils_only_its_own_series(ours):
    x = autoregression((2, 2, 60), 0)
    x[0, 1, 7] = np.nan
    np.testing.assert_equal(ours(x), [np.nan, ours(x[1])])
    assert np.isnan(ours(x[1, :, :3]))
    assert ours(x[:0]).shape == (0,)


@pytest.mark.parametrize("ours", [rhat, ess_bulk, ess_tail])
def test_minus_infinity_is_the_lowest_rank(ours):
    x = autoregression((2, 60), 0)
    assert ours(np.where(x < -1, -np.inf, x)) == ours(np.where(x < -1, -1e6, x))
