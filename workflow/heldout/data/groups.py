"""A column's groups, in the order in which the Stan program numbers them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data.interpreter import indexed
from heldout.data.maths import Value
from heldout.data.table import Table, label


@dataclass(frozen=True)
class Groups:
    column: str
    labels: list[str]  # the index may list some that no row holds
    of_row: np.ndarray  # positions among the labels

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_row, minlength=len(self.labels))

    def first_rows(self) -> np.ndarray:
        if empty := [name for name, size in zip(self.labels, self.sizes, strict=True) if not size]:
            raise HeldoutError(
                f"no row holds the {self.column} {listing(empty)}, so it has no value. Give a "
                "second table with `file`."
            )
        return np.unique(self.of_row, return_index=True)[1]


@dataclass(frozen=True)
class GroupIndex:
    """A numbering of groups that a variable of the program has settled, or may have."""

    variable: str
    count: str  # the size that counts the groups, such as "J", if the program shows it
    columns: set[str]
    codes: np.ndarray  # by row, from 1
    levels: Sequence[str] = ()


def find_groups(by: str, count: str, indices: Sequence[GroupIndex], table: Table) -> Groups:
    """`count` is the declared size of the variable that has a value for each group."""
    column, labels = table.header(by), table.labels(by)
    alike = [index for index in indices if _one_to_one(index.codes, labels)]
    sized = [index for index in indices if index.count == count]
    if chosen := [index for index in alike if index.count == count]:
        orders = [_order(index, labels) for index in chosen]
        if orders[0] is None:
            raise HeldoutError(
                f"it has a value for each of the {len(set(labels))} groups of '{column}', but "
                f"{chosen[0].variable} numbers them with gaps. Fill that with index({by})."
            )
    elif sized:
        raise HeldoutError(
            f"its size {count} counts the groups of {sized[0].variable}, which are not those of "
            f"'{column}'. Name the column of those groups."
        )
    else:
        chosen = [i for i in alike if (i.columns == {column} or not i.count) and _order(i, labels)]
        orders = [_order(index, labels) for index in chosen]
        if not any(index.columns == {column} for index in chosen):
            levels = indexed(Value(table.categories(by), column=column), table).levels
            orders.append([*map(label, levels)])
    order = orders[0]
    if order is None or any(other != order for other in orders):
        raise HeldoutError(
            f"the groups of '{column}' could be in several orders, as "
            f"{listing(index.variable for index in chosen)} may number them. Declare their index, "
            f"and nothing else, with `upper={count}`."
        )
    position = {name: i for i, name in enumerate(order)}
    return Groups(column, order, np.array([position[name] for name in labels]))


def _one_to_one(codes: np.ndarray, labels: list[str]) -> bool:
    pairs = set(zip(codes.tolist(), labels, strict=True))
    return len(pairs) == len(set(labels)) == len(np.unique(codes))


def _order(index: GroupIndex, labels: list[str]) -> list[str] | None:
    """The labels by their code, unless a code stands for none."""
    named = dict(zip(index.codes.tolist(), labels, strict=True))
    if index.levels and all(index.levels[int(code) - 1] == x for code, x in named.items()):
        return list(index.levels)
    codes = range(1, len(named) + 1)
    return [named[code] for code in codes] if named.keys() == set(codes) else None
