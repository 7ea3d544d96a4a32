"""Write a call's project. Only files that an earlier call wrote are ever replaced."""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from heldout.api.arguments import Content, Draft
from heldout.config.writing import to_yaml
from heldout.core.errors import HeldoutError, listing
from heldout.core.files import file_digest, partial_file
from heldout.core.notices import NOTICE_MARK
from heldout.pipeline.lock import Busy
from heldout.pipeline.paths import Paths
from heldout.store.manifest import Manifest, keep_if_edited

_HEADING = "# Written by heldout, whose next call here replaces it. `heldout run` takes it up.\n"


@contextmanager
def written_project(draft: Draft, directory: Path) -> Iterator[None]:
    """No other call can change the project until the block ends."""
    manifest = Manifest(directory, directory / ".heldout-writing", "heldout-inputs.json")
    config = _HEADING + to_yaml(draft.config, default_flow_style=None)
    contents = {directory / name: content for name, content in draft.files.items()}
    contents[directory / "config.yaml"] = config.encode()
    _require_ours(contents, manifest)
    paths = Paths(directory / draft.results)
    with ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(directory / ".heldout-call", paths))
            with ExitStack() as while_writing:
                if paths.running.exists():  # `heldout run` may be at work on the files
                    while_writing.enter_context(_locked(paths.running, paths))
                _write(contents, manifest)
        except OSError as error:
            raise HeldoutError(f"The project cannot be written in {directory}: {error}") from None
        yield


def _require_ours(contents: dict[Path, Content], manifest: Manifest) -> None:
    listed = manifest.read()
    taken = [path for path in contents if os.path.lexists(path) and path not in (listed or {})]
    taken += [manifest.path] * (listed is None and os.path.lexists(manifest.path))
    if taken:
        raise HeldoutError(
            f"heldout would replace {listing(taken)}, which it did not write. Name another "
            "`directory`, so that the project has a folder of its own."
        )
    for path, content in contents.items():
        if isinstance(content, Path) and not (content.exists() or path.exists()):
            raise HeldoutError(
                f"{content} is gone: cmdstanpy removes a fit's temporary files as Python exits. "
                "Sample with `output_dir`, or leave `fit` out."
            )


@contextmanager
def _locked(path: Path, paths: Paths) -> Iterator[None]:
    with open(path, "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(paths) from None
        except OSError:
            pass  # a file system without locks
        yield


def _write(contents: dict[Path, Content], manifest: Manifest) -> None:
    listed, changed = manifest.read() or {}, {}
    with ExitStack() as stack:
        for path, content in contents.items():
            if isinstance(content, Path) and not content.exists():
                continue  # a fit whose copy is all that is left
            partial = stack.enter_context(partial_file(path))
            if isinstance(content, Path):
                shutil.copyfile(content, partial)
            else:
                partial.write_bytes(content)
            if file_digest(partial) != (found := file_digest(path)):
                changed[path] = partial
                if path in listed and (copy := keep_if_edited(path, listed[path], found)):
                    print(f"{NOTICE_MARK}your changes to {path} are in {copy}.", file=sys.stderr)
        manifest.publish(changed, lambda: None)
