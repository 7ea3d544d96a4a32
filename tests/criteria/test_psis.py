import tracemalloc

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats
from scipy.signal import lfilter

from heldout.criteria.psis import k_threshold, pointwise_psis, psis_log_weights


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def normal_mean(rng, y):
    """log_lik at exact posterior draws of a normal mean with a flat prior."""
    mu = rng.normal(y.mean(), y.size**-0.5, size=(4, 5000))
    return stats.norm.logpdf(y[:, None, None], mu)


@pytest.mark.parametrize(("draws", "r_eff"), [(900, 1.0), (900, 0.25), (25, 1.0)])
def test_equal_to_arviz_where_the_tail_length_is_whole(rng, draws, r_eff):
    ratios = rng.standard_t(5, size=(30, 4, draws)) * rng.uniform(0.1, 3, size=(30, 1, 1))
    weights, k = psis_log_weights(ratios, r_eff)
    expected, expected_k = array_stats.psislw(-ratios.reshape(30, -1), r_eff=r_eff)
    np.testing.assert_allclose(k, expected_k, atol=1e-8)
    np.testing.assert_allclose(weights.reshape(30, -1), expected, atol=1e-7)


def test_each_point_has_the_tail_length_of_its_own_efficiency(rng):
    log_lik = np.array(
        [lfilter([0.2], [1, -rho], rng.normal(size=(4, 1000))) for rho in (0, 0.5, 0.9)]
    )
    r_eff = array_stats.ess(np.exp(log_lik), method="mean") / 4000
    alone = [pointwise_psis(log_lik[[i]], r_eff=r_eff[i]).pareto_k[0] for i in range(3)]
    np.testing.assert_allclose(pointwise_psis(log_lik).pareto_k, alone, atol=1e-10)
    np.testing.assert_allclose(psis_log_weights(-log_lik)[1], alone, atol=1e-10)


@pytest.mark.parametrize("shape", [0.2, 0.6, 1.0])
def test_k_is_the_shape_of_a_pareto_tail(rng, shape):
    _, k = psis_log_weights(shape * rng.exponential(size=(100, 4, 1000)))
    # The tail has 190 draws, and the prior adds ten at 0.5.
    standard_error = (1 + shape) / np.sqrt(190 * 100)
    assert k.mean() == pytest.approx((190 * shape + 5) / 200, abs=3 * standard_error)


def test_leave_one_out_of_a_normal_mean(rng):
    y = rng.normal(size=20)
    exact = stats.norm.logpdf(y, (y.sum() - y) / 19, np.sqrt(1 + 1 / 19))
    np.testing.assert_allclose(pointwise_psis(normal_mean(rng, y)).elpd, exact, atol=0.015)


def test_a_point_held_out_with_another(rng):
    y = rng.normal(size=20)
    log_lik = normal_mean(rng, y)
    exact = stats.norm.logpdf(y, (y.sum() - y - y[::-1]) / 18, np.sqrt(1 + 1 / 18))
    result = pointwise_psis(log_lik, held_out=log_lik + log_lik[::-1])
    np.testing.assert_allclose(result.elpd, exact, atol=0.015)
    np.testing.assert_allclose(result.lppd, np.log(np.exp(log_lik).mean(axis=(1, 2))))
    np.testing.assert_allclose(result.p_waic, log_lik.var(axis=(1, 2), ddof=1))


@pytest.mark.parametrize("draws", [2, 8, 30, 1000])
def test_a_constant_is_exact_and_not_flagged(draws):
    result = pointwise_psis(np.full((1, 1, draws), -0.3))
    assert result.elpd == -0.3
    assert result.pareto_k <= k_threshold(draws)


@pytest.mark.parametrize(
    ("rare", "gap", "flagged"), [(50, 2, False), (900, 2, False), (2, 9, True)]
)
def test_two_values_are_not_smoothed(rng, rare, gap, flagged):
    log_lik = rng.permutation(np.where(np.arange(4000) < rare, -gap, 0.0)).reshape(1, 4, 1000)
    result = pointwise_psis(log_lik)
    assert result.elpd[0] == pytest.approx(-np.log(np.exp(-log_lik).mean()))
    assert (result.pareto_k[0] > 0.7) == flagged


def test_a_heavy_tail_above_a_tie_is_flagged(rng):
    ratios = np.maximum(1.5 * rng.exponential(size=(10, 4, 1000)), 6)
    assert (psis_log_weights(ratios)[1] > 0.7).all()


def test_a_draw_that_rules_the_point_out(rng):
    log_lik = rng.normal(size=(2, 2, 100))
    log_lik[0, 1, 3] = -np.inf
    result = pointwise_psis(log_lik)
    assert (result.elpd[0], result.pareto_k[0]) == (-np.inf, np.inf)
    assert result.elpd[1] == pytest.approx(pointwise_psis(log_lik[1:]).elpd[0])


def test_nan_spoils_only_its_own_point(rng):
    log_lik = rng.normal(size=(2, 2, 100))
    log_lik[0, 1, 3] = np.nan
    result = pointwise_psis(log_lik)
    assert np.isnan([result.elpd, result.pareto_k]).tolist() == [[True, False]] * 2


@pytest.mark.parametrize("draws", [2, 5, 6, 20])
def test_few_draws_give_plain_importance_sampling_and_are_flagged(rng, draws):
    log_lik = rng.normal(size=(1, 1, draws))
    result = pointwise_psis(log_lik)
    assert result.elpd[0] == pytest.approx(-np.log(np.exp(-log_lik).mean()))
    assert result.pareto_k == np.inf


@pytest.mark.parametrize("scale", [30, 1e3, 1e6, 1e200])
def test_ratios_that_span_more_than_a_double_are_flagged(rng, scale):
    assert (psis_log_weights(scale * rng.normal(size=(20, 4, 250)))[1] > 0.7).all()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(arrays(float, (2, 2, 30), elements=st.floats(-2000, 50)))
def test_weights_sum_to_one_and_elpd_lies_within_the_draws(log_lik):
    weights, k = psis_log_weights(-log_lik)
    elpd = pointwise_psis(log_lik).elpd
    np.testing.assert_allclose(special.logsumexp(weights, axis=(1, 2)), 0, atol=1e-10)
    assert not np.isnan(k).any()
    assert (log_lik.min(axis=(1, 2)) - 1e-9 <= elpd).all()
    assert (elpd <= log_lik.max(axis=(1, 2)) + 1e-9).all()


def test_a_transposed_view_is_neither_copied_nor_changed(rng):
    draws = rng.normal(size=(4, 1000, 2000))
    draws.flags.writeable = False
    tracemalloc.start()
    pointwise_psis(np.moveaxis(draws, 2, 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draws.nbytes / 4
