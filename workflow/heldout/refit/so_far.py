"""Scores from the first refits that a run has finished so far. Nothing is sampled."""

from dataclasses import replace

from heldout.core.sealed import is_whole
from heldout.criteria.bridge import MIN_OVERLAP
from heldout.fit.estimates import FitEstimates
from heldout.fit.fitted import FittedModel
from heldout.refit.budget import prices_for, units_to_refit
from heldout.refit.health import Verdict, diagnose
from heldout.refit.pooling import Pool
from heldout.refit.refinement import Refinement
from heldout.refit.runs import Refitter
from heldout.refit.samples import Samples
from heldout.refit.scoring import RefitScores, score_unit, score_without_refits
from heldout.refit.supply import Supply


def score_so_far(model: FittedModel, estimates: FitEstimates, refitter: Refitter) -> RefitScores:
    """A unit gets no score here if refinement would redo its runs, or add posteriors to them."""
    scores, own = score_without_refits(model), refitter.warm.own_effects
    wanted = set(units_to_refit(model.plan.request.cv, estimates)) - model.moved_units
    if not (finished := _with_sound_runs(refitter, wanted)):
        return scores
    supply = Supply(refitter, Samples(model.likelihood), prices_for(model), threads=1)
    pool = Pool(model, refitter, own) if own else None
    refinement = Refinement(supply, (), model.findings.bridged, model.findings.partial, pool)
    refinement.refit(finished)
    estimate, units = refinement.estimate(), list(scores.units)
    for u in finished:
        links = [link for path in model.scheme.units[u].paths for link in estimate.links[path]]
        if refinement.is_sound(u, estimate) and all(k.overlap >= MIN_OVERLAP for k in links):
            units[u] = score_unit(u, refinement, estimate)
    return replace(scores, units=units)


def _with_sound_runs(refitter: Refitter, units: set[int]) -> list[int]:
    stored = [r for r in refitter.first_requests(units) if is_whole(refitter.path(r))]
    runs = {request: refitter.load(request) for request in stored}
    in_balance = {request for request in runs if refitter.is_near(request.posterior)}
    passed = {
        request
        for request, health in diagnose(runs, refitter.warm, in_balance).items()
        if health.verdict == Verdict.PASSED and not runs[request].has_nan
    }
    return [u for u in sorted(units) if passed.issuperset(refitter.first_requests([u]))]
