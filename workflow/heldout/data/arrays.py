"""Read the file behind `{file: path}`: a block of numbers, with or without names around it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import TableOptions
from heldout.core.errors import HeldoutError
from heldout.data import formats, layout
from heldout.data.cells import MISSING, TypedColumn, is_number


def read_array(path: Path, content: bytes, options: TableOptions, variable: str) -> Any:
    """A table's numbers as a matrix, or a JSON value (the key `variable`, if there is one)."""
    if path.suffix.lower() == ".json":
        data = formats.read_json(content)
        if not isinstance(data, dict) or "1" in data:  # Stan writes a tuple as {"1": ...}
            return data
        if variable not in data and len(data) != 1:
            raise HeldoutError(f"it has no key '{variable}'.")
        return data.get(variable, next(iter(data.values())))
    if path.suffix.lower() in formats.PARQUET:
        return _matrix(formats.read_parquet(content, options))
    sheet = formats.read_sheet(path, content, options)
    if options.header is None:
        options = _with_header(sheet.lines, options)
    return _matrix(layout.named_columns(sheet, options))


def _with_header(lines: list[layout.Line], options: TableOptions) -> TableOptions:
    (number, cells), *rest = lines
    first_column = [line.cells[0] for line in rest]
    words = [cell not in MISSING and not is_number(cell) for cell in cells]
    # A word in the corner alone is a row name, unless the lines below it start with numbers.
    named_rows = len(cells) > 1 and not any(map(is_number, first_column))
    if any(words[named_rows:]) and not any(map(is_number, cells[1:])):
        return options
    counting = [str(i) for i in range(len(cells))]
    if len(cells) > 2 and cells == counting:
        raise HeldoutError(
            f"line {number} could be data or column numbers. Set `header` to false or true."
        )
    # After an empty corner, numbers are names if they count up or repeat the row names.
    names = (counting[:-1], counting[1:] if len(cells) > 2 else None, first_column)
    header = bool(rest) and not cells[0] and cells[1:] in names
    return replace(options, header=header, footer=options.footer or 0)


def _matrix(columns: dict[str, TypedColumn]) -> np.ndarray:
    kept = []
    for position, (name, column) in enumerate(columns.items()):
        if name == layout.ROW_NAMES:
            continue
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
