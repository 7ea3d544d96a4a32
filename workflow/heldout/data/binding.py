"""Fill the data block of a Stan program from a table and a model's `inputs`."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data import checks, sources
from heldout.data.coding import code_levels
from heldout.data.expressions import used_columns
from heldout.data.names import suggestion
from heldout.data.shapes import Shaper
from heldout.data.sources import Source
from heldout.data.table import Table
from heldout.language import syntax
from heldout.language.values import stan_value

__all__ = ["Bound", "bind", "input_columns", "missing_rows", "stan_value"]


@dataclass(frozen=True)
class Bound:
    """Stan's data, the expressions behind each variable that the table fills, and files read."""

    values: dict[str, Any]
    expressions: dict[str, list[str]]
    files: dict[Path, str]  # the SHA-256 of the bytes that were parsed


def bind(
    declarations: dict[str, syntax.Declare],
    inputs: Mapping[str, Any],
    table: Table,
    base: Path,
    ones: Collection[str] = (),
) -> Bound:
    """Files are relative to `base`. Variables in `ones` are all 1 unless something fills them."""
    _refuse_undeclared(declarations, inputs)
    if table.json is None and not len(table.rows):
        raise HeldoutError(f"No row of {table.path.name} is left to fit.")
    found: dict[str, Source] = {}
    files: dict[Path, bytes] = {}
    for name, declared in declarations.items():
        with _about(declared):
            if name in inputs:
                found[name] = sources.from_entry(
                    name, inputs[name], declared.type, table, base, files
                )
            elif header := sources.default_name(name, declarations, table):
                found[name] = sources.from_table(header, declared.type, table)
            elif name in ones:
                found[name] = sources.from_entry(name, 1.0, declared.type, table, base, files)
    code_levels(found)

    values: dict[str, Any] = {}

    def convert() -> None:
        for name, source in found.items():
            if name not in values and source.data is not None:
                with _about(declarations[name]):
                    opaque = sources.is_opaque(source.type)
                    values[name] = source.data if opaque else checks.typed(source, table)

    convert()
    shaper = Shaper(declarations, found, values, table)
    shaper.arrange()
    # An unfilled array is the cause, and the size that only it would give is the symptom.
    for name in sorted(declarations, key=lambda name: not declarations[name].type.shape):
        if name not in found and name not in values and not shaper.fill_if_empty(name):
            raise HeldoutError(_unfilled(name, declarations, table))
    for name, source in found.items():
        if source.repeated is not None:
            with _about(declarations[name]):
                shaper.repeat(source, anywhere=name in ones)
    convert()
    for name, declared in declarations.items():
        source = found.get(name) or Source(
            declared.type, shaper.origin(name), np.array(values[name])
        )
        if not sources.is_opaque(declared.type):
            with _about(declared):
                checks.check_bounds(source, values, table)
    return Bound(
        {name: values[name] for name in declarations},
        {name: source.texts for name, source in found.items() if source.texts},
        {path: hashlib.sha256(content).hexdigest() for path, content in files.items()},
    )


def input_columns(
    declarations: dict[str, syntax.Declare], inputs: Mapping[str, Any], table: Table
) -> set[str]:
    """The columns that `bind` reads, found without looking at their values."""
    _refuse_undeclared(declarations, inputs)
    columns: set[str] = set()
    for name, declared in declarations.items():
        if name in inputs:
            with _about(declared):
                for text in sources.expressions_in(inputs[name], table):
                    columns |= used_columns(text, table)
        elif (header := sources.default_name(name, declarations, table)) in table.columns:
            columns.add(str(header))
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


def _refuse_undeclared(declarations: Collection[str], inputs: Mapping[str, Any]) -> None:
    for name in inputs:
        if name not in declarations:
            advice = suggestion(str(name), declarations, "data variables")
            raise HeldoutError(
                f"inputs has an entry for '{name}', which the data block does not declare. {advice}"
            )


def _unfilled(name: str, declarations: Mapping[str, syntax.Declare], table: Table) -> str:
    kind = declarations[name].type
    start = f"Nothing fills the data variable {name} ({kind})."
    if len(kind.shape) == 1 and not sources.is_opaque(kind):
        advice = suggestion(name, table.json or table.columns, "columns")
        return f"{start} Add `{name}: COLUMN` to inputs. {advice}"
    if kind.shape or sources.is_opaque(kind):
        columns = f"`{name}: [COLUMN, COLUMN]` or " * (len(kind.shape) == 2)
        return f"{start} Add {columns}`{name}: {{file: PATH}}` to inputs."
    for other in declarations.values():
        if other.type.base == "int" and other.type.shape and str(other.type.upper) == name:
            return (
                f"{start} It is counted only from labels, as numbers may have gaps. Add "
                f"`{other.name}: index(COLUMN)` or `{name}: NUMBER` to inputs."
            )
    return f"{start} Add `{name}: NUMBER` to inputs."
