"""The one mechanism for staleness.

Snakemake goes by file times and its own records. These miss an older file moved into place, a
damaged one, and a copied project. So before it builds its graph, each receipt is checked against
the disk. If one does not hold, the model is stamped afresh, and Snakemake runs its steps again. A
step finds by key whatever is still good, so this costs no sampling.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import heldout
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.request import ModelRequest
from heldout.core.files import file_digest
from heldout.core.records import encode, recover_record, save_record
from heldout.core.sealed import is_whole, read_sealed
from heldout.pipeline.paths import (
    MODEL_STEPS,
    PROJECT_STEPS,
    ModelPaths,
    Paths,
    StepPaths,
    round_step,
)
from heldout.pipeline.project import Project
from heldout.pipeline.receipts import Receipt, Settings, Stamp
from heldout.pipeline.rounds import last_step, planned_rounds


@cache
def code_digest() -> str:
    """Another version of heldout makes everything again, except the draws."""
    package = Path(heldout.__file__).parent
    files = sorted([*package.rglob("*.py"), *package.glob("report/templates/*")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _steps_to_hold(paths: ModelPaths, request: ModelRequest) -> list[str]:
    # Finished refits need neither their jobs nor the executable.
    if last := last_step(paths, request):
        return list(dict.fromkeys([*MODEL_STEPS, last]))
    return [*MODEL_STEPS, *map(round_step, range(len(planned_rounds(paths)) + 1))]


def is_current(paths: ModelPaths, request: ModelRequest) -> bool:
    """Whether all that the model's steps have done is for the inputs as they are now."""
    steps, digest_of = _steps_to_hold(paths, request), cache(file_digest)
    return _is_stamped(paths, request) and _hold(paths, steps, digest_of)


def holds_partial_results(paths: Paths) -> bool:
    """Whether the tables are those of `heldout report`."""
    try:
        return bool(json.loads(paths.run.read_bytes())["partial"])
    except (OSError, ValueError, LookupError, TypeError):
        return False


def refresh(project: Project) -> None:
    paths, hold = project.paths, partial(_hold, digest_of=cache(file_digest))
    toolchain = recover_record(paths.toolchain, Toolchain)
    if not (toolchain and toolchain.is_current() and hold(paths, ["toolchain"])):
        paths.toolchain.unlink(missing_ok=True)
        paths.receipt("toolchain").unlink(missing_ok=True)
    for model_folder, request in project.requests.items():
        model = paths.model(model_folder)
        if not is_current(model, request):
            shutil.rmtree(model.receipts, ignore_errors=True)
            _stamp(model, request)
    if not any(request.cv.refits for request in project.requests.values()):
        paths.receipt("first_answer").unlink(missing_ok=True)  # no job would renew it
    settings = Settings(list(project.requests), project.in_force)
    if not (_is_stamped(paths, settings) and hold(paths, PROJECT_STEPS)):
        _stamp(paths, settings)


def _hold(where: StepPaths, steps: Iterable[str], digest_of: Callable[[str], str | None]) -> bool:
    return all([_holds(where.receipt(step), digest_of) for step in steps])  # noqa: C419


def _holds(path: Path, digest_of: Callable[[str], str | None]) -> bool:
    """A step that has not run is left to Snakemake."""
    if not path.exists():
        return True
    if (receipt := recover_record(path, Receipt)) is None:
        return False
    same = all((digest_of(file) or "") == sha256 for file, sha256 in receipt.digests.items())
    return same and all(map(is_whole, receipt.sealed))


def _is_stamped(paths: StepPaths, content: ModelRequest | Settings) -> bool:
    old = recover_record(paths.stamp, Stamp)
    return bool(
        old and read_sealed(paths.stamp) == encode(Stamp(content, code_digest(), old.nonce))
    )


def _stamp(paths: StepPaths, content: ModelRequest | Settings) -> None:
    # A missing output starts no job unless it is asked for; a changed input does.
    save_record(paths.stamp, Stamp(content, code_digest(), os.urandom(8).hex()))
