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
)
from heldout.pipeline.staleness import is_finished
from heldout.refit.runner import LAUNCH

PROJECT = adapter.open_project(workflow, config)
PATHS = PROJECT.paths
MODEL = PATHS.model("{model}")
paths_of = cache(PATHS.model)  # thousands of jobs ask for the same paths
FINISHED = {folder for folder in PROJECT.requests if is_finished(paths_of(folder))}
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
    return needs.known_costs(paths_of(wildcards.model))


def memory(need):
    return lambda wildcards, attempt: attempt * need(costs_of(wildcards))


def minutes(name):
    return lambda wildcards, attempt: needs.minutes(name, costs_of(wildcards), attempt)


def memory_for_tables(wildcards):
    return needs.for_tables(needs.known_costs(paths_of(folder)) for folder in PROJECT.requests)
