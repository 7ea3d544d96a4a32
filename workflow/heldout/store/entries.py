"""Where finished draws are kept: in folders named by all that they depend on, never by a model."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from heldout.core.files import write_text
from heldout.core.sealed import PARTIAL_PREFIX, keep_if_whole

FOLD_PROGRAM = "program.stan"  # beside its refits, for a later release to judge them by
RUN_NAME = re.compile(
    r"\d+-\d+(_\d+-\d+at[-+.e\d]+)?_(near|far|long|adapted|patient|cold(_long|_adapted)?|scout)-?\d+"
    r"(_bare)?(_led)?(_kept)?(_bound[0-9a-f]{16})?"
)
_ENTRY_NAME = re.compile(r"(fit|refits)(-[0-9a-f]{16}){1,2}")
_LABEL = "label.txt"
_OTHER_FILES = {"values.npy", "description", _LABEL, FOLD_PROGRAM, "columns.json", "messages.txt"}


def fit_files(folder: Path) -> tuple[Path, Path]:
    return folder / "values.npy", folder / "description"


def has_fit(folder: Path) -> bool:
    return all([keep_if_whole(path) for path in fit_files(folder)])  # noqa: C419  # check both


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def files(self) -> list[Path]:
        """Those that heldout wrote. A file that the user has put here is none of them."""
        return [
            self.folder / name
            for name in os.listdir(self.folder)
            if name in _OTHER_FILES or RUN_NAME.fullmatch(name) or name.startswith(PARTIAL_PREFIX)
        ]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)

    @property
    def label(self) -> str:
        path = self.folder / _LABEL
        return path.read_text("utf-8", errors="replace").strip() if path.is_file() else ""

    def label_once(self, text: str) -> None:
        """Say what the draws were first made for. Only people read it."""
        if not self.label:
            write_text(self.folder / _LABEL, f"{date.today()}, {text}\n")

    def remove(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)
        with suppress(OSError):  # it stays if it holds anything else
            self.folder.rmdir()


class Store:
    def __init__(self, results: Path) -> None:
        self.results, self.root = results, results / "draws"

    def fit(self, key: str, length: int = 1) -> Path:
        """`length` is that of chains that were run on, in multiples of the asked one."""
        return self.root / (f"fit-{key}" + f"-{length:016x}" * (length > 1))

    def refits(self, key: str, order: str = "") -> Path:
        """`order` digests the order of the entries, which only the audit settles."""
        return self.root / f"refits-{key}-{order}"

    def released(self, name: str = "*") -> list[Path]:
        """The entries of this name that formats 1 and 2 kept in each model's own folder."""
        return sorted(self.results.glob(f"models/*/draws/{name}"))

    def unused(self, in_use: Collection[str]) -> list[Entry]:
        """`in_use` holds how the names of the entries that are wanted begin."""
        own = sorted(self.root.glob("*"))
        wanted = tuple(in_use)
        if not all(any(folder.name.startswith(start) for folder in own) for start in wanted):
            # Which of an earlier format's refits serve is not known until the folds are planned.
            released = [f for f in self.released() if f.name.startswith("fit-")]
        else:
            released = self.released()
        entries = [
            Entry(folder)
            for folder in own + released
            if _ENTRY_NAME.fullmatch(folder.name)
            and folder.is_dir()
            and not folder.name.startswith(wanted)
        ]
        return [entry for entry in entries if entry.files]
