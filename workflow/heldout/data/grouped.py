"""The entries of `inputs` that gather a long table's rows by group."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.config.settings import GroupedInput
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.data.arrangement import Arrangement
from heldout.data.coding import share_levels
from heldout.data.expressions import used_columns
from heldout.data.formats import reading
from heldout.data.group_values import joined, one_row_a_group, summarised
from heldout.data.groups import GroupIndex, Groups, find_groups
from heldout.data.inputs import Input, expressions_in, from_entry, is_opaque
from heldout.data.maths import Value
from heldout.data.row_order import rows_by_group
from heldout.data.table import Table, label, read_table
from heldout.language import syntax
from heldout.language.values import stan_value


@dataclass(frozen=True)
class GroupSource:
    """What a grouped input shows of the table, besides any expression that it pads."""

    text: str
    columns: set[str]
    by_row: Sequence[np.ndarray] = ()  # its values for each group, and the columns behind them


def grouped_columns(entry: GroupedInput, table: Table) -> set[str]:
    """The columns of the main table that an entry reads."""
    read = [entry.pad, entry.summary, None if entry.file else entry.value]
    keys = {table.header(name) for name in (entry.groups, entry.order_by) if name}
    return keys.union(*(used_columns(text, table) for text in expressions_in(read, table)))


@dataclass
class Grouper:
    """Adds the grouped inputs to `found`, which holds all the others."""

    declarations: Mapping[str, syntax.Declare]
    entries: Mapping[str, GroupedInput]
    found: dict[str, Input]
    table: Table
    base: Path
    contents: dict[Path, bytes]
    about: Callable[[syntax.Declare], AbstractContextManager[None]]
    sources: dict[str, GroupSource] = field(default_factory=dict)
    arrangement: Arrangement = field(default_factory=Arrangement)
    size_labels: dict[str, list[str]] = field(default_factory=dict)  # along a size such as S

    def fill(self) -> None:
        columns = {n: g for n, g in self.found.items() if g.row_axis == 0 and g.parts}
        self.row_sizes = {str(given.row_size) for given in columns.values()}
        self.indices = [
            self._index(name, given, given.parts[0], used_columns(given.texts[0], self.table))
            for name, given in columns.items()
            if given.type.base == "int" and given.texts
        ]
        self.groups: dict[str, tuple[Groups, int | None]] = {}  # with the axis that runs over them
        for name in sorted(self.entries, key=self._turn):
            with self.about(self.declarations[name]):
                self.found[name] = self._begin(name, self.entries[name])
        share_levels(self.found, self.table)
        self._arrange()
        for name, entry in self.entries.items():
            with self.about(self.declarations[name]):
                if entry.pad:
                    self._pad(name, entry)
                elif not entry.arranges:
                    self._stack(name)
                    self._require_rows_in_step(name)

    def _turn(self, name: str) -> tuple[int, bool]:
        """Lengths show which size counts the groups, and integers may number further groups."""
        kind = self.declarations[name].type
        return len(kind.shape), kind.base != "int"

    def _index(self, name: str, given: Input, codes: Value, columns: set[str]) -> GroupIndex:
        count = str(given.group_count) if given.group_count else ""
        return GroupIndex(name, count, columns, codes.data, [*map(label, codes.levels)])

    def _begin(self, name: str, entry: GroupedInput) -> Input:
        kind = self.declarations[name].type
        if self.table.json is not None:
            raise HeldoutError("only the rows of a table can be grouped, and `data` is Stan JSON.")
        ranks = (2,) if entry.pad else (1, 2) if entry.value is not None else (1,)
        if len(kind.shape) not in ranks or is_opaque(kind):
            raise HeldoutError(
                f"it has {len(kind.shape)} dimension(s), but `{entry.kind}` gives {ranks[-1]}."
            )
        groups = self._find_groups(name, entry, kind)
        columns = grouped_columns(replace(entry, pad=None), self.table)
        what = f"{entry.kind}: {getattr(entry, entry.kind)}"
        self.sources[name] = GroupSource(what + f", by: {entry.by}" * bool(entry.by), columns)
        if entry.pad:
            given = from_entry(entry.pad, replace(kind, dims=(), sizes=kind.shape[:1]), self.table)
            return replace(given, type=kind, row_axis=None)
        origin = f"the groups of '{groups.column}'"
        if entry.arranges:
            ends = np.cumsum(groups.sizes)
            # `array[J + 1] int start` ends with the place after the last row.
            starts = np.append(1, ends + 1)[: None if _one_more(kind.shape[0]) else -1]
            counts = {"sizes": groups.sizes, "starts": starts, "ends": ends}
            return Input(kind, origin, counts[entry.kind].astype(float))
        if entry.summary:
            parts, texts = [summarised(entry.summary, self.table, groups)], [entry.summary]
            read = []
        else:
            table = self._group_table(entry, groups)
            given = from_entry(entry.value, kind, table)
            parts, texts = [replace(part, column="") for part in given.parts], given.texts
            if not texts or not any(part.data.ndim for part in parts):
                raise HeldoutError("`value` should be a column, or an expression of columns.")
            read = [table.columns[c] for text in texts for c in used_columns(text, table)]
        shown = [x[groups.of_row] for x in (*read, *(part.data for part in parts)) if x.ndim]
        self.sources[name] = replace(self.sources[name], by_row=shown)
        given = Input(kind, f"{what} for {origin}", texts=texts, parts=parts)
        if len(kind.shape) == 1 and given.group_count:
            codes = replace(parts[0], data=parts[0].data[groups.of_row])
            self.indices.append(self._index(name, given, codes, set()))
        return given

    def _find_groups(self, name: str, entry: GroupedInput, kind: syntax.Type) -> Groups:
        sizes = [str(size) for size in kind.shape]
        if entry.starts and _one_more(kind.shape[0]):
            sizes = [sizes[0].removesuffix(" + 1")]
        counts = {index.count for index in self.indices if self._may_count_groups(index, entry)}
        axis = next((axis for axis, size in enumerate(sizes) if size in counts), 0)
        by_row = not entry.arranges and not self.row_sizes.isdisjoint(sizes)
        indices = [] if by_row else self.indices
        groups = find_groups(entry.groups, sizes[axis], indices, self.table)
        self.groups[name] = groups, None if by_row else axis
        if not by_row:
            self.size_labels[sizes[axis]], codes = groups.labels, groups.of_row + 1
            self.indices.append(
                GroupIndex(name, sizes[axis], {groups.column}, codes, groups.labels)
            )
        return groups

    def _may_count_groups(self, index: GroupIndex, entry: GroupedInput) -> bool:
        """Unlike the lengths, the `upper=T` of a trial's number does not count the groups."""
        if index.variable in self.entries and index.columns - {self.table.header(entry.groups)}:
            return False
        return len(np.unique(index.codes)) == len(set(self.table.labels(entry.groups)))

    def _group_table(self, entry: GroupedInput, groups: Groups) -> Table:
        if not entry.file:
            return one_row_a_group(self.table, groups, grouped_columns(entry, self.table))
        path = self.base / entry.file
        with reading(path, self.contents.get(path)) as self.contents[path]:
            pass
        second = read_table(path, entry, self.contents[path])
        return joined(second, entry.label or entry.groups, groups)

    def _stack(self, name: str) -> None:
        given, (groups, axis) = self.found[name], self.groups[name]
        if axis is None:  # a variable with a value for each row gets its group's
            parts = [
                replace(p, data=p.data[groups.of_row]) if p.data.ndim else p for p in given.parts
            ]
            given.parts, given.row_axis = parts, 0 if len(given.type.shape) == 1 else None
            return
        count = len(groups.labels)
        data = np.column_stack([p.data if p.data.ndim else [p.data] * count for p in given.parts])
        given.data = data[:, 0] if len(given.type.shape) == 1 else data.T if axis else data

    def _require_rows_in_step(self, name: str) -> None:
        """Where the program finds a row's group by its place, the rows must be in those places."""
        given, (groups, axis), arranged = self.found[name], self.groups[name], self.arrangement
        if axis is None:
            return
        for padded, across in arranged.group_axes.items():
            if self.found[padded].type.shape[1 - across] == given.type.shape[axis]:
                places = np.concatenate([np.arange(size) for size in arranged.sizes])
                for row in np.array(arranged.order)[groups.of_row[arranged.order] != places][:1]:
                    raise HeldoutError(
                        f"it has a value for each {groups.column}, but row {self.table.rows[row]} "
                        f"is not in the place of its {groups.column} in the padded {padded}. Set "
                        f"`order_by: {groups.column}`. If groups have gaps, pad {name} as well."
                    )
        is_indexed = any(
            index.variable not in self.entries and np.array_equal(index.codes, groups.of_row + 1)
            for index in self.indices
        )
        are_sizes = given.type.base == "int" and np.array_equal(given.data, groups.sizes)
        if are_sizes and not (arranged.by or is_indexed) and (np.diff(groups.of_row) < 0).any():
            raise HeldoutError(
                f"it holds the groups' lengths, but the rows are not in the order of "
                f"index({groups.column}). Write `{{sizes: {groups.column}}}`, which sorts them."
            )

    def _arrange(self) -> None:
        if not (names := [name for name, entry in self.entries.items() if entry.arranges]):
            return
        groups = self.groups[names[0]][0]
        for name in names:
            if not np.array_equal((other := self.groups[name][0]).of_row, groups.of_row):
                raise HeldoutError(
                    f"In inputs, {names[0]} gathers the rows by '{groups.column}' and {name} by "
                    f"'{other.column}', but a model's rows have one order. Use one column."
                )
        keys = {self.table.header(x) for name in names if (x := self.entries[name].order_by)}
        if len(keys) > 1:
            raise HeldoutError(
                f"In inputs, `order_by` names {' and '.join(sorted(keys))}, but a model's rows "
                "have one order. Use one column."
            )
        order = rows_by_group(groups, min(keys, default=None), self.table)
        self.arrangement = Arrangement(
            by=groups.column,
            order=order.tolist(),
            sizes=groups.sizes.tolist(),
            group_axes={n: self.groups[n][1] or 0 for n in names if self.entries[n].pad},
            marked=[name for name in names if self.entries[name].fill is not None],
        )

    def _pad(self, name: str, entry: GroupedInput) -> None:
        given, arranged = self.found[name], self.arrangement
        rows, axis = len(arranged.order), arranged.group_axes[name]
        by_row = given.parts[0].data if given.parts else np.full(rows, given.repeated)
        numbers: dict[str, Any] = {
            other: int(x.data) if x.type.base == "int" else float(x.data)
            for other, x in self.found.items()
            if isinstance(x.data, np.ndarray) and not x.data.ndim and np.isfinite(x.data)
        }
        width = max(*arranged.sizes, stan_value(given.type.shape[1 - axis], numbers) or 0)
        shape = (width, len(arranged.sizes)) if axis else (len(arranged.sizes), width)
        if shape[0] * shape[1] > limits.MAX_ARRAY_VALUES:
            raise HeldoutError(
                f"{shape[0]:,} × {shape[1]:,} is past the limit of {limits.MAX_ARRAY_VALUES:,} "
                "values. Write the program for ragged groups, with `sizes` and `starts`."
            )
        fill = _padding(given.type, by_row, numbers) if entry.fill is None else entry.fill
        given.data = arranged.placed(name, by_row, np.full(shape, fill))
        given.repeated, given.rows = None, arranged.rows_of(name, shape)


def _one_more(size: syntax.Node) -> bool:
    return str(size).endswith(" + 1")


def _padding(kind: syntax.Type, values: np.ndarray, numbers: Mapping[str, Any]) -> float:
    """Zero if the bounds allow it, and otherwise the least value, which they must."""
    low, high = (stan_value(node, numbers) if node else 0 for node in (kind.lower, kind.upper))
    # An upper bound that is not known yet is a count, such as K.
    allowed = low is not None and np.max(low) <= 0 and (high is None or np.min(high) >= 0)
    return 0.0 if allowed else float(values.min())
