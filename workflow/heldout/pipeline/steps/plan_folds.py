"""Tune the refits on the full fit, and deal those not yet finished into jobs."""

from dataclasses import replace

from heldout.core.files import digest
from heldout.core.sealed import keep_if_whole, write_sealed
from heldout.pipeline.resources import known_costs
from heldout.pipeline.rounds import plan_round
from heldout.pipeline.steps import Job
from heldout.refit.budget import units_to_refit
from heldout.refit.dispatch import PendingRun
from heldout.refit.jobs import folds_per_job, seconds_a_fold
from heldout.refit.tuning import refitter_for, tune
from heldout.refit.warm_start import WarmStart
from heldout.store.entries import FOLD_PROGRAM, Entry
from heldout.store.migration import adopt_refits

_REDONE = (
    "an earlier heldout derived a wrong fold program from this one, so its refits are sampled "
    "again and its elpd may change. `heldout clean` removes the old ones."
)


def run(job: Job) -> str:
    files, model, paths = job.model, job.model.fitted, job.model.paths
    plan, store, cv = model.plan, files.refit_folder, model.plan.request.cv
    job.receipt.costs = costs = known_costs(paths)
    if is_new := not keep_if_whole(store / FOLD_PROGRAM):
        write_sealed(store / FOLD_PROGRAM, plan.fold_program.encode())
    Entry(store).label_once(f"model '{plan.name}', {model.scheme.title}")
    released = digest(plan.keys.posteriors, model.scheme.order)
    adopted = adopt_refits(job.project.store, released, store, model.reading.original, plan.roles)
    if not files.is_refitted:
        return ""
    executable = files.executable(plan.fold_program)
    warm = files.keep(WarmStart, plan.keys.audit, lambda: tune(model, executable))
    refitter = refitter_for(model, warm, executable, store)
    # The folds that move a bound have data of their own, and `refine` runs them.
    units = [u for u in units_to_refit(cv, files.estimates) if u not in model.moved_units]
    requests = refitter.first_requests(units)
    seconds = seconds_a_fold(costs.seconds_per_iteration, len(model.scheme.folds))
    runs = [PendingRun(refitter.runner, order, seconds) for order in refitter.unfinished(requests)]
    size = folds_per_job(cv.folds_per_job, len(requests), seconds if job.arguments else None)
    job.receipt.costs = replace(costs, seconds_asked=seconds * len(requests))
    plan_round(job, 0, runs, size)
    print(f"{len(runs)} of {len(requests)} refits to run in {job.receipt.costs.jobs} jobs")
    return _REDONE if is_new and not adopted else ""
