"""How the first refits are dealt into jobs, and what they should cost."""

import math

from heldout.refit.dispatch import SECONDS_A_RUN
from heldout.refit.runs import first_draws

MAX_JOBS = 300  # of one fold each; beyond them, Snakemake's own work would show
_BATCHES = 100  # enough for the cores of one machine to finish together
_SECONDS_A_CLUSTER_JOB = 300  # long beside a job's start, and short enough to be backfilled
_MEAN_WARMUP = 15  # iterations, between a near fold's and a far one's


def iterations_a_fold(folds: int) -> int:
    return 2 * (first_draws(folds) + _MEAN_WARMUP)


def seconds_a_fold(seconds_per_iteration: float, folds: int) -> float:
    return SECONDS_A_RUN + seconds_per_iteration * iterations_a_fold(folds)


def folds_per_job(setting: int | str, folds: int, cluster_seconds: float | None = None) -> int:
    """`cluster_seconds` is the time of a fold, given only when jobs go to a queue."""
    if isinstance(setting, int):
        return setting
    if cluster_seconds:
        return max(1, round(_SECONDS_A_CLUSTER_JOB / cluster_seconds))
    return 1 if folds <= MAX_JOBS else math.ceil(folds / _BATCHES)
