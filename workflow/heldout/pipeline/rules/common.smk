import shlex
import sys
from functools import cache
from pathlib import Path

from heldout.pipeline.paths import SUMMARY_FILES
from heldout.pipeline.plan import STAGES
from heldout.pipeline.rules import resources as needs
from heldout.pipeline.rules.session import (
    announce,
    is_made_or_present,
    on_cluster,
    open_project,
    waits_for,
)
from heldout.refit import runner

PROJECT = open_project(workflow, config)
PATHS = PROJECT.paths
MODEL = PATHS.model("{model}")
# Commands name these, for as text or parameters a new path to Python would rerun every job.
# Snakemake looks for such names in the outermost Snakefile, even when this one is a module.
for scope in (globals(), workflow.modifier_stack[0].globals):
    scope.update(HELDOUT_PYTHON=sys.executable, HELDOUT_RUNNER=runner.LAUNCH)


wildcard_constraints:
    model="[^/]+",


def step(name, *arguments):
    results = shlex.quote(str(PATHS.results))
    words = [name, results, "{log:q}", "{threads}", *arguments]
    return "{HELDOUT_PYTHON:q} -P -m heldout.pipeline.steps " + " ".join(words)


def each_model(*files):
    return [getattr(PATHS.model(folder), file) for folder in PROJECT.names for file in files]


def key(stage):
    """The digest of what a stage depends on: while it stays the same, nothing is run again."""

    def key_file(wildcards):
        checkpoints.stan_data.get(model=wildcards.model)
        return PATHS.model(wildcards.model).key(stage or wildcards.kind)

    return key_file


def after(gate, output):
    def gate_file(wildcards):
        made = Path(str(output).format(**wildcards))
        return ancient(gate) if waits_for(workflow, gate, made) else []

    return gate_file


# Thousands of jobs ask for the same paths.
_paths_of = cache(PATHS.model)


def model_of(wildcards):
    return _paths_of(wildcards.model)
