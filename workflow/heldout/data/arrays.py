"""Read the file behind `{file: path}`: a block of numbers, with or without names around it."""

from pathlib import Path
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data import formats, layout
from heldout.data.cells import MISSING, TypedColumn, is_number, typed_columns


def read_array(path: Path, content: bytes, variable: str) -> Any:
    """A table's numbers as a matrix, or a JSON value (the key `variable`, if there is one)."""
    if path.suffix.lower() == ".json":
        data = formats.read_json(content)
        if not isinstance(data, dict) or "1" in data:  # Stan writes a tuple as {"1": ...}
            return data
        if variable not in data and len(data) != 1:
            raise HeldoutError(f"it has no key '{variable}'.")
        return data.get(variable, next(iter(data.values())))
    if path.suffix.lower() in formats.PARQUET:
        return _matrix(formats.read_parquet(content))
    return _matrix(_columns(formats.read_sheet(path, content)))


def _columns(sheet: layout.Sheet) -> dict[str, TypedColumn]:
    first, *rest = sheet.lines
    cells = first.cells
    words = [cell not in MISSING and not is_number(cell) for cell in cells]
    # A word in the corner alone is a row name, unless the lines below it start with numbers.
    named_rows = len(cells) > 1 and not any(is_number(line.cells[0]) for line in rest)
    if any(words[named_rows:]) and not any(map(is_number, cells[1:])):
        columns = layout.named_columns(sheet)
        return {name: column for name, column in columns.items() if name != layout.ROW_NAMES}
    numbered = len(cells) > 2 and cells == [str(i) for i in range(len(cells))]
    if numbered:
        raise HeldoutError(
            f"line {first.number} could be data or column numbers. Give the file a header of words."
        )
    lines, skip = sheet.lines, 0
    if rest and cells[1:] and not cells[0] and cells[1:] == _expected_header(cells, rest):
        lines, skip = rest, 1
    width = max(i + 1 for i, cell in enumerate(lines[0].cells) if cell or i == 0)
    names = [str(position + 1) for position in range(width)]
    layout.check_widths(names, lines)
    if width == 1:
        lines = layout.with_gaps(lines[0].number - 1, lines)
    by_name = {names[i]: [line.cells[i] for line in lines] for i in range(skip, width)}
    return typed_columns(by_name, [line.number for line in lines], "line", sheet.separator)


def _expected_header(cells: list[str], rest: list[layout.Line]) -> list[str]:
    """After an empty corner, numbers are names if they count up or repeat the row names."""
    start = int(cells[1] != "0" and len(cells) > 2)
    counting = [str(start + i) for i in range(len(cells) - 1)]
    return counting if cells[1:] == counting else [line.cells[0] for line in rest]


def _matrix(columns: dict[str, TypedColumn]) -> np.ndarray:
    kept = []
    for position, (name, column) in enumerate(columns.items()):
        if column.fault:
            raise HeldoutError(f"column {name} {column.fault.partition('. If ')[0]}.")
        if column.values.dtype == object:
            if position == 0 and len(columns) > 1:
                continue  # row names
            raise HeldoutError(f"column {name} holds text, and only numbers can be used.")
        if (missing := np.flatnonzero(np.isnan(column.values))).size:
            raise HeldoutError(f"column {name} has no value in row {missing[0] + 1}. Fill it in.")
        kept.append(column.values)
    if not kept:
        raise HeldoutError("it holds no numbers.")
    return np.column_stack(kept)
