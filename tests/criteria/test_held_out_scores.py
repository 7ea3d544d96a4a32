"""Scores of predictions, and pseudo-BMA+ weights, against closed forms and independent code."""

import numpy as np
import pytest
from scipy import stats

from closed_forms import normal_crps
from heldout.criteria.frequencies import bin_probabilities, count_bins
from heldout.criteria.mean_scores import hits, mean_score, r_squared
from heldout.criteria.predictive import summarise, summarise_binary
from heldout.criteria.pseudo_bma import pseudo_bma_weights


def test_crps_of_a_normal_that_weights_have_tilted():
    x = np.random.default_rng(1).normal(size=(1, 200_000)) + 1e6
    found = summarise(x, [1e6 + 2], [0.5], log_weights=0.5 * (x - 1e6)).crps
    assert found == pytest.approx(normal_crps(2, 0.5, 1), abs=0.012)


@pytest.mark.parametrize("weighted", [False, True])
def test_crps_is_not_inflated_by_few_replicates(weighted):
    rng = np.random.default_rng(1)
    weights = rng.normal(size=(100_000, 5)) if weighted else None
    found = summarise(rng.normal(size=(100_000, 5)), 0.5, 0.5, weights).crps
    # Uncorrected, it would be higher by 0.11 or more.
    assert found.mean() == pytest.approx(normal_crps(0.5, 0, 1), abs=4 * stats.sem(found))


def test_crps_of_a_count_is_the_sum_of_squared_gaps_between_distributions():
    replicates, k = np.random.default_rng(1).poisson(3, (1, 200_000)), np.arange(60)
    expected = ((stats.poisson.cdf(k, 3) - (k >= 5)) ** 2).sum()
    assert summarise(replicates, [5], [0.5]).crps == pytest.approx(expected, abs=0.012)


def test_a_binary_score_gives_what_many_replicates_would():
    p, y, u = np.array([0.02, 0.3, 0.3, 0.97]), np.array([1.0, 1, 0, 0]), np.full(4, 0.25)
    drawn = summarise(np.arange(100_000) < 100_000 * p[:, None], y, u)
    exact = summarise_binary(stats.bernoulli.logpmf(y, p), y, u)
    np.testing.assert_allclose(list(vars(exact).values()), list(vars(drawn).values()), atol=2e-5)
    assert hits(np.append(p, 0.5), np.append(y, 1)).tolist() == [0, 0, 1, 0, 0.5]


def test_errors_are_those_of_a_mean_and_of_a_paired_t_test():
    a, b = np.random.default_rng(1).normal(size=(2, 40))
    first, second = (mean_score(values, np.arange(40)) for values in (a, a + b))
    assert first.error(None) == pytest.approx(stats.sem(a))
    paired = second.minus(first)
    assert paired.value / paired.error(None) == pytest.approx(stats.ttest_rel(a + b, a).statistic)
    repeated = mean_score(a.repeat(3), np.arange(40).repeat(3))
    assert repeated.error(None) == pytest.approx(stats.sem(a))


def test_the_error_of_r_squared_is_the_jackknifes():
    signal, noise = np.random.default_rng(1).normal(size=(2, 1000))
    y, rows = 2 * signal + noise, np.arange(1000)
    found = r_squared(noise**2, y, rows)
    assert found.value == pytest.approx(1 - np.mean(noise**2) / y.var())
    left_out = [np.mean(noise[rows != i] ** 2) / y[rows != i].var() for i in rows]
    assert found.error(None) == pytest.approx(np.sqrt(999 * np.var(left_out)), rel=0.01)
    assert np.isnan(r_squared(noise**2, 0 * y, rows).value)


@pytest.mark.parametrize("largest", [6, 400])
def test_expected_frequencies_are_poisson_probabilities(largest):
    starts = count_bins(np.array([0.0, largest]))
    assert list(starts[:3]) == [0, 1, 2] and len(starts) <= 25 and starts[-1] == largest + 1
    drawn = np.random.default_rng(1).poisson(4, (1, 200_000)).astype(float)
    found = bin_probabilities(drawn, drawn[0] * np.log(3 / 4), starts)
    expected = -np.diff(stats.poisson.sf(starts - 1, 3), append=0)
    np.testing.assert_allclose(found[0], expected, atol=0.005)
    assert np.isnan(bin_probabilities(drawn + 0.5, 0 * drawn, starts)).all()
    assert not count_bins(np.array([0, 1.5])).size


def test_pseudo_bma_of_two_points_is_an_integral_of_the_logistic():
    # The first point's share is uniform, so the difference of totals is uniform on (−2, 6).
    expected = (np.logaddexp(0, 6) - np.logaddexp(0, -2)) / 8
    found = pseudo_bma_weights([[3, -1], [0, 0], [5, -np.inf]])
    assert found == pytest.approx([expected, 1 - expected, 0], abs=0.012)
    assert pseudo_bma_weights([[1, 2], [1, 2]]) == pytest.approx([0.5, 0.5])
