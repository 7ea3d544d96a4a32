"""Work out what fills one Stan variable, before the sizes are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import TableOptions
from heldout.core.errors import HeldoutError
from heldout.data.arrays import read_array
from heldout.data.expressions import used_columns
from heldout.data.formats import reading
from heldout.data.grammar import quoted
from heldout.data.interpreter import Interpreter, indexed
from heldout.data.maths import Value
from heldout.data.table import Table
from heldout.language import syntax

_ENTRY = "its entry in inputs"


@dataclass
class Input:
    """What fills a variable: `parts` (values of `texts`) or else `data`, shaped as declared.

    `row_axis` is the dimension that runs over the table's rows, once that is known. `rows`
    is the row of each value of a padded array.
    """

    type: syntax.Type
    origin: str
    data: Any = None
    texts: list[str] = field(default_factory=list)
    parts: list[Value] = field(default_factory=list)
    row_axis: int | None = None
    repeated: float | None = None
    rows: np.ndarray | None = None

    @property
    def row_size(self) -> syntax.Node | None:
        return None if self.row_axis is None else self.type.shape[self.row_axis]

    @property
    def group_count(self) -> syntax.Node | None:
        """The J of `array[N] int<upper=J>`."""
        kind = self.type
        return kind.upper if kind.base == "int" and kind.upper not in kind.shape else None

    @property
    def headings(self) -> list[str]:
        """What each column holds, if the first dimension runs over the table's rows."""
        parts = zip(self.texts, self.parts, strict=False) if self.row_axis == 0 else ()
        return [h for text, p in parts for h in (p.headings if p.data.ndim == 2 else [text])]

    @property
    def widths(self) -> list[int]:
        return [part.data.shape[1] if part.data.ndim == 2 else 1 for part in self.parts]


def is_opaque(kind: syntax.Type) -> bool:
    """Tuples and complex numbers pass to Stan as they are."""
    return bool(kind.members) or kind.base.startswith("complex")


def expressions_in(entry: Any, table: Table) -> Iterator[str]:
    if isinstance(entry, str) and (entry in table.columns or entry not in (table.json or {})):
        yield entry
    elif isinstance(entry, list):
        for item in entry:
            yield from expressions_in(item, table)


def from_file(
    declared: syntax.Declare, entry: Mapping[str, Any], base: Path, contents: dict[Path, bytes]
) -> Input:
    """`contents` keeps each file's bytes, so that two variables cannot read two versions."""
    path = base / str(entry["file"])
    options = TableOptions(**{key: value for key, value in entry.items() if key != "file"})
    with reading(path, contents.get(path)) as contents[path]:
        data = read_array(path, contents[path], options, declared.name)
    if isinstance(data, np.ndarray):
        data = (data.ravel() if len(declared.type.shape) < 2 and 1 in data.shape else data).tolist()
    return _from_constant(data, declared.type, path.name)


def from_entry(entry: Any, kind: syntax.Type, table: Table) -> Input:
    if isinstance(entry, str) and table.json and entry in table.json:
        return _from_key(entry, table.json[entry], kind, table)
    if is_opaque(kind):
        if not isinstance(entry, list | Mapping):
            raise HeldoutError(f"a {kind.base} comes from JSON. Give {{file: PATH}}.")
        return Input(kind, _ENTRY, entry)
    if isinstance(entry, str) or (kind.shape and str(entry) in table.columns):
        return _from_expressions([str(entry)], kind, table, listed=False)
    if isinstance(entry, int | float):
        return _from_number(float(entry), kind, _ENTRY)
    if not isinstance(entry, list):
        raise HeldoutError(
            f"{entry!r} cannot fill it. Give a column, an expression, a number, a list, "
            "{file: path}, or values by group, as in {pad: COLUMN, by: GROUP}."
        )
    flat = all(isinstance(item, str | int | float) for item in entry)
    if flat and (len(kind.shape) == 2 or any(isinstance(item, str) for item in entry)):
        return _from_expressions([str(item) for item in entry], kind, table, listed=True)
    found = _from_constant(_numbers_in(entry, table), kind, "its list in inputs")
    found.texts = [text for text in expressions_in(entry, table) if used_columns(text, table)]
    return found


def _numbers_in(entry: Any, table: Table) -> Any:
    if isinstance(entry, list):
        return [_numbers_in(item, table) for item in entry]
    return Interpreter(entry, table).result().data.tolist() if isinstance(entry, str) else entry


def _from_number(number: float, kind: syntax.Type, origin: str) -> Input:
    if kind.shape:
        return Input(kind, origin, repeated=number)
    return Input(kind, origin, np.array(number))


def _from_key(key: str, data: Any, kind: syntax.Type, table: Table) -> Input:
    origin = f"the key '{key}' of {table.path.name}"
    if key not in table.columns or len(kind.shape) != 1 or is_opaque(kind):
        return _from_constant(data, kind, origin)
    # NaN is a value that Stan accepts, as padding say; null and "NA" are not.
    column, missing = table.columns[key], np.flatnonzero(table.missing(key))
    if column.dtype == object or any(str(data[i]).lower() != "nan" for i in missing):
        return _from_expressions([quoted(key)], kind, table, listed=False)
    return Input(kind, origin, column, texts=[quoted(key)], row_axis=0)


def _from_constant(data: Any, kind: syntax.Type, origin: str) -> Input:
    if is_opaque(kind):
        return Input(kind, origin, data)
    try:
        array = np.array(data, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise HeldoutError(f"{origin} must hold only numbers, in rows of equal length.") from None
    if None in np.array(data, dtype=object):
        raise HeldoutError(f"{origin} has a missing value. Fill it in.")
    rank = len(kind.shape)
    if array.size == 1 and max(array.ndim, rank) == 1:
        array = array.reshape((1,) * rank)  # R does not tell a number from a vector of one
    if array.ndim != rank and (array.size or array.ndim > rank):
        found = " × ".join(map(str, array.shape)) + " values" if array.ndim else "one number"
        raise HeldoutError(f"it has {rank} dimension(s), but {origin} gives {found}.")
    return Input(kind, origin, array)


def _from_expressions(texts: list[str], kind: syntax.Type, table: Table, listed: bool) -> Input:
    parts = [Interpreter(text, table).result() for text in texts]
    origin = f"[{', '.join(texts)}]" if listed else f"'{texts[0]}'"
    rank = len(kind.shape)
    for text, part in zip(texts, parts, strict=True):
        if part.is_text and not part.data.ndim:
            raise HeldoutError(f"{text} is text. A column's name takes backticks, not quotes.")
        if part.is_text and (kind.base != "int" or not rank):
            raise HeldoutError(
                f"'{text}' is text (such as '{part.data[0]}'), which fills only integer arrays. "
                f'Use dummies({text}) in a matrix, or a test such as {text} == "{part.data[0]}".'
            )
        if part.data.ndim > 1 and rank != 2:
            raise HeldoutError(f"'{text}' gives several columns, so it can only fill a matrix.")
    parts = [indexed(part, table) if part.is_text else part for part in parts]
    per_row = any(part.data.ndim for part in parts)
    if rank == 2 and (per_row or listed):
        found = Input(kind, origin, parts=parts)
    elif listed and not per_row:
        found = _from_constant([float(part.data) for part in parts], kind, origin)
    elif not per_row or (rank == 0 and len(parts) == 1 and len(np.unique(parts[0].data)) == 1):
        found = _from_number(float(parts[0].data.flat[0]), kind, origin)
    elif rank == 1 and len(parts) == 1:
        found = Input(kind, origin, parts=parts, row_axis=0)
    elif rank == 0:
        raise HeldoutError(
            f"it is one number, but {origin} differs between rows. Give a number or a summary."
        )
    else:
        raise HeldoutError(
            f"it has {rank} dimension(s), but {origin} gives {len(parts)} column(s) of the table."
            + " Give it as {file: path} in JSON." * (rank > 2)
        )
    found.texts = texts if any(used_columns(text, table) for text in texts) else []
    return found
