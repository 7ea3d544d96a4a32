"""How the first refits are dealt into jobs, and what they should cost."""

import math

from heldout.refit.runs import first_draws

MAX_JOBS = 300
_SECONDS_A_CLUSTER_JOB = 300
_SECONDS_A_RUN = 0.01


def seconds_a_fold(seconds_per_iteration: float, folds: int) -> float:
    return _SECONDS_A_RUN + seconds_per_iteration * 2 * (first_draws(folds) + 30)


def folds_per_job(setting: int | str, folds: int, cluster_seconds: float | None = None) -> int:
    """`cluster_seconds` is the time of a fold, given only when jobs go to a queue."""
    if isinstance(setting, int):
        return setting
    if cluster_seconds:
        return max(1, round(_SECONDS_A_CLUSTER_JOB / cluster_seconds))
    # Once jobs are batches anyway, fewer of them save the scheduler's time.
    return 1 if folds <= MAX_JOBS else math.ceil(folds / 100)


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(200), duration(9000)
    ('1 s', '3 min', '2.5 h')
    """
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
