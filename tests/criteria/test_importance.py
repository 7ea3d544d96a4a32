"""PSIS on log ratios a·z + b·z²/2 of a standard normal z, whose mean ratio has a closed form."""

import numpy as np
import pytest

from heldout.criteria.importance import importance_scores, tolerable_bias
from heldout.criteria.psis import pointwise_psis, psis_log_weights


def repeated(a, b, repeats=300):
    z = np.random.default_rng(0).normal(size=(repeats, 1, 4000))
    raw = a * z + b * z**2 / 2
    smoothed, k = psis_log_weights(raw, 1.0)
    scores = importance_scores(-raw[:, 0], raw[:, 0], smoothed[:, 0], k)
    return scores, scores.elpd - (np.log(1 - b) - a**2 / (1 - b)) / 2, k, raw


@pytest.mark.parametrize(("a", "b"), [(0.3, 0.05), (1, 0.1), (0.3, 0.5), (1.5, 0.1)])
def test_the_stated_error_and_bias_are_near_the_real_ones(a, b):
    scores, errors, *_ = repeated(a, b)
    stated = np.sqrt((scores.influence**2).sum(axis=1))
    assert stated.mean() == pytest.approx(errors.std(), rel=0.2)
    assert scores.bias.mean() == pytest.approx(errors.mean(), abs=0.3 * errors.std())


@pytest.mark.parametrize("b", [0.85, 0.9, 0.97])
def test_a_tail_whose_k_passes_by_chance_is_still_doubted(b):
    _, errors, k, raw = repeated(0, b)
    passed = k < 0.7
    assert passed.sum() > 10 and errors[passed].mean() > 0.15
    missed = pointwise_psis(-raw, r_eff=1.0).missed_weight
    assert np.mean(missed <= tolerable_bias(0.25)) < 0.04


def test_a_light_tail_is_not():
    assert not pointwise_psis(-repeated(0.3, 0.05)[3], r_eff=1.0).missed_weight.any()
