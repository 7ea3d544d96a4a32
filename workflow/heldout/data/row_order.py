"""Put a table's rows in the order of their groups, as padded and ragged programs take them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.arrangement import Arrangement
from heldout.data.dates import time_order
from heldout.data.groups import Groups
from heldout.data.inputs import Input
from heldout.data.table import Table


def rows_by_group(groups: Groups, column: str | None, table: Table) -> np.ndarray:
    """The rows' positions, group after group, and within each in the order of `column`."""
    if not column:
        return np.argsort(groups.of_row, stable=True)
    times = time_order(table, column)
    order = np.lexsort((times, groups.of_row))
    tied = (np.diff(groups.of_row[order]) == 0) & (np.diff(times[order]) == 0)
    for first in np.flatnonzero(tied)[:1]:
        raise HeldoutError(
            f"`order_by`: rows {' and '.join(map(str, table.rows[order[first:][:2]]))} "
            f"have the same '{groups.column}' and '{column}', so their order is open. Give a "
            "column that counts through each group, or leave it out to keep the table's order."
        )
    return order


def put_in_order(
    arrangement: Arrangement, found: Mapping[str, Input], values: dict[str, Any]
) -> Arrangement:
    """Gather by group the values of each variable that has one for each row."""
    if not arrangement.by:
        return arrangement
    axes = {name: given.row_axis for name, given in found.items() if given.row_axis is not None}
    arrangement = replace(arrangement, row_axes=axes)
    if arrangement.order == sorted(arrangement.order):
        return arrangement
    row_sizes = {str(found[name].row_size) for name in axes}
    for name, given in found.items():
        if name in axes:
            names_rows = given.type.base == "int" and str(given.type.upper) in row_sizes
            values[name] = np.take(values[name], arrangement.order, axes[name]).tolist()
        else:
            by_row = not row_sizes.isdisjoint(map(str, given.type.shape))
            names_rows = by_row and given.repeated is None
        if names_rows:
            raise HeldoutError(
                f"The rows are put in the order of '{arrangement.by}', and {name} ({given.type}) "
                f"cannot follow them. Sort the table in the order of index({arrangement.by})."
            )
    return arrangement
