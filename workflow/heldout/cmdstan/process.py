"""Run a compiled program. Refit jobs import this, so it does without `subprocess`."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os

from heldout.core.scratch import scratch_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CONSOLE_BYTES = 1 << 16  # kept of what it prints; a program may print at every gradient
_WRITE_FAILED = (b"iostream error", b"basic_ios", b"No space left", b"File too large")
# CmdStan splits its paths at commas, so it works in the scratch folder and is given bare names.
_IN_FOLDER = ["/bin/sh", "-c", 'cd "$0" && exec "$@"']


class RunError(Exception):
    """CmdStan did not finish, for a reason that says nothing about the posterior."""


def cut_short() -> RunError:
    return RunError(f"CmdStan's output is cut short. Check the free space in {scratch_root()}.")


def call(
    executable: str,
    arguments: list[str],
    scratch: str,
    whole: bool = False,
    listen: Callable[[bytes], None] | None = None,
) -> tuple[int, bytes]:
    """Its exit code, and what it printed: the `whole`, or the end with its last complaints.

    `listen` is given all of it, as it comes.
    """
    reader, writer = os.pipe()
    try:
        pid = os.posix_spawn(
            _IN_FOLDER[0],
            [*_IN_FOLDER, scratch, executable, *arguments],
            {**os.environ, "STAN_NUM_THREADS": "1"},
            file_actions=[(os.POSIX_SPAWN_DUP2, writer, stream) for stream in (1, 2)],
            setsigdef=[_signal.SIGPIPE],  # so that it ends if this job is killed
        )
    finally:
        os.close(writer)
    try:
        console = _read_console(reader, whole, listen)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except BaseException:
        os.kill(pid, _signal.SIGKILL)
        raise
    if code == -_signal.SIGKILL:
        raise RunError("CmdStan was killed, perhaps for lack of memory.")
    if code and any(phrase in console[-2000:] for phrase in _WRITE_FAILED):
        raise cut_short()
    return code, console


def _read_console(reader: int, whole: bool, listen: Callable[[bytes], None] | None) -> bytes:
    complaints = previous = last = b""
    with open(reader, "rb") as stream:
        if whole:
            return stream.read()
        while block := (stream.read1 if listen else stream.read)(_CONSOLE_BYTES):
            if listen:
                listen(block)
            if len(last) < _CONSOLE_BYTES:
                last += block
                continue
            if b"Exception" in previous:
                complaints = previous + b"\n"
            previous, last = last, block
    return complaints + previous + last
