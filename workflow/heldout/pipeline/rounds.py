"""A model's refits run in rounds of jobs. `plan_folds` plans the first, and `refine` each other."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from heldout.config.request import ModelRequest
from heldout.pipeline.paths import ModelPaths, job_name, round_step
from heldout.pipeline.receipts import Costs
from heldout.pipeline.resources import costs_after

if TYPE_CHECKING:
    from heldout.pipeline.steps import Job
    from heldout.refit.dispatch import PendingRun


def planned_rounds(paths: ModelPaths) -> list[Costs]:
    """So far. A round after the first that has no jobs is the last: it has scored the model."""
    rounds: list[Costs] = []
    while not _ends(rounds) and (costs := costs_after(paths, round_step(len(rounds)))):
        rounds.append(costs)
    return rounds


def _ends(rounds: Sequence[Costs]) -> bool:
    return len(rounds) > 1 and not rounds[-1].jobs


def last_step(paths: ModelPaths, request: ModelRequest) -> str | None:
    """The step that gave the model its scores, if one has."""
    if not request.cv.refits:
        return "audit" if paths.receipt("audit").exists() else None
    rounds = planned_rounds(paths)
    return round_step(len(rounds) - 1) if _ends(rounds) else None


def plan_round(job: "Job", number: int, runs: Sequence["PendingRun"], size: int) -> None:
    """Deal the runs into jobs of at most `size`, and note them in the job's receipt."""
    from heldout.core.files import file_digest
    from heldout.refit.runner import save_job

    paths, names = job.model.paths, (job_name(number, n) for n in itertools.count(1))
    job.require_current()
    paths.receipt(round_step(number + 1)).unlink(missing_ok=True)
    for outdated in paths.jobs.glob(job_name(number, "*")):
        outdated.unlink()
    by_runner: dict[object, list[PendingRun]] = {}
    for run in runs:  # a fold that moves a bound has data, and so a runner, of its own
        by_runner.setdefault(run.runner, []).append(run)
    jobs = 0
    for index, own in enumerate(by_runner.values()):
        runner, shared = own[0].runner, str(paths.job(job_name(number, f"runner{index}")))
        runner.save(shared)
        job.receipt.sealed.append(shared)
        count = -(-len(own) // size)
        for first in range(count):
            # In turn, since long runs and short ones come sorted.
            orders = [run.order for run in own[first::count]]
            save_job(path := str(paths.job(next(names))), shared, orders)
            job.receipt.sealed.append(path)
        jobs += count
    for executable in {run.runner.executable for run in runs}:
        job.receipt.digests[executable] = file_digest(executable) or ""
    a_job = sum(run.seconds for run in runs) / max(jobs, 1)
    job.receipt.costs = replace(job.receipt.costs, jobs=jobs, seconds_a_job=a_job)
