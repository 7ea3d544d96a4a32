"""Memory in MB and run time in minutes, from what earlier steps have measured."""

import math
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from heldout.core.records import find_record
from heldout.pipeline.paths import ModelPaths
from heldout.pipeline.receipts import Costs, Receipt
from heldout.refit.dispatch import TIMES_A_NEW_JOB

FULL_FIT_MINUTES = 240  # nothing is known of a model before its first fit
REFINE_THREADS = 8  # on one machine; on a cluster, the work that could use them goes to other jobs
# What a new job costs before it does anything: Python's imports, and on a cluster the queue.
LOCAL_START_SECONDS, QUEUED_START_SECONDS = 1, 30
# Iterations of the sampler that take about as long as each step. `audit` may extend the full fit.
ITERATIONS = {"audit": 20_000, "plan_folds": 1000, "refine": 20_000}
_PYTHON_MB = 600  # on a cluster, two Snakemake processes stand beside the job
_CMDSTAN_MB = 50  # of a run, without its data
_EXTRA_DRAWS_MB = 600  # that refinement may draw of the full posterior
_PARSED = 30  # times the size of a text, once Python or Stan has parsed it
_FIT_COPIES = 1.5  # steps work on blocks of the fit
_START_MINUTES = 5
_MARGIN = 4  # times the likely time, since a node may be slow and a job that runs out is lost


def known_costs(paths: ModelPaths) -> Costs:
    """Of the data and the full fit. The graph is first built before anything is known."""
    return costs_after(paths, "sample") or costs_after(paths, "stan_data") or Costs()


def costs_after(paths: ModelPaths, step: str) -> Costs | None:
    """None if the step has not run."""
    try:
        status = (receipt := paths.receipt(step)).stat()
    except FileNotFoundError:
        return None
    return _costs_in(receipt, status.st_ino, status.st_mtime_ns)


@lru_cache(maxsize=256)  # thousands of jobs ask
def _costs_in(path: Path, *_version: int) -> Costs | None:
    return receipt.costs if (receipt := find_record(path, Receipt)) else None


def for_tables(costs: Iterable[Costs]) -> int:
    return math.ceil(_PYTHON_MB + _PARSED * sum(each.data_bytes for each in costs) / 1e6)


def for_draws(costs: Costs) -> int:
    return math.ceil(_PYTHON_MB + _FIT_COPIES * costs.fit_bytes / 1e6)


def for_refit(costs: Costs) -> int:
    return for_tables([costs])


def for_refinement(costs: Costs, threads: int) -> int:
    a_run = math.ceil(_CMDSTAN_MB + _PARSED * costs.data_bytes / 1e6)
    return for_draws(costs) + _EXTRA_DRAWS_MB + threads * a_run


def minutes(step: str, costs: Costs, attempt: int) -> int:
    """Each attempt doubles the time."""
    if step == "sample":
        return FULL_FIT_MINUTES * 2 ** (attempt - 1)
    seconds = (
        costs.seconds_a_job if step == "refit" else ITERATIONS[step] * costs.seconds_per_iteration
    )
    seconds += (step == "refine") * TIMES_A_NEW_JOB * QUEUED_START_SECONDS
    return math.ceil((_START_MINUTES + _MARGIN * seconds / 60) * 2 ** (attempt - 1))
