"""Tell a live run from a dead one, by a lock that dies with its process."""

import fcntl
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from heldout.core.errors import HeldoutError
from heldout.pipeline.paths import Paths


class Busy(HeldoutError):
    def __init__(self, paths: Paths) -> None:
        super().__init__(f"another run is at work on {paths.results}. Wait for it, or stop it.")


def claim(paths: Paths) -> bool:
    """Take the project for this process. False on a file system without locks."""
    paths.results.mkdir(parents=True, exist_ok=True)
    handle = _handle(paths.running.absolute())
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Busy(paths) from None
    except OSError:
        return False
    return True


def wait_to_report(paths: Paths) -> None:
    """Until this process ends, no other writes the tables, so partial ones never replace final."""
    with suppress(OSError):  # a file system without locks
        fcntl.flock(_handle((paths.work / "reporting").absolute()), fcntl.LOCK_EX)


@cache
def _handle(path: Path) -> int:
    """One for the process, since `use rule` parses the rules again."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
