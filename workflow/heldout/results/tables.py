"""Result tables as CSV that is safe to open in a spreadsheet and reads back unchanged."""

import csv
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

# A leading apostrophe is escaped too, or reading could not tell it from one that was added.
_NEEDS_APOSTROPHE = re.compile(r"['\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# From 3.1, pandas reads floats exactly without being asked, and warns if it is asked.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def write_table(path: str | PathLike[str], frame: pd.DataFrame) -> None:
    Path(path).write_bytes(table_text(frame).encode())


def table_text(frame: pd.DataFrame) -> str:
    """The columns unrounded, with missing values empty."""
    frame = frame.rename(columns=_guard)
    texts = frame.select_dtypes(exclude=["number", "bool"]).map(_guard)
    frame[texts.columns] = texts
    # Before Python 3.13 the csv module may leave a bare "\r" unquoted when lines end in "\n".
    returns = any("\r" in str(cell) for cell in {*frame.columns, *texts.to_numpy().flat})
    quoting = csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL
    return frame.to_csv(index=False, lineterminator="\n", quoting=quoting)


def read_table(path: str | PathLike[str], texts: Iterable[str] = ()) -> pd.DataFrame:
    """The inverse of `write_table`.

    `model` and `texts` are text, but `unit` is integer if every unit is a plainly written one.
    """
    frame = pd.read_csv(
        path,
        dtype=dict.fromkeys(["model", "unit", *texts], str),
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        low_memory=False,
        **_EXACT_FLOATS,
    )
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        if any(str(value)[:1] == "'" for value in frame[name].unique()):
            frame[name] = frame[name].map(_restore, na_action="ignore")
    if "unit" in frame and all(_PLAIN_INTEGER.fullmatch(str(u)) for u in frame["unit"].unique()):
        frame["unit"] = frame["unit"].astype("int64")
    return frame.rename(columns=_restore)


def _guard(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NEEDS_APOSTROPHE.match(value) else value


def _restore(value: object) -> object:
    return value.removeprefix("'") if isinstance(value, str) else value
