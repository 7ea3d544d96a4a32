"""Digests, and writes that leave the whole file or none."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heldout.refit.runner import partial_name


def _plain(value: Any) -> Any:
    """What JSON can hold of a NumPy array, or of a date that YAML has read."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[
        :16
    ]


def file_digest(path: str | Path) -> str | None:
    """None if there is no such file."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the writing succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(partial_name(str(path)))
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent, default=_plain))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_json_if_whole(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return {}
