"""Refine a model's refits, and score and predict every unit from them."""

from dataclasses import dataclass
from math import nan
from typing import Literal

from heldout.criteria.logspace import logmeanexp
from heldout.design.schemes import FULL, Posterior
from heldout.fit.estimates import FitEstimates
from heldout.fit.fitted import FittedModel
from heldout.refit.budget import budget_for
from heldout.refit.estimate import CvEstimate
from heldout.refit.predictions import ValuePredictions, predict
from heldout.refit.refinement import Refinement
from heldout.refit.runs import Refitter
from heldout.refit.samples import Samples
from heldout.refit.summary import RefitSummary
from heldout.refit.tuning import PILOT


@dataclass(frozen=True)
class UnitScore:
    """On the scale that the program sees. The diagnostics are the worst over the unit's refits."""

    method: Literal["psis", "refit"] = "psis"
    status: Literal["ok", "failed"] = "ok"
    elpd_exact: float = nan
    mcse_exact: float = nan
    elpd_plain: float = nan
    rhat: float = nan
    ess: float = nan
    divergences: int | None = None
    draws: int | None = None


@dataclass(frozen=True)
class RefitScores:
    units: list[UnitScore]
    mcse: float  # of the total
    summary: RefitSummary | None  # None under `refit: none`
    predictions: ValuePredictions | None
    runs: list[str]  # the stored runs that all this rests on


def score_without_refits(model: FittedModel) -> RefitScores:
    predictions = predict(model, Samples(model.likelihood), {})
    return RefitScores([UnitScore()] * len(model.scheme.units), nan, None, predictions, [])


def score_by_refits(
    model: FittedModel, estimates: FitEstimates, refitter: Refitter, threads: int
) -> RefitScores:
    cv, scheme, findings = model.plan.request.cv, model.scheme, model.findings
    samples = Samples(model.likelihood)
    refitted = estimates.to_refit(cv.refit)
    refinement = Refinement(
        refitter, samples, refitted, findings.bridged, findings.partial, threads
    )
    first = sum(refitter.size(request).iterations for request in refitter.first_requests(refitted))
    budget = budget_for(cv.mcse, float(estimates.p_waic.sum()), first, refitter.sampler)
    estimate = refinement.run(estimates.p_waic, budget)
    links = {p: found for p, found in estimate.links.items() if not refinement.is_broken(p)}
    return RefitScores(
        units=[_score_unit(u, refinement, estimate) for u in range(len(scheme.units))],
        mcse=estimate.total_mcse,
        summary=_summarise(refinement, estimate, budget.wanted_mcse),
        predictions=predict(model, samples, links),
        runs=sorted(set(map(refitter.path, [PILOT, *refinement.used]))),
    )


def _score_unit(u: int, refinement: Refinement, estimate: CvEstimate) -> UnitScore:
    if u in refinement.by_psis:
        return UnitScore(elpd_exact=estimate.elpd[u], mcse_exact=estimate.mcse[u])
    unit, health = refinement.scheme.units[u], refinement.health_of(u)
    sound = refinement.is_sound(u, estimate)
    own = refinement.samples.log_lik(Posterior(unit.out), unit.scored)
    return UnitScore(
        method="refit",
        status="ok" if sound else "failed",
        elpd_exact=estimate.elpd[u] if sound else nan,
        mcse_exact=estimate.mcse[u] if sound else nan,
        elpd_plain=float(logmeanexp(own)) if sound else nan,
        rhat=max((h.rhat for h in health), default=nan),
        ess=min((h.ess for h in health), default=nan),
        divergences=sum(h.divergences for h in health),
        draws=refinement.draws_of(u),
    )


def _summarise(refinement: Refinement, estimate: CvEstimate, wanted: float) -> RefitSummary:
    samples = refinement.samples
    return RefitSummary(
        runs=len(refinement.used),
        intermediate=sum(len(ladder) - 2 for ladder in refinement.ladders.values()),
        draws=sum(samples.count(posterior) for posterior in samples.runs.keys() - {FULL}),
        extra_full_draws=sum(run.count for run in samples.runs[FULL]),
        cold_checks=refinement.cold_checks,
        unbridged=sum(
            all(estimate.links[p][0].one_sided for p in samples.scheme.units[u].paths)
            for u in refinement.refitted
        ),
        controlled=samples.controlled,
        unsmoothed=estimate.unsmoothed,
        wanted_mcse=wanted,
        met=estimate.total_mcse <= wanted,
    )
