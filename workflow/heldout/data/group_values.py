"""A value for each group: from a column that is constant within it, or from a second table."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data import maths, names
from heldout.data.groups import Groups
from heldout.data.interpreter import Interpreter
from heldout.data.maths import Value
from heldout.data.table import Table, label


def one_row_a_group(table: Table, groups: Groups, columns: Collection[str]) -> Table:
    first = groups.first_rows()
    for column in sorted(columns):
        table.require_complete(column)
        table.refuse_alike(column)
        advice = f" For its mean in each, write `summary: mean({column})` in place of `value`."
        _require_constant(table.columns[column], f"the column '{column}'", groups, table, advice)
    return _rows(table, first)


def joined(second: Table, column: str, groups: Groups) -> Table:
    """The rows of `second` whose `column` holds the groups' labels, in the groups' order."""
    if second.json is not None:
        raise HeldoutError("Stan JSON has no labels to join on. Give a table.")
    header = second.header(column)
    rows: dict[str, list[int]] = {}
    for row in np.flatnonzero(~second.missing(header)).tolist():
        rows.setdefault(label(second.columns[header][row]), []).append(row)
    if absent := [name for name in groups.labels if name not in rows]:
        raise HeldoutError(
            f"{second.path.name} has no row whose '{header}' is {listing(absent)}. "
            f"{names.suggestion(absent[0], rows, 'labels')}"
        )
    for name in (name for name in groups.labels if len(rows[name]) > 1):
        raise HeldoutError(
            f"{second.path.name} has '{name}' in rows {listing(second.rows[rows[name]])}. Keep one "
            f"row for each {groups.column}."
        )
    return _rows(
        replace(second, can_drop=False), np.array([rows[name][0] for name in groups.labels])
    )


def summarised(text: str, table: Table, groups: Groups) -> Value:
    """An expression such as `min(rt)`, with each summary taken within each group."""
    first, value = groups.first_rows(), _WithinGroups(text, table, groups).result()
    if value.is_text or value.data.ndim != 1:
        raise HeldoutError(f"'{text}' should summarise a column, as `mean(age)` does.")
    advice = " Use a summary such as mean() or min()."
    _require_constant(value.data, f"'{text}'", groups, table, advice)
    return Value(value.data[first])


class _WithinGroups(Interpreter):
    def __init__(self, text: str, table: Table, groups: Groups) -> None:
        super().__init__(text, table)
        self.groups = groups

    def summarise(self, function: str, data: np.ndarray) -> np.ndarray:
        of_row, ends = self.groups.of_row, np.cumsum(self.groups.sizes)[:-1]
        parts = np.split(data[np.argsort(of_row, kind="stable")], ends)
        return np.array([maths.SUMMARIES[function](part) for part in parts])[of_row]


def _require_constant(
    values: np.ndarray, what: str, groups: Groups, table: Table, advice: str
) -> None:
    first = groups.first_rows()[groups.of_row]
    for row in np.flatnonzero(values != values[first])[:1]:
        group, pair = groups.labels[groups.of_row[row]], (first[row], row)
        places = " and ".join(f"{label(values[i])} in row {table.rows[i]}" for i in pair)
        raise HeldoutError(f"{what} varies within {groups.column} '{group}': {places}.{advice}")


def _rows(table: Table, positions: np.ndarray) -> Table:
    columns = {name: values[positions] for name, values in table.columns.items()}
    return replace(table, columns=columns, rows=table.rows[positions])
