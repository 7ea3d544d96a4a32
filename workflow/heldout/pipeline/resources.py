"""Memory in MB and run time in minutes, from what earlier steps have measured."""

import math
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from heldout.core.records import find_record
from heldout.pipeline.paths import ModelPaths
from heldout.pipeline.receipts import Costs, Receipt

FULL_FIT_MINUTES = 240  # nothing is known of a model before its first fit
REFINE_THREADS = 8
# Iterations of the sampler that take about as long as each step; `refine`'s are for one thread.
ITERATIONS = {"audit": 2000, "maximum_likelihood": 2000, "plan_folds": 1000, "refine": 40_000}
_PYTHON_MB = 600  # on a cluster, two Snakemake processes stand beside the job
_CMDSTAN_MB = 50  # of a run, without its data
_EXTRA_DRAWS_MB = 600  # that refinement may draw of the full posterior
_PARSED = 30  # times the size of a text, once Python or Stan has parsed it
_FIT_COPIES = 1.5  # steps work on blocks of the fit
_START_MINUTES = 5
_MARGIN = 4  # times the likely time, since a node may be slow and a job that runs out is lost


def known_costs(paths: ModelPaths) -> Costs:
    """As the latest step to have run left them. The graph is first built before any has."""
    for receipt in map(paths.receipt, ("plan_folds", "sample", "stan_data")):
        try:
            status = receipt.stat()
        except FileNotFoundError:
            continue
        return _costs_in(receipt, status.st_ino, status.st_mtime_ns)
    return Costs()


@lru_cache(maxsize=256)  # thousands of jobs ask
def _costs_in(path: Path, *_version: int) -> Costs:
    return (find_record(path, Receipt) or Receipt()).costs


def for_tables(costs: Iterable[Costs]) -> int:
    return math.ceil(_PYTHON_MB + _PARSED * sum(each.data_bytes for each in costs) / 1e6)


def for_draws(costs: Costs) -> int:
    return math.ceil(_PYTHON_MB + _FIT_COPIES * costs.fit_bytes / 1e6)


def for_refit(costs: Costs) -> int:
    return for_tables([costs])


def for_refinement(costs: Costs) -> int:
    a_run = math.ceil(_CMDSTAN_MB + _PARSED * costs.data_bytes / 1e6)
    return for_draws(costs) + _EXTRA_DRAWS_MB + REFINE_THREADS * a_run


def minutes(step: str, costs: Costs, attempt: int) -> int:
    """Each attempt doubles the time."""
    if step == "sample":
        return FULL_FIT_MINUTES * 2 ** (attempt - 1)
    seconds = (
        costs.seconds_a_job if step == "refit" else ITERATIONS[step] * costs.seconds_per_iteration
    )
    return math.ceil((_START_MINUTES + _MARGIN * seconds / 60) * 2 ** (attempt - 1))
