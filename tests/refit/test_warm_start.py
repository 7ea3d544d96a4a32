import json

import numpy as np
import pytest

from heldout.design.schemes import Posterior
from heldout.fit.metric import inverse_metric, refit_metric
from synthetic_draws import NormalMean

MODEL = NormalMean([*np.linspace(-1, 1, 19), 9])
ORDINARY, OUTLIER = Posterior((9, 10)), Posterior((19, 20))


def test_only_a_fold_that_moves_the_posterior_is_far():
    assert MODEL.warm.is_near(ORDINARY) and not MODEL.warm.is_near(OUTLIER)
    assert MODEL.warm.is_near(Posterior((19, 20), (19, 20), 0.2))


def test_chains_start_apart_and_where_the_fold_has_its_mass():
    chosen = [MODEL.warm.choose_starts(OUTLIER, 2, seed) for seed in range(200)]
    assert all(first != second for first, second in chosen)
    starts = [json.loads(MODEL.warm.starts[i])["mu"] for i in np.ravel(chosen)]
    # The full posterior's mean is 0.45 and the fold's is 0; both have an sd near 0.22.
    assert abs(np.mean(starts)) < 0.15


@pytest.mark.parametrize(("count", "dense"), [(20_000, True), (10, False)])
def test_the_metric_is_the_posteriors_covariance_if_there_are_draws_enough(count, dense):
    covariance = np.array([[4, 0.9], [0.9, 0.25]])
    draws = np.random.default_rng(0).multivariate_normal([0, 0], covariance, count)
    metric = inverse_metric(-draws @ np.linalg.inv(covariance))
    assert metric.shape == ((2, 2) if dense else (2,))
    assert not dense or metric == pytest.approx(covariance, rel=0.04)


def test_the_refits_metric_lies_midway_between_the_gradients_and_the_draws():
    rng = np.random.default_rng(0)
    positions, gradients = rng.normal(0, [4, 1], (20_000, 2)), rng.normal(0, [1, 1], (20_000, 2))
    metric = refit_metric(gradients, positions, np.arange(2))
    assert metric == pytest.approx(np.diag([4, 1]), abs=0.1)
