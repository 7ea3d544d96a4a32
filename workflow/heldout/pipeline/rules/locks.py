"""Tell a live run from a dead one, by locks that die with their process."""

import fcntl
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from heldout.pipeline.paths import Paths
from heldout.refit.runner import SCRATCH_PREFIX, scratch_root

_SNAKEMAKE_LOCKS = Path(".snakemake", "locks")


def claim(paths: Paths) -> bool:
    """Take the project for this process, unless a live run has it. Free what a dead run locked."""
    paths.work.mkdir(parents=True, exist_ok=True)
    handle = _handle(paths.running.absolute())
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # a file system without locks: only Snakemake's own can tell
        return not _snakemake_locks(paths)
    # Every run that locks our files holds our lock as well, so these can only be a dead run's.
    for lock in _snakemake_locks(paths):
        lock.unlink()
    return True


@cache
def _handle(path: Path) -> int:
    """One for the process, since `use rule` parses the rules again."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def _snakemake_locks(paths: Paths) -> list[Path]:
    ours = os.fsencode(paths.work) + b"/"
    return [lock for lock in _SNAKEMAKE_LOCKS.glob("*.lock") if ours in lock.read_bytes()]


def sweep_scratch() -> None:
    """Remove the scratch folders of jobs that were killed; a live job holds a lock on its own."""
    for path in Path(scratch_root()).glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(handle).st_uid == os.getuid():
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(path)
            finally:
                os.close(handle)
