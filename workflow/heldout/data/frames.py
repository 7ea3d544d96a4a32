"""A DataFrame as a Parquet file, with a note that lets its labels and categories be read back.

Other Parquet files have no such note, and their text is typed by its looks, as a CSV file's is.
"""

import io
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data.cells import TypedColumn, cell_text, is_number, number
from heldout.data.layout import ROW_NAMES, check_size

if TYPE_CHECKING:  # reading a table needs neither
    import pandas as pd
    import pyarrow as pa

_NOTE = b"heldout"
_PADDED = re.compile(r"0\d+")


def frame_as_parquet(frame: "pd.DataFrame") -> bytes:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    check_size(len(frame))
    frame = _with_index_as_columns(frame)
    frame = pd.DataFrame({name: _storable(column) for name, column in frame.items()})
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    note: dict[str, Any] = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = [cell_text(level, None) for level in column.cat.categories.tolist()]
            note[name] = {"levels": levels, "ordered": bool(column.cat.ordered)}
        elif pd.api.types.infer_dtype(column) == "string":
            note[name] = {}
    table = table.replace_schema_metadata(table.schema.metadata | {_NOTE: json.dumps(note)})
    pq.write_table(table, written := io.BytesIO())
    return written.getvalue()


def _with_index_as_columns(frame: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    names = [
        "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise HeldoutError(f"it has several columns called {listing(twice)}. Rename them.")
    index, frame = frame.index, frame.set_axis(names, axis=1).reset_index(drop=True)
    if index.names == [None] and index.equals(pd.RangeIndex(len(index))):
        return frame
    for level, given in enumerate(index.names):
        unnamed = ROW_NAMES if index.nlevels == 1 else f"level_{level}"
        if (name := unnamed if given is None else str(given)) not in frame:
            frame[name] = index.get_level_values(level)
    return frame


def _storable(column: "pd.Series") -> "pd.Series":
    """What Parquet cannot hold as single numbers, dates or text becomes text."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(_storable(pd.Series(column.cat.categories)).array)
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    if isinstance(column.dtype, pd.PeriodDtype) and column.array.freqstr.startswith("W"):
        return column.dt.start_time  # as text, a week is two dates
    if not isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        try:
            if not isinstance(pa.array(column, from_pandas=True).type, pa.BaseExtensionType):
                return column
        except (pa.ArrowException, OverflowError, TypeError):
            pass
    return column.astype(object).map(str, na_action="ignore")


def label_columns(table: "pa.Table") -> dict[str, TypedColumn]:
    """The text and the categories of a table that `frame_as_parquet` wrote."""
    note = json.loads((table.schema.metadata or {}).get(_NOTE, "{}"))
    return {
        name: _label_column(table[name].to_pylist(), **note[name])
        for name in table.column_names
        if name in note
    }


def _label_column(
    items: Sequence[object], levels: Sequence[str] = (), ordered: bool = False
) -> TypedColumn:
    """Text becomes numbers only if their spelling can be had back, so that 007 stays 007."""
    cells, levels = [_text(item) for item in items], [_text(level) for level in levels]
    distinct = [text for text in dict.fromkeys([*levels, *cells]) if text]
    numbers = {text: x for text in distinct if (x := _plain_number(text)) is not None}
    if len(set(numbers.values())) == len(distinct):
        values = np.array([numbers.get(cell, math.nan) for cell in cells], dtype=float)
        return TypedColumn(
            values, levels=tuple(numbers.values()) if levels else (), ordered=ordered
        )
    values = np.array([cell or None for cell in cells], dtype=object)
    if levels:
        return TypedColumn(values, levels=tuple(distinct), ordered=ordered)
    # Counts that came in as text, beside a stray word, must not be numbered as labels unasked.
    if 2 * sum(map(is_number, distinct)) > len(distinct) and not any(
        map(_PADDED.fullmatch, distinct)
    ):
        odd = next((text for text in distinct if text not in numbers), distinct[0])
        return TypedColumn(
            values,
            f"looks numeric, but is text such as '{odd}'. Convert it with pandas.to_numeric or, "
            'if the values are labels, with .astype("category")',
        )
    return TypedColumn(values)


def _text(item: object) -> str:
    return unicodedata.normalize("NFC", cell_text(item, None))


def _plain_number(text: str) -> float | None:
    value = number(text, ".")
    if value is None or not math.isfinite(value):
        return None
    return value if text in (repr(value), repr(value).removesuffix(".0"), "True", "False") else None
