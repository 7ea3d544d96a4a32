from dataclasses import replace

import numpy as np
import pytest

from heldout.design.schemes import FULL, Posterior
from heldout.refit import allocation
from heldout.refit.budget import Budget
from heldout.refit.cold import ColdChecks, check_cold, most_influential
from heldout.refit.refinement import Refinement
from heldout.refit.runs import Effort
from synthetic_draws import NormalMean

Y = [-0.9, -0.1, 0.8, 0.6, 1.7, 0.2, -1.3, 2.4]
FIRST = Posterior((0, 1))


def refine(model, wanted=0.1, fits=100, by_psis=(), **faults):
    units, supply = set(range(len(model.scheme.units))) - set(by_psis), model.supply(**faults)
    refinement = Refinement(supply, by_psis, bridged=True, partial=True)
    refinement.refit(units)
    checked = most_influential(supply, sorted(units), np.ones(len(model.y)))
    check_cold(supply, dict.fromkeys(checked, ""))
    return refinement, refinement.run(Budget(wanted, fits))


@pytest.mark.parametrize(
    "cv", [{}, {"scheme": "kfold", "k": 4}, {"scheme": "future", "min_train": 3}], ids=str
)
def test_it_draws_until_the_wanted_error_is_met(cv):
    model = NormalMean(Y, cv)
    _, found = refine(model, wanted=0.02)
    assert 0.01 < found.total_mcse <= 0.02
    assert abs(found.elpd.sum() - model.scores().sum()) < 3 * found.total_mcse


def test_a_gross_outlier_gets_posteriors_in_between():
    model = NormalMean([*Y, 40])
    refinement, found = refine(model)
    assert len(refinement.ladders[8]) > 4 and refinement.is_sound(8, found)
    assert found.elpd[8] == pytest.approx(model.scores()[8], abs=4 * found.mcse[8])
    assert found.total_mcse <= 0.1


def test_it_stops_at_its_budget():
    first, _ = refine(NormalMean(Y), wanted=1)
    capped, found = refine(NormalMean(Y), wanted=1e-4, fits=3)
    assert first.supply.spent < capped.supply.spent <= 3 and found.total_mcse > 1e-4


def test_a_budget_that_is_spent_still_leaves_a_score_with_an_honest_error():
    model = NormalMean([*Y, 40])
    refinement, found = refine(model, fits=0)
    assert refinement.is_sound(8, found) and found.total_mcse > 0.1
    assert found.elpd.sum() == pytest.approx(model.scores().sum(), abs=3 * found.total_mcse)
    assert refinement.supply.spent < refine(model)[0].supply.spent / 2


def test_a_unit_whose_tail_psis_cannot_reach_is_refitted():
    model = NormalMean([*Y, 9])
    refinement, found = refine(model, by_psis=range(9))
    assert 8 in refinement.refitted and 1 not in refinement.refitted
    assert found.elpd.sum() == pytest.approx(model.scores().sum(), abs=3 * found.total_mcse)


def test_the_same_draws_lead_to_the_same_runs():
    first, second = (refine(NormalMean(Y), 0.02)[0].supply.used for _ in range(2))
    assert first == second


def shifted(*efforts, by=5):
    def spoil(request, run):
        if request.posterior == FIRST and request.effort in efforts:
            run.values[0, :, -1] -= by
        return run

    return spoil


def test_a_bad_run_is_redone_with_more_effort_and_its_draws_are_not_used():
    model = NormalMean(Y)
    refinement, found = refine(model, spoil=shifted(Effort.NEAR, Effort.FAR))
    assert refinement.supply.latest[FIRST].effort == Effort.LONG
    assert found.elpd[0] == pytest.approx(model.scores()[0], abs=4 * found.mcse[0])


@pytest.mark.parametrize(
    "efforts",
    [list(Effort)[: Effort.COLD], list(Effort)[Effort.COLD :]],
    ids=["never mixes", "another mode from a cold start"],
)
def test_a_fold_that_stays_bad_has_no_score(efforts):
    refinement, found = refine(NormalMean(Y), spoil=shifted(*efforts))
    assert [refinement.is_sound(unit, found) for unit in range(8)] == [False] + [True] * 7


def test_a_fold_that_only_mixes_slowly_gets_more_draws():
    def sticky(request, run):
        if request.posterior == FIRST:
            run.values[:] = np.repeat(run.values[:, ::80], 80, axis=1)[:, : run.values.shape[1]]
        return run

    model = NormalMean(Y)
    refinement, found = refine(model, wanted=1, spoil=sticky)
    assert refinement.supply.latest[FIRST].effort == Effort.PATIENT
    assert refinement.is_sound(0, found)
    assert found.elpd[0] == pytest.approx(model.scores()[0], abs=4 * found.mcse[0])


def test_a_cold_check_that_cannot_start_is_not_counted_as_one():
    def unstarted(request, run):
        return replace(run, values=run.values[:0]) if request.effort >= Effort.COLD else run

    supply = NormalMean(Y).supply(spoil=unstarted)
    supply.add([supply.refitter.first_request(FIRST)])
    assert check_cold(supply, {FIRST: ""}) == ColdChecks(done=0, unstarted=1)
    assert not supply.failed


def test_no_draws_go_to_folds_when_the_error_lies_where_none_can_be_added(monkeypatch):
    monkeypatch.setattr(allocation, "MAX_EXTRA_FULL_VALUES", 0)
    supply = refine(NormalMean(Y), wanted=1)[0].supply
    assert not allocation.more_draws(supply, {FULL: 0.2, FIRST: 0.02}, 0.25, fits=100)
    assert allocation.more_draws(supply, {FULL: 0.2, FIRST: 0.2}, 0.25, fits=100)
