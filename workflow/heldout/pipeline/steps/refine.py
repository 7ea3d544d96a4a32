"""Check and refine the refits, then score every unit; or plan the jobs that must run first."""

from dataclasses import replace

from heldout.core.sealed import keep_if_whole
from heldout.pipeline.paths import round_of_step
from heldout.pipeline.resources import known_costs
from heldout.pipeline.rounds import plan_round
from heldout.pipeline.steps import Job
from heldout.refit.dispatch import Deferred, Dispatcher
from heldout.refit.jobs import folds_per_job
from heldout.refit.scoring import RefitScores, score_by_refits
from heldout.refit.tuning import refitter_for
from heldout.refit.warm_start import WarmStart
from heldout.store.entries import FOLD_PROGRAM

_SECONDS_A_JOB = 1  # at least, or starting the jobs would cost as much as their runs


def run(job: Job) -> None:
    model, plan, (step, start_seconds, *queued) = job.model, job.model.plan, job.arguments
    if not model.is_refitted:
        return
    costs = known_costs(model.paths)
    dispatcher = Dispatcher(costs.seconds_per_iteration, float(start_seconds))

    def make() -> RefitScores:
        warm = model.load(WarmStart, plan.keys.audit)
        executable = model.executable(plan.fold_program)
        refitter = refitter_for(model.fitted, warm, executable, model.refit_folder)
        refitter = replace(refitter, dispatcher=dispatcher)
        return score_by_refits(model.fitted, model.estimates, refitter, job.threads)

    def is_whole(found: RefitScores) -> bool:
        return all(map(keep_if_whole, found.runs))

    try:
        scores = model.keep(RefitScores, plan.keys.refinement, make, is_whole)
    except Deferred:
        runs = sorted(dispatcher.waiting, key=lambda run: (-run.seconds, run.order.name))
        seconds = sum(run.seconds for run in runs) / len(runs)
        size = folds_per_job(plan.request.cv.folds_per_job, len(runs), seconds if queued else None)
        if isinstance(plan.request.cv.folds_per_job, str):
            size = max(size, round(_SECONDS_A_JOB / seconds))
        job.receipt.costs = replace(costs, seconds_asked=dispatcher.seconds_asked)
        plan_round(job, round_of_step(step), runs, size)
        print(f"{len(runs)} more refits to run in {job.receipt.costs.jobs} jobs")
    else:
        print(scores.summary)
        job.receipt.costs = replace(costs, seconds_asked=dispatcher.seconds_asked)
        job.receipt.sealed += [*scores.runs, str(model.refit_folder / FOLD_PROGRAM)]
