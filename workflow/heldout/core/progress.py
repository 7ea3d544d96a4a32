"""How far a job has come. Long work says so here, as it would to a logger."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout.core.notices import QUIET_VARIABLE
from heldout.core.records import save_record

_RECORD_SECONDS = 1  # a job that ends sooner writes no record
LINE_SECONDS = 10  # before the first line of progress in a log
_LINE_SHARE = 0.1  # of the time so far, between later lines, so that days of work make few
_MIN_SHARE_DONE = 0.02  # before which the pace says nothing


@dataclass(frozen=True)
class Stage:
    """A part of a job, counted in units of its own."""

    name: str
    total: float = 0  # 0 if it is not known
    done: float = 0
    began: float = field(default_factory=time.time)

    @property
    def share(self) -> float | None:
        return min(self.done / self.total, 1) if self.total else None

    @property
    def seconds_left(self) -> float | None:
        if (share := self.share or 0) < _MIN_SHARE_DONE:
            return None
        return (time.time() - self.began) * (1 - share) / share


_current, _lock = Stage(""), threading.Lock()


def begin(name: str, total: float = 0) -> None:
    global _current
    _current = Stage(name, total)


def advance(done: float = 0, total: float = 0) -> None:
    """Add to the work that is done, or to all that is known. Any thread may."""
    global _current
    with _lock:
        _current = replace(_current, done=_current.done + done, total=_current.total + total)


def next_line_at(seconds: float) -> float:
    return seconds + max(LINE_SECONDS, _LINE_SHARE * seconds)


@contextmanager
def reporting(record: Path, subject: str) -> Iterator[None]:
    """Keep the current stage in `record`, and print it now and then."""
    stopped, began = threading.Event(), time.monotonic()

    def report() -> None:
        due = next_line_at(0)
        while not stopped.wait(_RECORD_SECONDS):
            with suppress(OSError):  # a full disk is for the work itself to report
                save_record(record, stage := _current)
                if (seconds := time.monotonic() - began) >= due:
                    due = next_line_at(seconds)
                    print(line := f"After {duration(seconds)}: {_describe(stage)}")
                    if not os.environ.get(QUIET_VARIABLE):
                        print(subject + line, file=sys.__stderr__, flush=True)

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        record.unlink(missing_ok=True)


def _describe(stage: Stage) -> str:
    share = "" if stage.share is None else f", {stage.share:.0%}"
    left = stage.seconds_left
    return stage.name + share + (f", about {duration(left)} left of it" if left else "")


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(200), duration(9000)
    ('1 s', '3 min', '2.5 h')
    """
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
