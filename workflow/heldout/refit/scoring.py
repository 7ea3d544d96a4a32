"""Refine a model's refits, and score and predict every unit from them."""

from dataclasses import dataclass, replace
from math import isfinite, nan, sqrt
from typing import Literal

from heldout.criteria.logspace import logmeanexp
from heldout.design.schemes import FULL, Posterior
from heldout.fit.estimates import FitEstimates
from heldout.fit.fitted import FittedModel
from heldout.refit.budget import budget_for
from heldout.refit.estimate import CvEstimate
from heldout.refit.health import Health
from heldout.refit.moved_bounds import MOVED_SHARE, FoldScores, MovedUnit, score_moved_folds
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
    predictions = predict(model, Samples(model.likelihood), {}, {})
    return RefitScores([UnitScore()] * len(model.scheme.units), nan, None, predictions, [])


def score_by_refits(
    model: FittedModel, estimates: FitEstimates, refitter: Refitter, threads: int
) -> RefitScores:
    cv, scheme, findings = model.plan.request.cv, model.scheme, model.findings
    samples = Samples(model.likelihood)
    wanted = set(estimates.to_refit(cv.refit))
    refitted, by_psis = wanted - model.moved_units, set(range(len(scheme.units))) - wanted
    refinement = Refinement(
        refitter, samples, refitted, findings.bridged, findings.partial, threads, by_psis
    )
    first = sum(refitter.size(request).iterations for request in refitter.first_requests(wanted))
    budget = budget_for(cv.mcse, float(estimates.p_waic.sum()), first, refitter.sampler)
    moved = score_moved_folds(model, refitter, budget, threads)
    variance = sum(fold.variance for fold in moved)
    left = sqrt(max(budget.wanted_mcse**2 - variance, (1 - MOVED_SHARE) * budget.wanted_mcse**2))
    estimate = refinement.run(
        estimates.p_waic, replace(budget, wanted_mcse=left) if moved else budget
    )
    links = {p: found for p, found in estimate.links.items() if not refinement.is_broken(p)}
    units = {u: _moved_score(unit) for fold in moved for u, unit in fold.units.items()}
    mcse = sqrt(sum(estimate.variance.values()) + variance)
    # Forecasts share paths, and a path's replicates come from the latest fold that holds it out.
    replicates = {p: drawn for fold in moved for p, drawn in fold.replicates.items()}
    runs = {*map(refitter.path, [PILOT, *refinement.used])}.union(*(fold.runs for fold in moved))
    return RefitScores(
        units=[
            units.get(u) or _score_unit(u, refinement, estimate) for u in range(len(scheme.units))
        ],
        mcse=mcse,
        summary=_summarise(refinement, estimate, moved, mcse, budget.wanted_mcse),
        predictions=predict(model, samples, links, replicates),
        runs=sorted(runs),
    )


def _diagnosed(score: UnitScore, health: list[Health], draws: int) -> UnitScore:
    return replace(
        score,
        rhat=max((h.rhat for h in health), default=nan),
        ess=min((h.ess for h in health), default=nan),
        divergences=sum(h.divergences for h in health),
        draws=draws,
    )


def _moved_score(unit: MovedUnit) -> UnitScore:
    # Where no draw of the fold makes the unit possible, the plain estimate does not exist.
    plain = unit.elpd_plain if isfinite(unit.elpd_plain) else nan
    score = UnitScore("refit", "ok" if unit.sound else "failed", unit.elpd, unit.mcse, plain)
    return _diagnosed(score, unit.health, unit.draws)


def _score_unit(u: int, refinement: Refinement, estimate: CvEstimate) -> UnitScore:
    if u in refinement.by_psis:
        return UnitScore(elpd_exact=estimate.elpd[u], mcse_exact=estimate.mcse[u])
    unit, health = refinement.scheme.units[u], refinement.health_of(u)
    sound = refinement.is_sound(u, estimate)
    own = refinement.samples.log_lik(Posterior(unit.out), unit.scored)
    score = UnitScore(
        method="refit",
        status="ok" if sound else "failed",
        elpd_exact=estimate.elpd[u] if sound else nan,
        mcse_exact=estimate.mcse[u] if sound else nan,
        elpd_plain=float(logmeanexp(own)) if sound else nan,
    )
    return _diagnosed(score, health, refinement.draws_of(u))


def _summarise(
    refinement: Refinement,
    estimate: CvEstimate,
    moved: list[FoldScores],
    mcse: float,
    wanted: float,
) -> RefitSummary:
    samples = refinement.samples
    return RefitSummary(
        runs=len(refinement.used) + sum(len(fold.runs) for fold in moved),
        intermediate=sum(len(ladder) - 2 for ladder in refinement.ladders.values()),
        draws=sum(samples.count(posterior) for posterior in samples.runs.keys() - {FULL})
        + sum(fold.draws for fold in moved),
        extra_full_draws=sum(run.count for run in samples.runs[FULL]),
        cold_checks=refinement.cold_checks + sum(fold.cold_checks for fold in moved),
        unbridged=sum(
            all(estimate.links[p][0].one_sided for p in samples.scheme.units[u].paths)
            for u in refinement.refitted
        )
        + sum(unit.sound and not unit.bridged for fold in moved for unit in fold.units.values()),
        controlled=samples.controlled,
        unsmoothed=estimate.unsmoothed,
        wanted_mcse=wanted,
        met=mcse <= wanted,
    )
