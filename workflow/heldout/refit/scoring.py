"""Refine a model's refits, and score and predict every unit from them."""

from dataclasses import dataclass, replace
from math import isfinite, nan, sqrt
from typing import Literal

from heldout.criteria.logspace import logmeanexp
from heldout.design.lengths import further_fits
from heldout.design.schemes import FULL, Posterior
from heldout.fit.estimates import FitEstimates
from heldout.fit.fitted import FittedModel
from heldout.refit.budget import Budget, budget_for, prices_for, units_to_refit
from heldout.refit.cold import ColdChecks, check_cold, most_influential, suspects
from heldout.refit.estimate import CvEstimate
from heldout.refit.health import Health
from heldout.refit.influence import Influence, influence_of_units
from heldout.refit.moved_bounds import MOVED_SHARE, FoldScores, MovedUnit, score_moved_folds
from heldout.refit.pooling import Pool
from heldout.refit.predictions import ValuePredictions, predict
from heldout.refit.refinement import Refinement
from heldout.refit.runs import Refitter
from heldout.refit.samples import Samples
from heldout.refit.summary import RefitSummary
from heldout.refit.supply import Supply
from heldout.refit.tuning import slopes_of_fit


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
    influence: Influence | None = None


def score_without_refits(model: FittedModel) -> RefitScores:
    predictions = predict(model, Samples(model.likelihood), {}, {})
    return RefitScores([UnitScore()] * len(model.scheme.units), nan, None, predictions, [])


def score_by_refits(
    model: FittedModel, estimates: FitEstimates, refitter: Refitter, threads: int
) -> RefitScores:
    cv, scheme, findings = model.plan.request.cv, model.scheme, model.findings
    supply = Supply(refitter, Samples(model.likelihood), prices_for(model), threads)
    own = refitter.warm.own_effects
    wanted = {*units_to_refit(cv, estimates), *(own.beyond_psis if own else ())}
    refinement = Refinement(
        supply,
        by_psis=set(range(len(scheme.units))) - wanted,
        bridged=findings.bridged,
        partial=findings.partial,
        pool=Pool(model, refitter, own) if own else None,
        slopes=lambda: slopes_of_fit(model, refitter),
    )
    first = sum(map(supply.cost, refitter.first_requests(wanted)))
    budget = budget_for(cv, float(estimates.p_waic.sum()), first)
    supply.spent += further_fits(refitter.sampler, estimates.summary.length)
    moved = score_moved_folds(model, supply, replace(budget, fits=budget.fits - first))
    supply.spent += sum(fold.fits for fold in moved)
    refinement.refit(wanted - model.moved_units)
    cold = _check_cold(model, refinement, estimates)
    variance = sum(fold.variance for fold in moved)
    left = sqrt(max(budget.wanted_mcse**2 - variance, (1 - MOVED_SHARE) * budget.wanted_mcse**2))
    estimate = refinement.run(replace(budget, wanted_mcse=left) if moved else budget)
    links = {p: found for p, found in estimate.links.items() if not refinement.is_broken(p)}
    units = {u: _moved_score(unit) for fold in moved for u, unit in fold.units.items()}
    mcse = sqrt(estimate.total_mcse**2 + variance)
    # Forecasts share paths, and a path's replicates come from the latest fold that holds it out.
    replicates = {p: drawn for fold in moved for p, drawn in fold.replicates.items()}
    runs = set(map(refitter.path, supply.used)).union(*(fold.runs for fold in moved))
    return RefitScores(
        units=[
            units.get(u) or score_unit(u, refinement, estimate) for u in range(len(scheme.units))
        ],
        mcse=mcse,
        summary=_summarise(refinement, estimate, moved, cold, mcse, budget),
        predictions=predict(model, supply.samples, links, replicates),
        runs=sorted(runs),
        influence=influence_of_units(model, supply.samples, estimate.pooled),
    )


def _check_cold(model: FittedModel, refinement: Refinement, estimates: FitEstimates) -> ColdChecks:
    """The suspect folds, which are refitted if they were not, and the most influential."""
    supply, units = refinement.supply, model.scheme.units
    starts = {}
    if model.findings.bridged and not model.findings.weighted:
        starts = suspects(supply, model.parameter_columns, model.draws["lp__"].ravel())
    others = set(range(len(units))) - model.moved_units
    chosen = {u for u in others if Posterior(units[u].out) in starts}
    refinement.refit(chosen)
    starts = {fold: start for fold, start in starts.items() if supply.samples.runs[fold]}
    influential = most_influential(supply, sorted(refinement.refitted), estimates.p_waic)
    return check_cold(supply, dict.fromkeys(influential, "") | starts)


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


def score_unit(u: int, refinement: Refinement, estimate: CvEstimate) -> UnitScore:
    if u in refinement.by_psis.units:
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
    cold: ColdChecks,
    mcse: float,
    budget: Budget,
) -> RefitSummary:
    samples, supply = refinement.samples, refinement.supply
    checks = [cold, *(fold.cold for fold in moved)]
    return RefitSummary(
        runs=len(supply.used) + sum(len(fold.runs) for fold in moved),
        intermediate=sum(len(ladder) - 2 for ladder in refinement.ladders.values()),
        draws=sum(samples.count(posterior) for posterior in samples.runs.keys() - {FULL})
        + sum(fold.draws for fold in moved),
        extra_full_draws=sum(run.count for run in samples.runs[FULL]),
        cold_checks=sum(each.done for each in checks),
        cold_unstarted=sum(each.unstarted for each in checks),
        integrated=len(estimate.pooled.units) if estimate.pooled else 0,
        unbridged=sum(
            all(estimate.links[p][0].one_sided for p in samples.scheme.units[u].paths)
            for u in refinement.refitted
        )
        + sum(unit.sound and not unit.bridged for fold in moved for unit in fold.units.values()),
        controlled=samples.controlled,
        bias=float(estimate.bias.sum()),
        fits=1 + supply.spent,
        budget=1 + budget.fits,
        wanted_mcse=budget.wanted_mcse,
        met=mcse <= budget.wanted_mcse,
    )
