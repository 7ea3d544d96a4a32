import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from heldout.criteria.bridge import bridge, log_weights_without, rungs


def log_liks(rng, y, weight, count):
    """log N(y | θ, 1) at draws of θ ~ N(0, 1) updated by that term to the power 1 − weight."""
    precision = 2 - weight
    return stats.norm.logpdf(y, rng.normal((1 - weight) * y / precision, precision**-0.5, count))


def truth(y):
    return stats.norm.logpdf(y, 0, np.sqrt(2))


def error_of(found):
    return np.sqrt(
        sum(len(i) * i.var() for i in (found.influence_with, found.influence_without) if len(i))
    )


@pytest.mark.parametrize("share", [1, 0.1])
@pytest.mark.parametrize("y", [0.5, 4.0])
def test_the_estimate_is_unbiased_and_its_error_is_as_stated(y, share):
    rng = np.random.default_rng(1)
    found = [bridge(log_liks(rng, y, 0, 2000), log_liks(rng, y, 1, 300), share) for _ in range(300)]
    errors = np.array([b.log_ratio for b in found]) - truth(y)
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(300)
    assert np.mean([error_of(b) for b in found]) == pytest.approx(errors.std(), rel=0.15)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(-6, 6), st.floats(-1e6, 1e6), st.integers(0, 1000))
def test_a_constant_moves_the_estimate_and_swapping_sides_negates_it(y, constant, seed):
    rng = np.random.default_rng(seed)
    near, far = log_liks(rng, y, 0, 200), log_liks(rng, y, 1, 100)
    found = bridge(near, far).log_ratio
    assert bridge(near + constant, far + constant).log_ratio == pytest.approx(
        found + constant, abs=1e-6
    )
    assert bridge(-far, -near).log_ratio == pytest.approx(-found, abs=1e-6)


@pytest.mark.parametrize("near_count", [0, 200])
def test_a_weight_counts_as_repeated_draws(near_count):
    rng = np.random.default_rng(2)
    near, far = log_liks(rng, 2, 0, near_count), log_liks(rng, 2, 1, 100)
    times = [np.resize([2, 0, 1, 1], len(values)) for values in (near, far)]
    repeated = bridge(np.repeat(near, times[0]), np.repeat(far, times[1])).log_ratio
    assert bridge(near, far, weights=times).log_ratio == pytest.approx(repeated, abs=1e-4)
    assert bridge(near, far).log_ratio != pytest.approx(repeated, abs=1e-3)


def test_draws_at_which_the_point_is_impossible_count_as_zero():
    # θ ~ U(0, 1), and the point has likelihood 1 if θ > 0.75 and 0 otherwise.
    without = np.where(np.linspace(0, 1, 1000) > 0.75, 0.0, -np.inf)
    assert bridge(np.zeros(500), without).log_ratio == pytest.approx(np.log(0.25))
    assert bridge(np.empty(0), without).log_ratio == pytest.approx(np.log(0.25))


def test_draws_that_never_meet_say_so():
    rng = np.random.default_rng(2)
    found = bridge(log_liks(rng, 40, 0, 500), log_liks(rng, 40, 1, 500))
    assert found.overlap < 1e-6 and found.shared_draws < 1e-3


def test_rungs_make_a_far_fold_reachable():
    rng, y, ladder = np.random.default_rng(3), 14.0, [0.0, 1.0]
    ladder[1:1] = rungs((0, 1), (log_liks(rng, y, 0, 1000), log_liks(rng, y, 1, 1000)))
    draws = [log_liks(rng, y, weight, 4000) for weight in ladder]
    links = [
        bridge(gap * a, gap * b)
        for gap, a, b in zip(np.diff(ladder), draws, draws[1:], strict=False)
    ]
    assert min(link.overlap for link in links) > 0.4
    assert sum(link.log_ratio for link in links) == pytest.approx(truth(y), abs=0.2)


def test_pooled_draws_are_weighted_back_to_the_fold():
    rng = np.random.default_rng(4)
    theta = np.concatenate([rng.normal(1, 0.5**0.5, 40_000), rng.normal(0, 1, 10_000)])
    weights = np.exp(log_weights_without(stats.norm.logpdf(2, theta), truth(2), 40_000, 10_000))
    assert np.average(theta, weights=weights) == pytest.approx(0, abs=0.03)
    assert np.average(theta**2, weights=weights) == pytest.approx(1, abs=0.05)
