"""Folds of a normal mean, whose normalising constants have a closed form."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from heldout.criteria.mixture import solve_mixture


def solved(y, rng, draws, memory=0.0):
    n = len(y)
    rest, sd = (y.sum() - y) / (n - 1), (n - 1) ** -0.5
    noise = rng.normal(size=(n, 2, draws + 30))
    mu = rest[:, None, None] + sd * lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[..., 30:]
    mixture = solve_mixture([list(own) for own in stats.norm.logpdf(y, mu[..., None])])
    return mixture, mixture.log_ratio - stats.norm.logpdf(y, rest, np.sqrt(1 + sd**2))


@pytest.mark.parametrize(("folds", "draws", "memory"), [(40, 4, 0), (40, 4, 0.7), (4, 200, 0.7)])
def test_the_stated_error_is_the_real_one(folds, draws, memory):
    rng = np.random.default_rng(0)
    y, z = rng.normal(size=folds), []
    for _ in range(200):
        mixture, errors = solved(y, rng, draws, memory)
        z.append((errors.sum() / np.sqrt(mixture.variance.sum()), errors[0] / mixture.mcse[0]))
    assert np.abs(np.mean(z, axis=0)).max() < 0.3
    assert np.std(z, axis=0)[0] == pytest.approx(1, abs=0.2)
    assert np.std(z, axis=0)[1] == pytest.approx(1, abs=0.35)


def test_a_fold_far_from_the_rest_shows_in_its_overlap():
    mixture, _ = solved(np.append(np.linspace(-1, 1, 9), 25), np.random.default_rng(0), 50)
    assert mixture.overlap[-1] < 0.05 < 0.5 < mixture.overlap[:-1].min()
