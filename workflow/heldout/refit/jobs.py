"""How the first refits are dealt into jobs, and what they should cost."""

import math

from heldout.refit.runs import first_draws

MAX_JOBS = 300  # of one fold each; beyond them, Snakemake's own work would show
_BATCHES = 100  # enough for the cores of one machine to finish together
_SECONDS_A_CLUSTER_JOB = 300  # long beside a job's start, and short enough to be backfilled
_SECONDS_A_RUN = 0.01  # to start CmdStan
_MEAN_WARMUP = 30  # iterations, between a near fold's and a far one's


def seconds_a_fold(seconds_per_iteration: float, folds: int) -> float:
    return _SECONDS_A_RUN + seconds_per_iteration * 2 * (first_draws(folds) + _MEAN_WARMUP)


def folds_per_job(setting: int | str, folds: int, cluster_seconds: float | None = None) -> int:
    """`cluster_seconds` is the time of a fold, given only when jobs go to a queue."""
    if isinstance(setting, int):
        return setting
    if cluster_seconds:
        return max(1, round(_SECONDS_A_CLUSTER_JOB / cluster_seconds))
    return 1 if folds <= MAX_JOBS else math.ceil(folds / _BATCHES)


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(200), duration(9000)
    ('1 s', '3 min', '2.5 h')
    """
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
