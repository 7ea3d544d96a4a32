"""Importance sampling with control variates, on exact draws of a posterior with a funnel."""

import numpy as np
import pytest
from scipy import stats

from heldout.criteria.controls import Controls
from heldout.criteria.importance import importance_score
from heldout.criteria.psis import psis_log_weights

DRAWS = 4000


def errors_of(y, row, repeats):
    """With controls and without, then the former's stated error; y ~ N(μ, σ) under a prior 1/σ."""
    rng, n, rest, found = np.random.default_rng(1), len(y), np.delete(y, row), []
    truth = stats.t.logpdf(y[row], n - 2, rest.mean(), rest.std(ddof=1) * np.sqrt(n / (n - 1)))
    for _ in range(repeats):
        sigma = np.sqrt((n - 1) * y.var(ddof=1) / rng.chisquare(n - 1, DRAWS))
        mu = rng.normal(y.mean(), sigma / np.sqrt(n))
        z = (y[:, None] - mu) / sigma
        gradients = np.column_stack([z.sum(axis=0) / sigma, (z**2).sum(axis=0) - n])
        positions = np.column_stack([mu, np.log(sigma)])
        controls = Controls(gradients, np.arange(DRAWS) < DRAWS // 2, positions)
        log_lik = stats.norm.logpdf(y[row], mu, sigma)
        smoothed = psis_log_weights(-log_lik[None, None], 1.0)[0].ravel()
        ours, psis = (importance_score(log_lik, -log_lik, smoothed, c) for c in (controls, None))
        found.append((ours.elpd - truth, psis.elpd - truth, np.sqrt(ours.squares)))
    return np.transpose(found)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("row", [0, 4])
def test_far_from_normal_the_controls_do_no_harm(row):
    ours, psis, _ = errors_of(np.array([0, 0.3, -0.5, 0.8, -1, 0.2, 1.9]), row, 200)
    assert rms(ours) < rms(psis)
    assert np.abs(ours).max() < 1.5 * np.abs(psis).max()


def test_a_row_near_the_threshold_gains_and_its_error_is_as_stated():
    y = np.append(stats.norm.ppf((np.arange(39) + 0.5) / 39), 4.0)
    ours, psis, stated = errors_of(y, 39, 200)
    assert rms(ours) < 0.6 * rms(psis)
    assert np.mean(np.abs(ours) < 2 * stated) > 0.85
    assert rms(stated) < 2.5 * rms(ours)
