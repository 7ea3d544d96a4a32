import numpy as np
import pytest

from heldout.design.schemes import Posterior
from heldout.refit.estimate import estimate
from heldout.refit.reweighting import Reweighting
from synthetic_draws import NormalMean

Y = [-0.9, -0.1, 0.8, 0.6, 1.7, 2.4]


def errors(seed, by_psis=(), bridged=True):
    """In units of the stated Monte Carlo error: of the total, and of the first unit."""
    model = NormalMean(Y, seed=seed)
    samples, refitted = model.samples(), set(range(len(Y))) - set(by_psis)
    for fold in (Posterior((i, i + 1)) for i in refitted):
        samples.runs[fold].append(model.run(fold, (2, 300), str(fold)))
    found = estimate(
        samples, {i: [0.0, 1.0] for i in refitted}, Reweighting(samples, by_psis), bridged=bridged
    )
    error = found.elpd - model.scores()
    return error.sum() / found.total_mcse, error[0] / found.mcse[0]


@pytest.mark.parametrize("options", [{}, {"bridged": False}, {"by_psis": (1, 2, 3)}], ids=str)
def test_the_stated_error_is_the_real_one(options):
    z = np.array([errors(seed, **options) for seed in range(100)])
    # The mean of 100 has a standard error of 0.1, and their sd one of 0.07.
    assert np.abs(z.mean(axis=0)).max() < 0.35
    assert np.abs(z.std(axis=0) - 1).max() < 0.25
