import shlex
import sys
from functools import cache
from pathlib import Path

from heldout.pipeline import adapter
from heldout.pipeline import resources as needs
from heldout.pipeline.paths import (
    COMPARISON_FILES,
    MODEL_STEPS,
    PROJECT_STEPS,
    SCORE_FILES,
    SUMMARY_FILES,
    job_name,
    round_of_job,
    round_of_step,
    round_step,
)
from heldout.pipeline.rounds import last_step
from heldout.refit.runner import LAUNCH

PROJECT = adapter.open_project(workflow, config)
PATHS = PROJECT.paths
MODEL = PATHS.model("{model}")
paths_of = cache(PATHS.model)  # thousands of jobs ask for the same paths
FINISHED = {
    folder for folder, request in PROJECT.requests.items() if last_step(paths_of(folder), request)
}
REFITTED = [folder for folder, request in PROJECT.requests.items() if request.cv.refits]
EACH_REFINEMENT = [lambda wildcards, folder=folder: refinement_of(folder) for folder in REFITTED]
# Commands name these, for as text or parameters a new path to Python would rerun every job.
adapter.define_for_commands(workflow, HELDOUT_PYTHON=sys.executable, HELDOUT_RUNNER=LAUNCH)


wildcard_constraints:
    model="[^/]+",


def step(name, *arguments):
    results = shlex.quote(str(PATHS.results))
    words = [name, results, "{output[0]:q}", "{log:q}", "{threads}", *arguments]
    return "{HELDOUT_PYTHON:q} -P -m heldout.pipeline.steps " + " ".join(words)


def model_step(name, *arguments):
    return step(name, "{wildcards.model:q}", *arguments)


def each_model(*steps):
    return [paths_of(folder).receipt(step) for folder in PROJECT.requests for step in steps]


def after(gate, own_step):
    """Wait for a step of all models, which must not make a finished model run again."""

    def gate_file(wildcards):
        own = paths_of(wildcards.model).receipt(own_step.format(**wildcards))
        if not adapter.waits_for(workflow, PATHS.receipt(gate), own):
            return []
        return ancient(PATHS.receipt(gate)) if wildcards.model in FINISHED else PATHS.receipt(gate)

    return gate_file


def costs_of(wildcards):
    paths, job = paths_of(wildcards.model), wildcards.get("job")
    planned = job and needs.costs_after(paths, round_step(round_of_job(job)))
    return planned or needs.known_costs(paths)


def jobs_planned_by(folder, number):
    """The step that plans a round, and the round's jobs. Snakemake asks again once it has run."""
    paths, name = paths_of(folder), round_step(number)
    if number:
        checkpoints.refine.get(model=folder, step=name)
    else:
        checkpoints.plan_folds.get(model=folder)
    costs = needs.costs_after(paths, name)
    jobs = (job_name(number, n + 1) for n in range(costs.jobs if costs else 0))
    return [paths.receipt(name), *map(paths.job_done, jobs)]


def refinement_of(folder):
    """Each `refine` of a model, up to the one that plans no jobs."""
    receipts = [paths_of(folder).receipt("plan_folds")]
    while True:
        receipt, *jobs = jobs_planned_by(folder, len(receipts))
        receipts.append(receipt)
        if not jobs:
            return receipts


def memory(need):
    return lambda wildcards, attempt: attempt * need(costs_of(wildcards))


def minutes(name):
    return lambda wildcards, attempt, rulename: min(
        needs.minutes(name, costs_of(wildcards), attempt),
        adapter.job_limits(workflow, rulename, wildcards).minutes,
    )


def threads_for_chains(wildcards, rulename):
    chains = PROJECT.requests[wildcards.model].model.sampler.chains_at_once
    return min(chains, adapter.job_limits(workflow, rulename, wildcards).cpus)


def memory_for_tables(wildcards):
    return needs.for_tables(needs.known_costs(paths_of(folder)) for folder in PROJECT.requests)
