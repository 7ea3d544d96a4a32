"""A first config for the user's own programs and table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from heldout.api.arguments import by_name
from heldout.cli.programs import data_files, parsed
from heldout.config.writing import to_yaml
from heldout.core.errors import listing
from heldout.data.binding import namesake
from heldout.data.grammar import quoted
from heldout.data.names import suggestion
from heldout.data.table import Table, read_table
from heldout.language import syntax

MARK = "TODO"
_MAX_COLUMNS_SHOWN = 40


def starter_config(
    programs: Sequence[str], data: Sequence[str], folder: Path
) -> tuple[str, list[str]]:
    """Its text, and the variables that it leaves for the user to fill."""

    def located(path: str) -> str:
        return os.path.relpath(Path(path).resolve(), folder.resolve())

    models = by_name(programs)
    files = data_files(models, data)
    tables = {path: read_table(Path(path)) for path in data}
    lines = [_comment(_columns(table)) for table in tables.values()]
    lines += [_entry("data", located(data[0]))] * (len(tables) == 1) + ["models:"]
    unfilled = []
    for name, path in models.items():
        own = [_entry("stan", located(path))]
        own += [_entry("data", located(files[name]))] * (len(tables) > 1)
        inputs = dict(_inputs(parsed(path), tables[files[name]]))
        own += ["inputs:"] * bool(inputs) + [f"  {line}" for line in inputs.values()]
        lines += [f"  {_entry(name, None).removesuffix(' null')}", *(f"    {x}" for x in own)]
        unfilled += [f"{variable} of {name}" for variable, x in inputs.items() if x[0] == "#"]
    return "\n".join([*lines, ""]), unfilled


def _inputs(program: syntax.Program, table: Table) -> Iterator[tuple[str, str]]:
    """A line for each variable but the sizes, which follow from the rest, and the keys of JSON."""
    declared = syntax.declarations(program.data)
    columns = {name: namesake(name, declared, table) for name in declared}
    sizes = syntax.names(*(size for each in declared.values() for size in each.type.shape))
    groups = {name: str(declared[name].type.upper) for name in _subscripts(program, declared)}
    for name, column in columns.items():
        kind = declared[name].type
        if name in (table.json or {}):
            continue
        if column and name in groups and groups[name] not in (table.json or {}):
            text = column if column.isidentifier() else f"`{column}`"
            yield name, _entry(name, f"index({text})")
        elif column:
            yield name, _entry(name, quoted(column))
        elif kind.shape or not (
            name in sizes or _is_counted(name, groups, columns, declared, table)
        ):
            yield (
                name,
                _comment(
                    f"{name}:  # {MARK}: {kind} takes {_wanted(name, kind, name in groups, table)}"
                ),
            )


def _subscripts(program: syntax.Program, declared: Mapping[str, syntax.Declare]) -> set[str]:
    """Arrays such as the g of `a[g]` whose bound is a variable, and which so name groups."""
    used = syntax.names(
        *(
            i
            for node in syntax.walk(program)
            if isinstance(node, syntax.Index)
            for i in node.indices
        )
    )
    return {
        name
        for name in used & declared.keys()
        if len(declared[name].type.shape) == 1
        and isinstance(upper := declared[name].type.upper, syntax.Name)
        and upper not in declared[name].type.shape
    }


def _is_counted(
    size: str,
    groups: Mapping[str, str],
    columns: Mapping[str, str | None],
    declared: Mapping[str, syntax.Declare],
    table: Table,
) -> bool:
    """Whether labels will set it, as the J of `upper=J`."""
    texts = (
        name
        for name, c in columns.items()
        if c in table.columns and table.columns[c].dtype == object
    )
    return size in {*groups.values(), *(str(declared[name].type.upper) for name in texts)}


def _wanted(name: str, kind: syntax.Type, names_groups: bool, table: Table) -> str:
    if not kind.shape:
        return "a number."
    if len(kind.shape) > 1:
        columns = "[COLUMN, COLUMN], {pad: COLUMN, by: GROUP} or " * (len(kind.shape) == 2)
        return columns + "{file: PATH}."
    advice = suggestion(name, table.columns, "columns")
    by_group = "{sizes: GROUP}" if kind.base == "int" else "{value: COLUMN, by: GROUP}"
    wanted = "index(COLUMN)." if names_groups else f"a column, an expression or {by_group}."
    return f"{wanted} {advice}" if advice.endswith("?") else wanted


def _columns(table: Table) -> str:
    return f"{table.path.name} has {listing(table.json or table.columns, _MAX_COLUMNS_SHOWN)}."


def _entry(key: str, value: Any) -> str:
    return to_yaml({key: value}, width=float("inf")).rstrip("\n")


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
