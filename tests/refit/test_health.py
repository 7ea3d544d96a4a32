from dataclasses import replace

import numpy as np
import pytest

from heldout.design.schemes import Posterior
from heldout.refit.health import Verdict, agree, diagnose
from heldout.refit.runs import Effort, Request, Run
from synthetic_draws import NormalMean

LP, DIVERGENT, LOG_LIK = 0, 3, 4
WARM = NormalMean([0, 1, 2]).warm


def sound_run(seed=0, draws=60):
    values = np.random.default_rng(seed).normal(size=(2, draws, 5))
    values[..., DIVERGENT] = 0
    return Run((0, 1), values)


def passes(run, in_balance=True, **pilot):
    request, warm = Request(Posterior((0, 1)), Effort.NEAR), replace(WARM, **pilot)
    return diagnose({request: run}, warm, [request] * in_balance)[request].verdict == Verdict.PASSED


def test_sound_short_runs_are_seldom_flagged():
    assert sum(passes(sound_run(seed)) for seed in range(200)) >= 198


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ((0, slice(None), LOG_LIK), lambda v: v + 2),
        ((0, slice(None), LP), lambda v: v + 5),
        ((slice(None), slice(None), LOG_LIK), lambda v: v.cumsum(axis=1)),
        ((slice(None), slice(None), LP), lambda v: 0 * v),
        ((0, 5, DIVERGENT), lambda v: 1),
        ((0, 5, LOG_LIK), lambda v: np.nan),
        ((0, 5, LOG_LIK), lambda v: -1e12),
    ],
    ids=["log_lik apart", "lp apart", "drifting", "stuck", "divergent", "NaN", "huge"],
)
def test_a_bad_run_is_flagged(place, change):
    run = sound_run()
    run.values[place] = change(run.values[place])
    assert not passes(run)


def test_an_impossible_point_at_some_draws_is_no_fault():
    run = sound_run()
    run.values[:, ::7, LOG_LIK] = -np.inf
    assert passes(run)


def test_a_slow_model_excuses_only_a_run_that_started_in_balance():
    run = sound_run()
    run.values[0, :, LP] += 5
    assert passes(run, efficiency=0.02)
    assert not passes(run, in_balance=False, efficiency=0.02)


def test_a_run_without_draws_fails():
    assert not passes(sound_run(draws=0))


@pytest.mark.parametrize(
    ("lp", "log_lik", "agrees"), [(0, 0, True), (0, -6, False), (8, 0, False), (-50, -6, True)]
)
def test_a_cold_chain_must_agree_unless_its_mode_is_negligible(lp, log_lik, agrees):
    cold = sound_run(1, draws=100)
    cold.values[0, :, LP] += lp
    cold.values[0, :, LOG_LIK] += log_lik
    assert agree(sound_run(), cold, efficiency=1) == agrees


def test_a_cold_chain_that_dividing_by_zero_has_trapped_shows_nothing():
    cold = sound_run(1, draws=100)
    cold.values[0, :, LP], cold.values[0, :, LOG_LIK] = np.inf, -np.inf
    assert agree(sound_run(), cold, efficiency=1)
    cold.values[0, :, LP] = np.arange(100)  # it moves, as in an improper posterior
    assert not agree(sound_run(), cold, efficiency=1)


def test_cold_chains_that_all_stay_far_away_show_nothing():
    cold = sound_run(1, draws=100)
    cold.values[..., LP] -= 50
    assert agree(sound_run(), cold, efficiency=1) is None


@pytest.mark.parametrize(("divergent", "verdict"), [(0, Verdict.BROKEN), (1, Verdict.SLOW)])
def test_chains_that_sit_apart_get_smaller_steps_only_if_they_diverge(divergent, verdict):
    run, request = sound_run(), Request(Posterior((0, 1)), Effort.ADAPTED)
    run.values[0, :, LP] += 50
    run.values[0, :5, DIVERGENT] = divergent
    assert diagnose({request: run}, WARM, [])[request].verdict == verdict
