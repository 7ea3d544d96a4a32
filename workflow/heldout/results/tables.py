"""Result tables as CSV that is safe to open in a spreadsheet and reads back unchanged."""

import csv
import re
from collections.abc import Iterable
from os import PathLike

import pandas as pd

# A leading apostrophe is escaped too, or reading could not tell it from one that was added.
_NEEDS_APOSTROPHE = re.compile(r"['\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_LABELS = ("model", "unit")
# From 3.1, pandas reads floats exactly without being asked, and warns if it is asked.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def write_table(path: str | PathLike[str], frame: pd.DataFrame) -> None:
    """Write the columns unrounded, as UTF-8, with missing values empty."""
    header = [_text(str(name)) for name in frame.columns]
    columns = [_cells(frame.iloc[:, index]) for index in range(frame.shape[1])]
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.write(_line(header))
        file.writelines(map(_line, zip(*columns, strict=True)))


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """The inverse of `write_table`.

    `model` is always text. `unit` is integer if every unit is a plainly written integer.
    """
    with open(path, encoding="utf-8-sig", newline="") as file:
        header = next(csv.reader(file), [])
    if not header:
        return pd.DataFrame()
    frame = pd.read_csv(
        path,
        header=0,
        names=range(len(header)),
        dtype={index: str for index, name in enumerate(header) if name in _LABELS},
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        low_memory=False,
        **_EXACT_FLOATS,
    )
    for index, name in enumerate(header):
        column = frame[index]
        if pd.api.types.is_numeric_dtype(column):
            continue
        column = column.map(_restore, na_action="ignore")
        if name == "unit" and all(_PLAIN_INTEGER.fullmatch(str(u)) for u in column.unique()):
            column = column.astype("int64")
        frame[index] = column
    frame.columns = [_restore(name) for name in header]
    return frame


def _cells(column: pd.Series) -> list[str]:
    present = column.notna().tolist()
    write = str if pd.api.types.is_numeric_dtype(column) else _cell
    return [write(value) if p else "" for value, p in zip(column.tolist(), present, strict=True)]


def _cell(value: object) -> str:
    return str(value) if pd.api.types.is_number(value) else _text(str(value))


def _text(text: str) -> str:
    if _NEEDS_APOSTROPHE.match(text):
        text = "'" + text
    # Before Python 3.13 the csv module leaves a bare "\r" unquoted when lines end in "\n".
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _line(cells: Iterable[str]) -> str:
    return (",".join(cells) or '""') + "\n"


def _restore(value: object) -> object:
    return value.removeprefix("'") if isinstance(value, str) else value
