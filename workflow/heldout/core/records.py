"""The one codec of typed records: dataclasses as sealed MessagePack, checked against their type."""

import io
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from heldout.core.sealed import Damaged, keep_if_whole, read_sealed, write_sealed

Record = TypeVar("Record")


def _from_numpy(value: Any) -> Any:
    import numpy as np  # here, since most records hold no array

    if isinstance(value, np.generic):
        return value.item()
    np.save(stream := io.BytesIO(), value, allow_pickle=False)
    return stream.getvalue()


def _to_numpy(_: type, content: bytes) -> Any:
    import numpy as np

    return np.load(io.BytesIO(content))


def encode(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_from_numpy)


def save_record(path: Path, record: object) -> None:
    write_sealed(path, encode(record))


def load_record(path: Path, kind: type[Record]) -> Record:
    try:
        return msgspec.msgpack.decode(read_sealed(path), type=kind, dec_hook=_to_numpy)
    except msgspec.DecodeError:  # another version of heldout wrote it
        raise Damaged(path) from None


def find_record(path: Path, kind: type[Record]) -> Record | None:
    try:
        return load_record(path, kind)
    except Damaged:
        return None


def recover_record(path: Path, kind: type[Record]) -> Record | None:
    """As `find_record`, for a record that can be made again: a damaged one is discarded."""
    return find_record(path, kind) if keep_if_whole(path) else None
