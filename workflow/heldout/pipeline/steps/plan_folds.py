"""Tune the refits on the full fit, and deal those not yet finished into jobs."""

import math
import shutil
from dataclasses import replace

import numpy as np

from heldout.cmdstan.evaluator import fold_data, json_members
from heldout.core.files import write_json, write_text
from heldout.criteria.controls import MAX_CONTROL_PARAMETERS
from heldout.design.schemes import FULL
from heldout.language.roles import ordering_data
from heldout.language.smoothness import is_smooth
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted
from heldout.refit.jobs import folds_per_job, seconds_a_fold
from heldout.refit.refinement import first_posteriors
from heldout.refit.runner import Scratch
from heldout.refit.runs import Effort, Request, Size
from heldout.refit.warm_start import WarmStart

_PILOT = Request(FULL, Effort.FAR, -1), Size(chains=2, warmup=120, draws=1)


def run(job: Job) -> None:
    paths, model = job.paths, Fitted(job.paths)
    refitter = model.refitter(_warm_start(model))
    pilot = refitter.obtain(*_PILOT)
    step_size = float(np.exp(np.log(pilot.column("stepsize__")).mean())) if pilot.count else 0.1
    refitter = replace(refitter, warm=replace(refitter.warm, step_size=step_size))
    refitter.warm.save()

    requests = [
        refitter.first_request(posterior)
        for posterior in first_posteriors(model.scheme, model.refitted)
    ]
    tasks = [refitter.task(request) for request in requests if not refitter.is_finished(request)]
    seconds = seconds_a_fold(model.draws.seconds_per_iteration, len(model.scheme.folds))
    on_cluster = job.argument == "1"
    size = folds_per_job(
        model.plan.cv["folds_per_job"], len(requests), seconds if on_cluster else None
    )
    for stale in (paths.jobs, paths.job_done(0).parent):
        shutil.rmtree(stale, ignore_errors=True)
    jobs = math.ceil(len(tasks) / size)
    for number in range(jobs):
        lines = refitter.setup.lines + tasks[number * size : (number + 1) * size]
        write_text(paths.jobs / str(number + 1), "".join(f"{line}\n" for line in lines))
    print(
        f"{len(tasks)} of {len(requests)} refits to run in {jobs} jobs; step size {step_size:.3g}"
    )
    facts = {
        "jobs": jobs,
        "seconds_a_job": seconds * min(size, len(tasks)),
        "seconds": seconds * len(requests),
    }
    write_json(
        paths.folds,
        facts
        | {"key": model.plan.keys["folds"], "stored": {refitter.setup.store: [str(_PILOT[0])]}},
    )


def _warm_start(model: Fitted) -> WarmStart:
    folder, scheme = model.paths.warm_start, model.scheme
    values = model.replicate_order[0].tolist() if model.replicate_order else []
    data = fold_data(model.data, model.roles) | ordering_data(
        model.roles.prefix, scheme.order.tolist(), values
    )
    write_text(folder / "data.part", "{" + json_members(data) + ",")
    size = sum(len(model.draws[name]) for name in model.reading.parameters)
    # A wall in the density shows as divergences, and a jump in the program's text.
    smooth = is_smooth(model.reading.original) and not model.draws["divergent__"].any()
    controls = smooth and size <= MAX_CONTROL_PARAMETERS
    count = model.draws.count if controls else 2000 if 10 < size <= 150 else 500
    with Scratch() as scratch:
        gradients = model.gradients(model.evaluator(scratch), count)
    controls = controls and len(gradients) == count
    return WarmStart.prepare(
        folder,
        model.draws,
        model.reading.parameters,
        model.roles.log_lik,
        scheme,
        gradients,
        controls,
    )
