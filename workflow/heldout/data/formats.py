"""Read workbooks, Parquet and JSON. Their libraries are slow to import, so each loads on use."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import TableOptions
from heldout.core.errors import HeldoutError, listing
from heldout.data.cells import UNCOMPUTED, TypedColumn, cell_text, is_number, stored_column
from heldout.data.delimited import read_delimited, read_text
from heldout.data.frames import label_columns
from heldout.data.layout import SAMPLE_LINES, Line, Sheet, check_size, filled_lines
from heldout.data.names import matches, suggestion

PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".rds", ".rda", ".rdata", ".dta", ".sav", ".feather", ".gz", ".zip")
# CmdStan reads these bare words and Python does not. Strings are matched so as to be left alone.
_AS_PYTHON_JSON = {"Inf": "Infinity", "-NaN": "NaN"}
_STAN_WORDS = re.compile(r'"(?:[^"\\]|\\.)*+"|Inf\b|-NaN')


@contextmanager
def reading(path: Path, content: bytes | None = None) -> Iterator[bytes]:
    """The file's bytes. Its name is put before whatever goes wrong with them."""
    try:
        yield path.read_bytes() if content is None else content
    except FileNotFoundError:
        raise HeldoutError(f"Cannot find {path}. Paths are relative to the config file.") from None
    except OSError as error:
        raise HeldoutError(f"Cannot read {path}: {error.strerror or error}.") from None
    except HeldoutError as error:
        raise HeldoutError(f"Cannot read {path}: {error}") from None


def read_sheet(path: Path, content: bytes, options: TableOptions) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise HeldoutError(f"{suffix} files are not read. Save it as CSV, xlsx or Parquet.")
    return (_read_workbook if suffix in _WORKBOOKS else read_delimited)(content, options)


def _read_workbook(content: bytes, options: TableOptions) -> Sheet:
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which are not read
        try:
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            formulas = load_workbook(io.BytesIO(content), read_only=True)
            sheets = {
                sheet.title: _sheet_lines(sheet, formulas[sheet.title], options.decimal)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible" or options.sheet
            }
            lines = filled_lines(_data_sheet(sheets, options.sheet))
        except HeldoutError:
            raise
        except Exception as error:  # openpyxl passes on whatever zipfile or the XML parser raises
            raise HeldoutError(f"it is not a sound xlsx file ({error}). Save it again.") from None
    left = min(next(i for i, cell in enumerate(line.cells) if cell) for line in lines)
    width = max(len(line.cells) for line in lines)
    return Sheet([Line(n, (cells + [""] * (width - len(cells)))[left:]) for n, cells in lines])


def _sheet_lines(sheet: Any, formulas: Any, decimal: str | None) -> Iterator[Line]:
    for view in (sheet, formulas):
        view.reset_dimensions()  # some writers record a wrong extent, which would cut rows off
    as_typed = enumerate(formulas.iter_rows(), 1)
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [cell_text(cell.value, decimal) for cell in row]
        # A formula that gave "" has the type of text. One that was never computed has not.
        if blanks := [i for i, c in enumerate(row) if c.value is None and c.data_type == "n"]:
            typed = next(typed for position, typed in as_typed if position == number)
            for i in blanks:
                cells[i] = UNCOMPUTED if typed[i].data_type == "f" else ""
        if any(cells):
            yield Line(number, cells)


def _data_sheet(sheets: dict[str, Iterator[Line]], given: str | None) -> Iterator[Line]:
    """The sheet given, or the first with rows of numbers unless another starts the same way."""
    if given:
        if len(found := matches(given, sheets)) != 1:
            raise HeldoutError(f"it has no sheet '{given}'. {suggestion(given, sheets, 'sheets')}")
        return sheets[found[0]]
    tops = {
        name: top for name, lines in sheets.items() if (top := list(islice(lines, SAMPLE_LINES)))
    }
    if not tops:
        raise HeldoutError("it is empty.")
    chosen = max(tops, key=lambda name: sum(any(map(is_number, c)) for _, c in tops[name]) > 1)
    if len(alike := [name for name in tops if tops[name][0].cells == tops[chosen][0].cells]) > 1:
        raise HeldoutError(
            f"the sheets {listing(alike)} have the same columns. Set `sheet` to one."
        )
    return chain(tops[chosen], sheets[chosen])


def read_parquet(content: bytes, options: TableOptions) -> dict[str, TypedColumn]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(content))
        check_size(file.metadata.num_rows)
        table = file.read(use_threads=False)
    except pa.ArrowException as error:
        raise HeldoutError(f"it is not a sound Parquet file ({error}).") from None
    if not table.num_rows:
        raise HeldoutError("it has no data rows.")
    columns: dict[str, TypedColumn] = {}
    labelled = label_columns(table)
    for written, column in zip(table.column_names, table.columns, strict=True):
        name = written.strip()
        if name in columns or pa.types.is_nested(column.type):
            fault = "is not a single column of numbers or text. Rename or flatten it"
            columns[name] = TypedColumn(np.full(len(column), "?", dtype=object), fault, fault)
        elif written in labelled:
            columns[name] = labelled[written]
        elif pa.types.is_floating(column.type):
            columns[name] = TypedColumn(
                np.array(column.to_pylist(), float)
            )  # to_numpy loads pandas
        elif name != "__index_level_0__":
            columns[name] = stored_column(name, column.to_pylist(), options)
    return columns


def read_json(content: bytes) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value:
                raise HeldoutError(f"the key '{key}' appears twice. Keep one.")
        return found

    text = _STAN_WORDS.sub(lambda m: _AS_PYTHON_JSON.get(m[0], m[0]), read_text(content))
    try:
        return json.loads(text, object_pairs_hook=unique)
    except RecursionError:
        raise HeldoutError("its lists are nested too deeply to be Stan data.") from None
    except json.JSONDecodeError as error:
        raise HeldoutError(f"line {error.lineno} is not valid JSON ({error.msg}).") from None


def json_columns(data: dict[str, Any], options: TableOptions) -> dict[str, TypedColumn]:
    """The keys that hold a flat list."""
    columns: dict[str, TypedColumn] = {}
    for key, items in data.items():
        if isinstance(items, list) and not any(isinstance(item, list | dict) for item in items):
            check_size(len(items))
            columns[key] = stored_column(key, items, options)
    return columns
