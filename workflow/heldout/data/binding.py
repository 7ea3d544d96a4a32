"""Fill the data block of a Stan program from a table and a model's `inputs`."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import GroupedInput, is_grouped
from heldout.core.errors import HeldoutError
from heldout.data import checks
from heldout.data.arrangement import Arrangement
from heldout.data.coding import share_levels
from heldout.data.expressions import used_columns
from heldout.data.grouped import Grouper, GroupSource, grouped_columns
from heldout.data.inputs import Input, expressions_in, from_entry, from_file, is_opaque
from heldout.data.names import suggestion
from heldout.data.row_order import put_in_order
from heldout.data.shapes import Shaper
from heldout.data.size_labels import size_labels
from heldout.data.table import Table
from heldout.language import syntax

Declarations = Mapping[str, syntax.Declare]


@dataclass(frozen=True)
class Bound:
    """Stan's data, the expressions behind each variable that the table fills, and files read."""

    values: dict[str, Any]
    expressions: dict[str, list[str]]
    files: dict[Path, str]  # the SHA-256 of the bytes that were parsed
    headings: dict[str, list[str]]  # what each column of a variable holds, where that is known
    labels: dict[str, list[str]] = field(default_factory=dict)  # along a size such as J
    by_group: dict[str, GroupSource] = field(default_factory=dict)
    arrangement: Arrangement = field(default_factory=Arrangement)

    def by_row(self, name: str) -> np.ndarray:
        """A variable's values in the table's order, without padding."""
        return self.arrangement.by_row(name, np.asarray(self.values[name]))

    def without_sources(self, names: Collection[str]) -> "Bound":
        """As if the table had no part in these variables."""
        return replace(
            self,
            expressions={k: v for k, v in self.expressions.items() if k not in names},
            by_group={k: v for k, v in self.by_group.items() if k not in names},
        )


def bind(
    declarations: Declarations,
    inputs: Mapping[str, Any],
    table: Table,
    base: Path,
    ones: Collection[str] = (),
) -> Bound:
    """Files are relative to `base`. Variables in `ones` are all 1 unless something fills them."""
    entries = dict.fromkeys(ones, 1.0) | _entries(declarations, inputs, table)
    if table.json is None and not len(table.rows):
        raise HeldoutError(f"No row of {table.path.name} is left to fit.")
    found: dict[str, Input] = {}
    contents: dict[Path, bytes] = {}
    grouped = {name: GroupedInput(**entry) for name, entry in inputs.items() if is_grouped(entry)}
    for name, declared in declarations.items():
        with _about(declared):
            if name in grouped:
                continue
            if isinstance(entry := entries.get(name), Mapping) and entry.get("file"):
                found[name] = from_file(declared, entry, base, contents)
            elif name in entries:
                found[name] = from_entry(entry, declared.type, table)
    share_levels(found, table)
    grouper = Grouper(declarations, grouped, found, table, base, contents, _about)
    if grouped:
        grouper.fill()

    values: dict[str, Any] = {}

    def convert() -> None:
        for name, given in found.items():
            if name not in values and given.data is not None:
                with _about(declarations[name]):
                    values[name] = checks.typed(given, table)

    convert()
    shaper = Shaper(declarations, found, values, table)
    shaper.arrange()
    # An unfilled array is the cause, and the size that only it would give is the symptom.
    for name in sorted(declarations, key=lambda name: -min(len(declarations[name].type.shape), 2)):
        if name not in found and not shaper.fill_if_empty(name):
            raise HeldoutError(_unfilled(name, declarations, table))
    for name, given in found.items():
        if given.repeated is not None:
            with _about(declarations[name]):
                shaper.repeat(given, anywhere=name in ones)
    convert()
    for name, declared in declarations.items():
        with _about(declared):
            checks.check_bounds(found[name], values, table)
    arrangement = put_in_order(grouper.arrangement, found, values)
    by_row = [name for name in found if name not in grouped or grouped[name].pad]
    return Bound(
        {name: values[name] for name in declarations},
        {name: found[name].texts for name in by_row if found[name].texts},
        {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()},
        {name: given.headings for name, given in found.items() if given.headings},
        size_labels(found) | grouper.size_labels,
        grouper.sources,
        arrangement,
    )


def input_columns(declarations: Declarations, inputs: Mapping[str, Any], table: Table) -> set[str]:
    """The columns that `bind` reads, found without looking at their values."""
    columns: set[str] = set()
    for name, entry in _entries(declarations, inputs, table).items():
        with _about(declarations[name]):
            if is_grouped(entry):
                columns |= grouped_columns(GroupedInput(**entry), table)
            columns.update(*(used_columns(text, table) for text in expressions_in(entry, table)))
    return columns


def missing_rows(table: Table, columns: Collection[str]) -> set[int]:
    """The rows that lack a value in any of the columns. Stan JSON has no rows to drop."""
    if table.json is not None:
        return set()
    return {int(row) for column in columns for row in table.rows[table.missing(column)]}


@contextmanager
def _about(declared: syntax.Declare) -> Iterator[None]:
    try:
        yield
    except HeldoutError as error:
        raise HeldoutError(f"Data variable {declared.name} ({declared.type}): {error}") from None


def _entries(declarations: Declarations, inputs: Mapping[str, Any], table: Table) -> dict[str, Any]:
    """The entries of `inputs`, and the column or JSON key that each other variable takes."""
    for name in inputs:
        if name not in declarations:
            advice = suggestion(str(name), declarations, "data variables")
            raise HeldoutError(
                f"inputs has an entry for '{name}', which the data block does not declare. {advice}"
            )
    namesakes = {name: namesake(name, declarations, table) for name in declarations}
    return {name: header for name, header in namesakes.items() if header} | dict(inputs)


def namesake(name: str, declarations: Declarations, table: Table) -> str | None:
    if name in (table.json or {}):
        return name
    kind, header = declarations[name].type, table.resolve(name)
    if header is None or is_opaque(kind) or len(kind.shape) > 1:
        return None
    if not kind.shape:
        # A column n, of trials say, is not the size N.
        is_size = name in syntax.names(*(other.type for other in declarations.values()))
        return header if header == name and not (is_size and kind.base == "int") else None
    taken = header != name and header in declarations and declarations[header].type.shape
    return None if taken else header


def _unfilled(name: str, declarations: Declarations, table: Table) -> str:
    kind = declarations[name].type
    start = f"Nothing fills the data variable {name} ({kind})."
    if len(kind.shape) == 1 and not is_opaque(kind):
        advice = suggestion(name, table.json or table.columns, "columns")
        by_group = f"`{name}: {{value: COLUMN, by: GROUP}}`"
        if kind.base == "int":
            by_group += f", `{name}: {{sizes: GROUP}}` or `{name}: {{starts: GROUP}}`"
        advice += f" For one value a group, write {by_group}." * (table.json is None)
        return f"{start} Add `{name}: COLUMN` to inputs. {advice}"
    if kind.shape or is_opaque(kind):
        columns = f"`{name}: [COLUMN, COLUMN]` or " * (len(kind.shape) == 2)
        padded = (
            f" If it holds each group's rows, as a subject's trials, write `{name}: {{pad: "
            f"{table.resolve(name) or 'COLUMN'}, by: GROUP}}`, and `{{sizes: GROUP}}` for the "
            "variable that holds their lengths."
        ) * bool(columns and table.json is None)
        return f"{start} Add {columns}`{name}: {{file: PATH}}` to inputs.{padded}"
    for other in declarations.values():
        if other.type.base == "int" and other.type.shape and str(other.type.upper) == name:
            return (
                f"{start} It is counted only from labels, as numbers may have gaps. Add "
                f"`{other.name}: index(COLUMN)` or `{name}: NUMBER` to inputs."
            )
    return f"{start} Add `{name}: NUMBER` to inputs."
