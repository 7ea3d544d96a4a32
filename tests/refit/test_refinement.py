import numpy as np
import pytest

from heldout.design.schemes import Posterior
from heldout.refit.budget import Budget
from heldout.refit.refinement import Refinement
from heldout.refit.runs import Effort
from synthetic_draws import NormalMean

Y = [-0.9, -0.1, 0.8, 0.6, 1.7, 0.2, -1.3, 2.4]
FIRST = Posterior((0, 1))


def refine(model, wanted=0.1, iterations=1e6, **faults):
    units = range(len(model.scheme.units))
    refitter = model.refitter(**faults)
    by_psis = set(range(len(refitter.scheme.units))) - set(units)
    refinement = Refinement(refitter, model.samples(), units, True, True, 1, by_psis)
    return refinement, refinement.run(np.ones(len(units)), Budget(wanted, iterations))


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
    capped, found = refine(NormalMean(Y), wanted=1e-4, iterations=20_000)
    assert 0 < capped.spent - first.spent <= 20_000 and found.total_mcse > 1e-4


def test_the_same_draws_lead_to_the_same_runs():
    assert refine(NormalMean(Y), 0.02)[0].used == refine(NormalMean(Y), 0.02)[0].used


def shifted(*efforts):
    def spoil(request, run):
        if request.posterior == FIRST and request.effort in efforts:
            run.values[0, :, -1] -= 5
        return run

    return spoil


def test_a_bad_run_is_redone_with_more_effort_and_its_draws_are_not_used():
    model = NormalMean(Y)
    refinement, found = refine(model, spoil=shifted(Effort.NEAR, Effort.FAR))
    assert refinement.latest[FIRST].effort == Effort.ADAPTED
    assert found.elpd[0] == pytest.approx(model.scores()[0], abs=4 * found.mcse[0])


@pytest.mark.parametrize(
    "efforts",
    [(Effort.NEAR, Effort.FAR, Effort.ADAPTED), (Effort.COLD, Effort.COLD_ADAPTED)],
    ids=["never mixes", "another mode from a cold start"],
)
def test_a_fold_that_stays_bad_has_no_score(efforts):
    refinement, found = refine(NormalMean(Y), spoil=shifted(*efforts))
    assert [refinement.is_sound(unit, found) for unit in range(8)] == [False] + [True] * 7
