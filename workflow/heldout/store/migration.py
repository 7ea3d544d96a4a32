"""Take over the draws of formats 1 and 2. They have no checksums, so their shape is checked.

Each file is sealed in its new place before the old one goes, so a kill loses nothing. Two models
may want the same entry at once, so a file that has just gone is no fault.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from heldout.cmdstan.draws import Draws
from heldout.core.sealed import discarded, write_sealed
from heldout.language.released_faults import released_folds_are_wrong
from heldout.language.roles import Roles
from heldout.language.syntax import Program
from heldout.store.entries import RUN_NAME, Entry, Store, has_fit
from heldout.store.fits import save_fit
from heldout.store.runs import SAMPLER_COLUMNS, unpack_run

_STEP_SIZE = list(SAMPLER_COLUMNS).index("stepsize__")
_ZERO_RUN = 64  # draws, which is a disk's smallest block


def adopt_fit(store: Store, folder: Path) -> bool:
    """Whether the folder now holds the fit."""
    for old in store.released(folder.name):
        try:
            values = np.load(old / "values.npy", mmap_mode="r")
            description = json.loads((old / "columns.json").read_bytes())
            draws = Draws(values=values, **description, messages=(old / "messages.txt").read_text())
        except FileNotFoundError:
            continue
        except (ValueError, EOFError, TypeError):
            values = None
        if values is None or any(map(_has_zeroed_block, values)):
            discarded.append(str(old))
            continue
        save_fit(folder, draws)
        _remove(old)
        break
    return has_fit(folder)


def adopt_refits(
    store: Store, released_key: str, folder: Path, program: Program, roles: Roles
) -> bool:
    """False if there are some, but the release drew them from wrong posteriors for this program.

    Those are left for `heldout clean`.
    """
    released = store.released(f"refits-{released_key}")
    if released and released_folds_are_wrong(program, roles):
        return False
    for old in released:
        with suppress(FileNotFoundError):
            for name in filter(RUN_NAME.fullmatch, os.listdir(old)):
                content = (old / name).read_bytes()
                if not _is_sound(content):
                    discarded.append(str(old / name))
                elif not (folder / name).exists():
                    write_sealed(folder / name, content)
            _remove(old)
    return True


def _has_zeroed_block(column: np.ndarray) -> bool:
    """A run of zeros, as a crash leaves, in a column that is otherwise seldom zero."""
    zeros = (column.ravel() == 0)[: column.size // _ZERO_RUN * _ZERO_RUN].reshape(-1, _ZERO_RUN)
    blank = zeros.all(axis=1)
    return bool(blank.any() and not blank.all() and np.median(zeros[~blank]) == 0)


def _is_sound(content: bytes) -> bool:
    """A block of zeros, as a crash leaves, shows as a step size of 0."""
    try:
        values = unpack_run(content, 0)[0]
        return bool((values[..., _STEP_SIZE] > 0).all())
    except (ValueError, IndexError):
        return False


def _remove(old: Path) -> None:
    with suppress(OSError):
        Entry(old).remove()
        old.parent.rmdir()
