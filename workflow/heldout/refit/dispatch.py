"""Where refinement's runs are sampled: in the job that asks for them, or in jobs of their own.

Refinement asks for the same runs in the same order each time, and finds the finished ones in the
store. So a job can stop at runs that are missing, and a later one can take up from there. Which
job samples a run depends on the clock, but the run's draws do not.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from heldout.core import progress
from heldout.refit.runner import Runner, RunOrder

SECONDS_A_RUN = 0.01  # to start CmdStan
# A job samples for this many times what a new one would cost, so rounds add at most a tenth.
TIMES_A_NEW_JOB = 10

Result = TypeVar("Result")


class Deferred(Exception):
    """Refinement cannot go on until other jobs have sampled `Dispatcher.waiting`."""


class PendingRun(NamedTuple):
    runner: Runner
    order: RunOrder
    seconds: float  # of CPU, going by the full fit's speed


@dataclass
class Dispatcher:
    """By default it samples every run itself."""

    seconds_per_iteration: float = 0.0
    start_seconds: float = math.inf  # of a new job; with 0, every run is left to other jobs
    waiting: list[PendingRun] = field(default_factory=list)
    _asked: dict[str, float] = field(default_factory=dict)
    # The likely and the measured seconds of each run that was sampled here.
    _timed: list[tuple[float, float]] = field(default_factory=list)

    @property
    def seconds_asked(self) -> float:
        """Of all runs so far, whether they were stored, sampled or deferred."""
        return sum(self._asked.values())

    def obtain(
        self,
        runner: Runner,
        iterations: Mapping[str, float],
        missing: Sequence[RunOrder],
        threads: int,
    ) -> None:
        """`iterations` gives the size of each wanted run by its name. Raises `Deferred`."""
        seconds = {
            name: SECONDS_A_RUN + self.seconds_per_iteration * count
            for name, count in iterations.items()
        }
        runs = [PendingRun(runner, order, seconds[order.name]) for order in missing]
        new = sum(cost for name, cost in seconds.items() if name not in self._asked)
        self._asked |= seconds
        needed = sum(run.seconds for run in runs)
        progress.advance(done=new - needed, total=new)
        if runs and (self.waiting or not self._is_cheaper_here(needed)):
            self.waiting += runs
            raise Deferred
        map_all(self._sample, runs, threads=threads)

    def _is_cheaper_here(self, seconds: float) -> bool:
        likely, spent = (sum(each[i] for each in self._timed) for i in (0, 1))
        seconds *= spent / likely if likely else 1
        # A new job would repeat all that this one has worked out.
        new_job = self.start_seconds and self.start_seconds + time.process_time()
        return seconds < new_job or spent + seconds < TIMES_A_NEW_JOB * new_job

    def _sample(self, run: PendingRun) -> None:
        began = time.monotonic()
        run.runner.run(run.order)
        self._timed.append((run.seconds, time.monotonic() - began))
        progress.advance(run.seconds)


def map_all(
    function: Callable[..., Result], *columns: Iterable[object], threads: int
) -> list[Result]:
    """As `map`. A call that is deferred does not stop the others, so their runs share a round."""
    pool = ThreadPoolExecutor(threads)
    try:
        calls = [pool.submit(function, *row) for row in zip(*columns, strict=True)]
        for call in calls:
            if not isinstance(call.exception(), Deferred):
                call.result()
        return [call.result() for call in calls]
    finally:
        pool.shutdown(cancel_futures=True)
