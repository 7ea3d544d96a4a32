"""Temporary folders, which a job removes as it ends and a later run removes after a kill."""

import _signal  # type: ignore[import-not-found]  # `signal` would cost a refit job a fifth
import fcntl
import os
import sys

_PREFIX = f"heldout-scratch-{os.uname().nodename}-"  # its locks may not reach other hosts


def scratch_root() -> str:
    return os.path.abspath(os.environ.get("TMPDIR") or "/tmp")


class Scratch:
    """A temporary folder, locked while in use so that one left by a killed job can be told."""

    def __enter__(self) -> str:
        while True:
            self.path = os.path.join(scratch_root(), _PREFIX + os.urandom(8).hex())
            os.mkdir(self.path, 0o700)
            try:
                self.lock = os.open(self.path, os.O_RDONLY)
            except FileNotFoundError:
                continue  # swept before it could be locked
            try:
                fcntl.flock(self.lock, fcntl.LOCK_SH)
            except OSError:
                return self.path  # a file system without locks, where nothing is swept either
            if os.path.isdir(self.path):
                return self.path
            os.close(self.lock)

    def __exit__(self, *_: object) -> None:
        _remove(self.path)
        os.close(self.lock)


def _remove(folder: str) -> None:
    for parent, _, names in os.walk(folder, topdown=False):
        for name in names:
            os.unlink(os.path.join(parent, name))
        os.rmdir(parent)


def sweep_scratch() -> None:
    """Remove the folders of jobs that were killed; a live job holds a lock on its own."""
    from contextlib import suppress
    from pathlib import Path

    for path in Path(scratch_root()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(handle).st_uid == os.getuid():
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(str(path))
            finally:
                os.close(handle)


def exit_on_termination() -> None:
    """Make `scancel` and `kill` unwind the stack, which removes scratch folders."""
    for stop in (_signal.SIGTERM, _signal.SIGINT):
        _signal.signal(stop, lambda number, _: sys.exit(128 + number))
