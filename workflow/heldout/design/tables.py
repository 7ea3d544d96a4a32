"""A model's tables: the one that fills Stan's data, and the one that describes its rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import Model, TableOptions
from heldout.core.errors import HeldoutError
from heldout.data.beside import columns_given, response_expressions, with_json_columns
from heldout.data.binding import Bound, missing_rows
from heldout.data.expressions import marked_rows, used_columns
from heldout.data.table import Table, read_table
from heldout.design.rows import about_key


@dataclass(frozen=True)
class ModelTables:
    data: Table
    beside: Table | None = None  # the config's `table`, if `data` is Stan JSON

    @property
    def described(self) -> Table:
        """Where `by`, `units` and their like find their columns."""
        return with_json_columns(self.beside, self.data) if self.beside else self.data

    def without(self, rows: Collection[int]) -> "ModelTables":
        return ModelTables(self.data.without(rows), self.beside and self.beside.without(rows))

    def rejected_by(self, condition: str | None, drops: bool) -> tuple[set[int], set[int]]:
        """The rows that fail the `filter` and, if it `drops`, those that it cannot test."""
        if not condition:
            return set(), set()
        table = self.beside or self.data
        with about_key("filter"):
            if table.json is not None:
                raise HeldoutError("Stan JSON has no rows to leave out. Give `data` a table.")
            gaps = missing_rows(table, used_columns(condition, table)) if drops else set()
            table = table.without(gaps)
            if not (kept := marked_rows(condition, table)).any():
                raise HeldoutError(f"'{condition}' is true in no row of {table.path.name}.")
        return set(table.rows[~kept].tolist()), gaps

    def in_own_terms(self, bound: Bound, response: Mapping[str, np.ndarray], model: Model) -> Bound:
        """`bound`, with expressions that give the response from the described table."""
        if not self.beside:
            return bound
        found = response_expressions(response, model.outcome or [], self.beside, self.data)
        return replace(bound, expressions=found)

    def in_all_terms(self, own_terms: Bound, bound: Bound) -> Bound:
        """`own_terms`, and the JSON's names for the response, which the keys may use as well."""
        if not self.beside:
            return own_terms
        of_json = self.described.columns.keys() - self.beside.columns.keys()
        found = {
            name: texts
            + [t for t in bound.expressions.get(name, []) if used_columns(t, self.data) <= of_json]
            for name, texts in own_terms.expressions.items()
        }
        return replace(own_terms, expressions=found)

    def observations(
        self, read: set[str], design: set[str], own_terms: Bound, rows: int
    ) -> dict[str, list[Any]]:
        """The columns to keep: those of `data` that are `read`, and those of the design.

        The report holds their values, so a column that is not known to be used stays out.
        """
        wanted = read | (design - set(self.beside.columns if self.beside else ()))
        kept = {name: x for name, x in self.data.columns.items() if name in wanted}
        if table := self.beside:
            texts = chain(*own_terms.expressions.values())
            used = design.union(*(used_columns(text, table) for text in texts))
            used |= columns_given(table, own_terms.values)
            own = sorted(table.columns.items(), key=lambda item: item[0] not in design)
            kept = {name + " (table)" * (name in kept): x for name, x in own if name in used} | kept
        return {name: column.tolist() for name, column in kept.items() if len(column) == rows}


def read_tables(model: Model) -> ModelTables:
    if not model.table:
        return ModelTables(read_table(Path(model.data), model))
    stan = read_table(Path(model.data), TableOptions(distinct_labels=model.distinct_labels))
    return ModelTables(stan, read_table(Path(model.table), model))
