"""How far a run has come and how long it has left, from the files that its jobs write.

`heldout run` keeps a `RunProgress` in `Paths.progress`, where `read_progress` finds it.
"""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass

from heldout.config.request import ModelRequest
from heldout.core.progress import Stage, duration
from heldout.core.records import find_record
from heldout.pipeline.paths import ModelPaths, Paths, StepPaths, job_name
from heldout.pipeline.receipts import REFINEMENT
from heldout.pipeline.rounds import last_step, planned_rounds

# The pace is first taken as one core's. This much of that is mixed with what is measured.
_PRIOR_SECONDS = 5
_OVERDUE = 2  # times a job's likely length


@dataclass(frozen=True)
class Activity:
    model: str  # empty for a step of the whole project
    stage: str  # such as "full fit", "refits", "waiting" or "done"
    share: float | None = None  # of the stage that is done, if that is known
    seconds_left: float | None = None  # of the stage, until the run's own time is known

    def __str__(self) -> str:
        share = "" if self.share in (None, 1) else f" {self.share:.0%}"
        left = f" ({duration(self.seconds_left)} left)" if self.seconds_left else ""
        return f"{self.model}{': ' * bool(self.model)}{self.stage}{share}{left}"


@dataclass(frozen=True)
class RunProgress:
    activities: list[Activity]
    seconds: float  # since the run began
    least_left: float | None = None  # seconds; None until the refits begin
    most_left: float | None = None  # None too if the refits have passed their forecast

    @property
    def time_left(self) -> str:
        if self.least_left is None:
            return ""
        if self.most_left is None:
            return f"at least {duration(self.least_left)} left"
        return f"about {span(self.least_left, self.most_left)} left"

    def __str__(self) -> str:
        at_work = [str(each) for each in self.activities if each.stage not in ("waiting", "done")]
        parts = [*(at_work or ["at work"]), self.time_left]
        return f"after {duration(self.seconds)}, {'; '.join(filter(None, parts))}"


def span(low: float, high: float) -> str:
    """
    >>> span(0.2, 0.9), span(40, 400)
    ('1 s', '40 s to 7 min')
    """
    return " to ".join(dict.fromkeys(map(duration, (low, high))))


def read_progress(paths: Paths) -> RunProgress | None:
    """None unless a run is under way."""
    return find_record(paths.progress, RunProgress)


@dataclass(frozen=True)
class _Refits:
    """CPU seconds, going by the full fit's speed."""

    done: float = 0
    least_left: float = 0
    most_left: float | None = 0
    a_job: float = 0


class Monitor:
    def __init__(self, paths: Paths, requests: Mapping[str, ModelRequest]) -> None:
        """`requests` is by the model's folder."""
        self.paths, self.began = paths, time.monotonic()
        self.models = [(paths.model(folder), request) for folder, request in requests.items()]
        self.first_seen: dict[str, float] = {}  # of each model's refits, what was done by then
        self.refits_began: float | None = None
        self.done = 0.0
        self.advanced: float | None = None  # when that last changed

    def look(self) -> RunProgress:
        now, activities, refits = time.monotonic(), [], {}
        for paths, request in self.models:
            activity, refits[request.name] = _look_at(paths, request)
            activities.append(activity)
        activities += [Activity("", stage.name) for stage in _stages(self.paths)]
        begun = {name: each for name, each in refits.items() if each}
        self.first_seen = {name: each.done for name, each in begun.items()} | self.first_seen
        if not any(each.least_left or each.most_left != 0 for each in begun.values()):
            return RunProgress(activities, now - self.began)
        self.refits_began = self.refits_began or now
        # The pace takes in the cores, the queue, and any error in the full fit's speed.
        done = sum(max(each.done - self.first_seen[name], 0) for name, each in begun.items())
        if done != self.done or self.advanced is None:
            self.done, self.advanced = done, now
        # Jobs count only as they end, so the wait for one slows the pace only once it is overdue.
        measured = max(self.advanced, now - _OVERDUE * max(each.a_job for each in begun.values()))
        pace = (done + _PRIOR_SECONDS) / (measured - self.refits_began + _PRIOR_SECONDS)
        most = [each.most_left if each else None for each in refits.values()]
        return RunProgress(
            activities,
            now - self.began,
            sum(each.least_left for each in begun.values()) / pace,
            None if None in most else sum(filter(None, most)) / pace,
        )


def _stages(paths: StepPaths) -> list[Stage]:
    found = (find_record(path, Stage) for path in sorted(paths.stages.glob("[!.]*")))
    return [stage for stage in found if stage]


def _look_at(paths: ModelPaths, request: ModelRequest) -> tuple[Activity, _Refits | None]:
    """The refits are None until something is known of them."""
    name, rounds, stages = request.name, planned_rounds(paths), _stages(paths)
    asked = max((each.seconds_asked for each in rounds), default=0)
    if last_step(paths, request):
        return Activity(name, "done", 1), _Refits(asked)
    stage = max(stages, key=lambda each: each.total, default=Stage("waiting"))
    activity, pending = Activity(name, stage.name, stage.share, stage.seconds_left), 0.0
    if stage.name == REFINEMENT:
        activity = Activity(name, REFINEMENT)
        asked, pending = max(asked, stage.total), max(stage.total - stage.done, 0)
    elif rounds and rounds[-1].jobs:
        number, jobs = len(rounds) - 1, rounds[-1].jobs
        present = set(os.listdir(paths.jobs))
        done = sum(paths.job_done(job_name(number, n + 1)).name in present for n in range(jobs))
        activity = Activity(
            name, f"{REFINEMENT}, round {number}" if number else "refits", done / jobs
        )
        pending = (jobs - done) * rounds[-1].seconds_a_job
    forecast = find_record(paths.forecast, tuple[float, float])
    if not (forecast or rounds):
        return activity, None if request.cv.refits else _Refits()
    low, high = forecast or (0, -1)
    done_seconds = asked - pending
    most = high - done_seconds if high >= asked else None
    a_job = max((each.seconds_a_job for each in rounds), default=0)
    return activity, _Refits(done_seconds, max(low - done_seconds, pending), most, a_job)
