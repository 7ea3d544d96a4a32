"""The files that heldout wrote among the results. Only these are ever replaced or removed."""

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from heldout.core.errors import HeldoutError, listing
from heldout.core.files import file_digest, write_text


def not_ours(paths: Iterable[Path]) -> HeldoutError:
    return HeldoutError(
        f"heldout would replace {listing(paths)}, which it did not write. Move that away, or give "
        "heldout a folder of its own, such as `results: results/heldout`."
    )


class Manifest:
    """Maps each file's path below the results folder to its sha256."""

    def __init__(self, results: Path, lock: Path, name: str = "heldout-manifest.json") -> None:
        self.results, self.path, self._lock = results, results / name, lock

    def read(self) -> dict[Path, str] | None:
        """None if there is no whole manifest."""
        try:
            listed = json.loads(self.path.read_bytes())["files"].items()
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None
        inside = ((Path(name), sha256) for name, sha256 in listed)
        return {
            self.results / name: str(sha256)
            for name, sha256 in inside
            if not name.is_absolute() and ".." not in name.parts
        }

    @contextmanager
    def editing(self) -> Iterator[dict[Path, str]]:
        with open(self._lock, "a") as lock:
            with suppress(OSError):  # a file system without locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            files = dict((before := self.read()) or {})
            yield files
            if files != before:
                if before is None and self.path.exists():
                    keep_if_edited(self.path, "")
                names = {str(path.relative_to(self.results)): files[path] for path in sorted(files)}
                write_text(self.path, json.dumps({"files": names}, indent=1))

    def publish(
        self, written: dict[Path, Path], require_current: Callable[[], None]
    ) -> dict[Path, str]:
        """Move finished files into place, and give their digests. `written` is by place."""
        digests = {path: file_digest(partial) or "" for path, partial in written.items()}
        with self.editing() as files:
            require_current()
            if taken := [path for path in written if os.path.lexists(path) and path not in files]:
                raise not_ours(taken)
            # Listed before they appear, so that a kill leaves no file of ours unlisted.
            for path in written.keys() & files.keys():
                keep_if_edited(path, files[path])
            files |= digests
        with self.editing():
            require_current()
            for path, partial in written.items():
                partial.replace(path)
        return digests

    def withdraw(self, chosen: Callable[[Path], bool], require_current: Callable[[], None]) -> None:
        with self.editing() as files:
            require_current()
            for path in list(filter(chosen, files)):
                keep_if_edited(path, files.pop(path))
                path.unlink(missing_ok=True)
                if path.parent != self.results:
                    with suppress(OSError):  # it stays if it holds anything else
                        path.parent.rmdir()


def keep_if_edited(path: Path, sha256: str, found: str | None = None) -> Path | None:
    """Copy a file that is no longer as it was written, since the change may be the user's work."""
    found = found or file_digest(path)
    if found in (None, sha256) or not path.stat().st_size:
        return None
    copy = path.with_stem(f"{path.stem}.edited-{str(found)[:8]}")
    if not copy.exists():
        shutil.copy2(path, copy)
    return copy
