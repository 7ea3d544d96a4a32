"""Memory in MB and run time in minutes, from what earlier steps have measured.

The graph is first built before those steps run, so every figure has a default.
"""

import math
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from heldout.core.files import read_json_if_whole
from heldout.pipeline.paths import ModelPaths

FULL_FIT_MINUTES = 240  # nothing is known of a model before its first fit
REFINE_THREADS = 8
REFINE_ITERATIONS = 40_000  # on each thread
_PYTHON_MB = 600  # on a cluster, two Snakemake processes stand beside the job
_MARGIN = 4


@lru_cache(maxsize=256)
def _read(path: Path, version: tuple[int, int]) -> dict[str, Any]:
    return read_json_if_whole(path)


def _facts(path: Path) -> dict[str, Any]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return {}
    return _read(path, (status.st_ino, status.st_mtime_ns))


def _megabytes(paths: Iterable[str | Path]) -> float:
    return sum(os.path.getsize(path) for path in paths if os.path.exists(path)) / 1e6


def job_count(paths: ModelPaths) -> int:
    return _facts(paths.folds).get("jobs", 0)


def parallel_chains(sampler: Mapping[str, Any]) -> int:
    return min(sampler["chains"], sampler["parallel_chains"] or sampler["chains"])


def for_files(paths: Iterable[str]) -> int:
    """Text takes about twenty times its size once Python has parsed it."""
    return math.ceil(_PYTHON_MB + 20 * _megabytes(paths))


def for_sampling(paths: ModelPaths) -> int:
    plan = _facts(paths.plan)
    if not plan:
        return _PYTHON_MB
    sampler = plan["request"]["sampler"]
    draws = sampler["chains"] * sampler["iter_sampling"] / sampler["thin"]
    # Room for log_lik, replicates and a transformed parameter a point, and for reading them.
    return math.ceil(
        _PYTHON_MB + 4 * 8e-6 * draws * (plan["entries"] or len(plan["design"]["number"]))
    )


def for_draws(paths: ModelPaths) -> int:
    return math.ceil(_PYTHON_MB + 1.5e-6 * _facts(paths.fit).get("bytes", 0))


def for_refinement(paths: ModelPaths) -> int:
    return for_draws(paths) + 600 + REFINE_THREADS * math.ceil(50 + 30 * _megabytes([paths.data]))


def for_refit(paths: ModelPaths) -> int:
    """On a cluster, the job's own Snakemake takes most of this."""
    return math.ceil(_PYTHON_MB + 30 * _megabytes([paths.data]))


def _minutes(seconds: float, attempt: int) -> int:
    return math.ceil((5 + _MARGIN * seconds / 60) * 2 ** (attempt - 1))


def minutes_for(paths: ModelPaths, iterations: int, attempt: int) -> int:
    return _minutes(iterations * _facts(paths.fit).get("seconds_per_iteration", 0), attempt)


def refit_minutes(paths: ModelPaths, attempt: int) -> int:
    return _minutes(_facts(paths.folds).get("seconds_a_job", 0), attempt)
