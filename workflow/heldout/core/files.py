"""Digests, and writes that leave the whole file or none."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.core.sealed import partial_name


def _plain(value: Any) -> Any:
    return vars(value) if is_dataclass(value) else value.tolist()


def to_json(value: Any, **options: Any) -> str:
    """Of plain values, records and NumPy arrays."""
    return json.dumps(value, default=_plain, **options)


def digest(*parts: Any) -> str:
    """Stored draws are named by this, so it must never change."""
    return hashlib.sha256(to_json(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str | None:
    """None if there is no such file."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def require_unchanged(digests: Mapping[str, str]) -> None:
    for path, sha256 in digests.items():
        if (file_digest(path) or "") != sha256:
            raise HeldoutError(f"{path} changed while it was in use. Run the same command again.")


@contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """A path beside `path` to write to, which is removed unless it has been moved."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(partial_name(path))
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the writing succeeds."""
    with partial_file(path) as partial:
        yield partial
        partial.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
