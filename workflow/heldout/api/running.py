"""`heldout run` in a process group of its own, so that it needs no event loop and can be ended."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select

from heldout.api.progress import ProgressBar
from heldout.core.errors import HeldoutError
from heldout.core.notices import ERROR_MARK, NOTICE_MARK, PROGRESS_MARK
from heldout.core.scratch import sweep_scratch

_GRACE_SECONDS = 15  # for the run to stop its jobs; a kill after that loses no finished draws
_POLL_SECONDS = 0.5
_SHOWN_CHARACTERS = 2000  # of the output of a run that failed without a message of ours
# It leads the group, and ends it if Python dies with no chance to, as a notebook's kernel may.
_WATCHDOG = f"trap '' TERM; read -r _; kill -TERM 0; sleep {_GRACE_SECONDS}; kill -KILL 0"


def run_workflow(project: Path, results: str, cores: int | None, progress: bool) -> None:
    command = [sys.executable, "-P", "-m", "heldout", "run", "--cores", str(cores or "all")]
    messages = _Messages()
    with _started(command, project) as run, ProgressBar(project, results, progress) as bar:
        for line in _lines(run):
            if notice := messages.add(line):
                bar.say(notice)
            bar.refresh()
        if run.returncode:
            raise HeldoutError(messages.failure(run.returncode))


class _Messages:
    """Tells errors from notices. Each runs on over several lines, until the next begins."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.others: list[str] = []
        self.mark = ""

    def add(self, line: str | None) -> str:
        """Gives the line if it is for the user to see now. None says that the run has paused."""
        if line is None:
            self.mark = ""
            return ""
        self.mark = next(
            (m for m in (ERROR_MARK, NOTICE_MARK, PROGRESS_MARK) if line.startswith(m)), self.mark
        )
        (self.errors if self.mark == ERROR_MARK else self.others).append(line)
        # What follows an error is advice on the command's flags.
        return line if self.mark == NOTICE_MARK and not self.errors else ""

    def failure(self, status: int) -> str:
        if self.errors:
            return "".join(line.removeprefix(ERROR_MARK) for line in self.errors).strip()
        last_words = "".join(self.others)[-_SHOWN_CHARACTERS:]
        return f"The workflow ended with status {status}. Finished draws are kept.\n{last_words}"


def _lines(run: "subprocess.Popen[bytes]") -> Iterator[str | None]:
    """Its messages as they come, and None whenever there has been none for a while."""
    assert run.stderr
    rest = b""
    while True:
        if not select([run.stderr], [], [], _POLL_SECONDS)[0]:
            if run.poll() is not None:  # it was killed, and a job that it left holds the pipe
                break
            yield None
        elif block := os.read(run.stderr.fileno(), 1 << 16):
            *whole, rest = (rest + block).split(b"\n")
            yield from (f"{line.decode(errors='replace')}\n" for line in whole)
        else:
            break
    run.wait()


@contextmanager
def _started(command: list[str], project: Path) -> Iterator["subprocess.Popen[bytes]"]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        process_group=0,
    ) as leader:
        run = None
        try:
            run = subprocess.Popen(
                command,
                cwd=project,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                stdin=quiet,
                stdout=quiet,
                stderr=subprocess.PIPE,
                process_group=leader.pid,
            )
            yield run
        finally:
            _end(leader.pid, run)


def _end(group: int, run: "subprocess.Popen[bytes] | None") -> None:
    try:
        if run and run.poll() is None:
            run.terminate()
            with suppress(subprocess.TimeoutExpired):
                run.communicate(timeout=_GRACE_SECONDS)
    finally:  # also after a second interrupt
        os.killpg(group, signal.SIGKILL)
        if run:
            with run:  # which closes its pipe and waits
                pass
            sweep_scratch()
