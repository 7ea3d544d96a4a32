"""A pandas Series or DataFrame that stands as an entry of `inputs`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from heldout.core.errors import HeldoutError


def as_entry(given: pd.Series | pd.DataFrame, data: Any) -> Any:
    """Columns of `data` by their names, so that the audit knows them; anything else by position."""
    if isinstance(data, pd.DataFrame):
        columns = [*given.items()] if isinstance(given, pd.DataFrame) else [(given.name, given)]
        if columns and all(isinstance(n, str) and x.equals(data.get(n)) for n, x in columns):
            return [name for name, _ in columns] if isinstance(given, pd.DataFrame) else given.name
        _require_order(given.index, data)
    return given.reset_index(drop=True)


def _require_order(index: pd.Index, data: pd.DataFrame) -> None:
    """pandas would pair them by their labels, and Stan pairs them by position."""
    orders = dict(_orders(index, data))
    if orders and not any(list(index) == order for order in orders.values()):
        raise HeldoutError(
            f"its index holds {next(iter(orders))} in another order, and values are paired by "
            "position. Make it a column of `data`, or give `.to_numpy()` if its order is right."
        )


def _orders(index: pd.Index, data: pd.DataFrame) -> Iterator[tuple[str, list[Any]]]:
    """What the index's labels may stand for, with the order in which the program has those."""
    labels = set(index)
    if len(index) == len(data) and labels == set(data.index):
        yield "the rows of `data`", list(data.index)
    for name, column in data.items():
        if column.isin(labels).all() and column.nunique() == len(index) < len(data):
            held = pd.Categorical(column).remove_unused_categories()
            yield f"the groups of '{name}'", list(held.categories)
