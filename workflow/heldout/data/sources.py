"""Work out what fills one Stan variable, before the sizes are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.arrays import read_array
from heldout.data.expressions import used_columns
from heldout.data.formats import reading
from heldout.data.grammar import quoted
from heldout.data.interpreter import Interpreter
from heldout.data.maths import Value
from heldout.data.table import Table
from heldout.language import syntax


@dataclass
class Source:
    """What fills a variable: `parts` (values of `texts`) or else `data`, shaped as declared.

    `row_axis` is the dimension that runs over the table's rows, once that is known.
    """

    type: syntax.Type
    origin: str
    data: Any = None
    texts: list[str] = field(default_factory=list)
    parts: list[Value] = field(default_factory=list)
    row_axis: int | None = None
    repeated: float | None = None


def is_opaque(kind: syntax.Type) -> bool:
    """Tuples and complex numbers pass to Stan as they are."""
    return bool(kind.members) or kind.base.startswith("complex")


def default_name(name: str, declarations: Mapping[str, syntax.Declare], table: Table) -> str | None:
    """The column or JSON key that a variable with no entry takes."""
    if table.json is not None and name in table.json:
        return name
    kind = declarations[name].type
    header = table.resolve(name)
    if header is None or is_opaque(kind) or len(kind.shape) > 1:
        return None
    if not kind.shape:
        # A column n, of trials say, is not the size N.
        is_size = name in syntax.names(*(other.type for other in declarations.values()))
        return header if header == name and not (is_size and kind.base == "int") else None
    taken = header != name and header in declarations and declarations[header].type.shape
    return None if taken else header


def expressions_in(entry: Any, table: Table) -> Iterator[str]:
    if isinstance(entry, str) and (entry in table.columns or entry not in (table.json or {})):
        yield entry
    elif isinstance(entry, list):
        for item in entry:
            yield from expressions_in(item, table)


def from_table(header: str, kind: syntax.Type, table: Table) -> Source:
    if table.json is not None and header in table.json:
        return _from_key(header, kind, table)
    return _from_expressions([quoted(header)], kind, table, listed=False)


def from_entry(
    name: str, entry: Any, kind: syntax.Type, table: Table, base: Path, files: dict[Path, bytes]
) -> Source:
    if isinstance(entry, Mapping) and set(entry) == {"file"} and entry["file"]:
        return _from_file(name, base / str(entry["file"]), kind, files)
    if isinstance(entry, str) and entry in (table.json or {}):
        return _from_key(entry, kind, table)
    if is_opaque(kind):
        if not isinstance(entry, list | Mapping):
            raise HeldoutError(f"a {kind.base} comes from JSON. Give {{file: {name}.json}}.")
        return Source(kind, "its entry in inputs", entry)
    if isinstance(entry, str) or (kind.shape and str(entry) in table.columns):
        return _from_expressions([str(entry)], kind, table, listed=False)
    if isinstance(entry, int | float):
        return _from_number(float(entry), kind, "its entry in inputs")
    if not isinstance(entry, list):
        raise HeldoutError(
            f"{entry!r} cannot fill it. Give a column, an expression, a number, a list, "
            "or {file: path}."
        )
    flat = all(isinstance(item, str | int | float) for item in entry)
    if flat and (len(kind.shape) == 2 or any(isinstance(item, str) for item in entry)):
        return _from_expressions([str(item) for item in entry], kind, table, listed=True)
    source = _from_constant(_numbers_in(entry, table), kind, "its list in inputs")
    source.texts = [text for text in expressions_in(entry, table) if used_columns(text, table)]
    return source


def _numbers_in(entry: Any, table: Table) -> Any:
    """YAML reads 1e-3 as text, so text in a nested list is evaluated."""
    if isinstance(entry, list):
        return [_numbers_in(item, table) for item in entry]
    return Interpreter(entry, table).result().data.tolist() if isinstance(entry, str) else entry


def _from_number(number: float, kind: syntax.Type, origin: str) -> Source:
    if kind.shape:
        return Source(kind, origin, repeated=number)
    return Source(kind, origin, np.array(number))


def _from_file(name: str, path: Path, kind: syntax.Type, files: dict[Path, bytes]) -> Source:
    with reading(path, files.get(path)) as content:
        files[path] = content
        data = read_array(path, content, name)
    if isinstance(data, np.ndarray) and len(kind.shape) < 2 and 1 in data.shape:
        data = data.ravel()
    return _from_constant(data, kind, path.name)


def _from_key(key: str, kind: syntax.Type, table: Table) -> Source:
    assert table.json is not None
    data, column = table.json[key], table.columns.get(key)
    flat = column is not None and len(kind.shape) == 1 and not is_opaque(kind)
    if column is not None and flat:
        # NaN is a value that Stan accepts, as padding say; null and "NA" are not.
        missing = np.flatnonzero(table.missing(key))
        if column.dtype == object or any(str(data[i]).lower() != "nan" for i in missing):
            return _from_expressions([quoted(key)], kind, table, listed=False)
        data = column
    source = _from_constant(data, kind, f"the key '{key}' of {table.path.name}")
    if flat:
        source.texts, source.row_axis = [quoted(key)], 0
    return source


def _has_null(data: Any) -> bool:
    return any(map(_has_null, data)) if isinstance(data, list) else data is None


def _from_constant(data: Any, kind: syntax.Type, origin: str) -> Source:
    if is_opaque(kind):
        return Source(kind, origin, data.tolist() if isinstance(data, np.ndarray) else data)
    if _has_null(data):
        raise HeldoutError(f"{origin} has a missing value. Fill it in.")
    try:
        array = np.array(data, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise HeldoutError(f"{origin} must hold only numbers, in rows of equal length.") from None
    rank = len(kind.shape)
    if array.size == 1 and max(array.ndim, rank) == 1:
        array = array.reshape((1,) * rank)  # R does not tell a number from a vector of one
    if array.ndim != rank and (array.size or array.ndim > rank):
        found = " × ".join(map(str, array.shape)) + " values" if array.ndim else "one number"
        raise HeldoutError(f"it has {rank} dimension(s), but {origin} gives {found}.")
    return Source(kind, origin, array)


def _from_expressions(texts: list[str], kind: syntax.Type, table: Table, listed: bool) -> Source:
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
    per_row = any(part.data.ndim for part in parts)
    if rank == 2 and (per_row or listed):
        source = Source(kind, origin, parts=parts)
    elif not per_row:
        numbers = [float(part.data) for part in parts]
        if listed:
            source = _from_constant(numbers, kind, origin)
        else:
            source = _from_number(numbers[0], kind, origin)
    elif rank == 1 and len(parts) == 1:
        source = Source(kind, origin, parts=parts, row_axis=0)
    elif rank == 0 and len(parts) == 1 and len(set(parts[0].data.tolist())) == 1:
        source = Source(kind, origin, np.array(parts[0].data[0]))
    elif rank == 0:
        raise HeldoutError(
            f"it is one number, but {origin} differs between rows. Give a number or a summary."
        )
    else:
        raise HeldoutError(
            f"it has {rank} dimension(s), but {origin} gives {len(parts)} column(s) of the table."
            + " Give it as {file: path} in JSON." * (rank > 2)
        )
    if any(used_columns(text, table) for text in texts):
        source.texts = texts
    return source
