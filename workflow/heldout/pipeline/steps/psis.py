"""All that the full fit tells, once it has been run on for as long as that helps."""

from dataclasses import replace

from heldout.core import progress
from heldout.design.lengths import GROWTH
from heldout.fit.estimates import FitEstimates, estimate_from_fit
from heldout.fit.extension import extend, is_worth_extending
from heldout.pipeline.steps import Job
from heldout.refit.scoring import RefitScores, score_without_refits
from heldout.store.entries import Entry, fit_files, has_fit
from heldout.store.fits import load_fit, save_fit


def run(job: Job) -> None:
    model, plan = job.model, job.model.plan

    def make() -> FitEstimates:
        estimates, length = estimate_from_fit(model.fitted_at(1)), 1
        while is_worth_extending(plan, estimates.rhat, length):
            _store_longer(job, length := length * GROWTH)
            estimates = estimate_from_fit(model.fitted_at(length))
        return replace(estimates, summary=replace(estimates.summary, length=length))

    _store_longer(job, model.keep(FitEstimates, plan.keys.audit, make).summary.length)
    if not model.is_refitted:
        model.keep(RefitScores, plan.keys.refinement, lambda: score_without_refits(model.fitted))


def _store_longer(job: Job, length: int) -> None:
    if length == 1:
        return
    model, plan = job.model, job.model.plan
    before, folder = (job.project.store.fit(plan.keys.fit, n) for n in (length // GROWTH, length))
    if not has_fit(folder):
        _store_longer(job, length // GROWTH)
        progress.begin(f"full fit, run on to {length} times its length")
        executable = model.executable(plan.user_program)
        save_fit(folder, extend(plan, model.data, executable, load_fit(before), length // GROWTH))
        Entry(folder).label_once(f"model '{plan.name}', run on to {length} times its length")
        progress.begin("PSIS")
    job.receipt.sealed += map(str, fit_files(folder))
    model.complete_draws(length)
