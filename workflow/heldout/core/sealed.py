"""Files that are written whole and end in a checksum of their content and their name.

The name includes the folder, which holds the key that the content was made for. So a file that is
damaged, cut short or put under another key is never read. Refit jobs import this, so it is light.
"""

from __future__ import annotations

import os
import zlib

from heldout.core.errors import HeldoutError, listing

PARTIAL_PREFIX = ".heldout-partial-"
_SEAL = b"\ncrc32 %08x\n"
_SEAL_BYTES = len(_SEAL % 0)
_BLOCK_BYTES = 1 << 20

discarded: list[str] = []  # the damaged files that this process has removed, to tell the user


class Damaged(HeldoutError):
    """A file of ours is not as it was written."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(f"{path} is damaged or gone. Run the same command, and it is made again.")


def damage_report() -> list[str]:
    """A line on what has been discarded since the last report, if anything has."""
    paths, discarded[:] = discarded[:], []
    return [f"found damaged, and made again: {listing(paths, 3)}."] if paths else []


def partial_name(path: str | os.PathLike[str]) -> str:
    directory, name = os.path.split(path)
    return os.path.join(directory, f"{PARTIAL_PREFIX}{os.urandom(4).hex()}-{name}")


def _name_sum(path: str | os.PathLike[str]) -> int:
    return zlib.crc32(b"/".join(os.fsencode(path).split(b"/")[-2:]))


def write_sealed(path: str | os.PathLike[str], *parts: bytes | memoryview) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial, checksum = partial_name(path), _name_sum(path)
    try:
        with open(partial, "wb") as stream:
            for part in parts:
                checksum = zlib.crc32(part, checksum)
                stream.write(part)
            stream.write(_SEAL % checksum)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)


def read_sealed(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as stream:
            content = stream.read(max(os.fstat(stream.fileno()).st_size - _SEAL_BYTES, 0))
            if stream.read() == _SEAL % zlib.crc32(content, _name_sum(path)):
                return content
    except FileNotFoundError:
        pass
    raise Damaged(path)


def is_whole(path: str | os.PathLike[str]) -> bool:
    """As `read_sealed`, without holding the file in memory."""
    try:
        with open(path, "rb") as stream:
            checksum, left = _name_sum(path), os.fstat(stream.fileno()).st_size - _SEAL_BYTES
            for start in range(0, left, _BLOCK_BYTES):
                checksum = zlib.crc32(stream.read(min(left - start, _BLOCK_BYTES)), checksum)
            return stream.read() == _SEAL % checksum
    except FileNotFoundError:
        return False


def keep_if_whole(path: str | os.PathLike[str]) -> bool:
    """Whether the file can be used. A damaged one is removed, to be made again."""
    # In this order, since another job may finish the file at any moment.
    if not os.path.exists(path):
        return False
    if is_whole(path):
        return True
    os.unlink(path)
    discarded.append(os.fspath(path))
    return False
