"""Give each variable its declared shape, inferring sizes such as N and K on the way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.inputs import Input, is_opaque
from heldout.data.table import Table
from heldout.language import syntax
from heldout.language.values import stan_value

_NOT_A_COLUMN = (
    "A column has one value per row. To gather rows by group, write {pad: COLUMN, by: GROUP} for "
    "a padded array, {sizes: GROUP} for the groups' lengths, or {value: COLUMN, by: GROUP} for one "
    "value each. Give anything else as a list or {file: path}."
)


@dataclass(frozen=True)
class _Demand:
    """The expression `size` must equal `count`, for the `reason` given."""

    size: syntax.Node
    count: int
    reason: str
    fix: str


@dataclass
class Shaper:
    """Sets `data` in the inputs that lack it, and adds each size that it infers to the inputs."""

    declarations: Mapping[str, syntax.Declare]
    inputs: dict[str, Input]
    values: dict[str, Any]
    table: Table
    demands: tuple[_Demand, ...] = ()

    def arrange(self) -> None:
        for given in self.inputs.values():
            if given.row_axis == 0 and given.data is None:
                given.data = given.parts[0].data
        matrices = [n for n, g in self.inputs.items() if g.data is None and g.repeated is None]
        arrays = [n for n, g in self.inputs.items() if isinstance(g.data, np.ndarray)]
        # Columns first, so that a conflict is blamed on the constant that departs from them.
        arrays.sort(key=lambda name: self.inputs[name].row_axis is None)
        empty = [n for n in arrays if self.inputs[n].data.ndim < len(self.inputs[n].type.shape)]
        for names in ([name for name in arrays if name not in empty], empty):
            self._require(*(demand for name in names for demand in self._shape_demands(name)))
        while matrices:
            name = min(matrices, key=lambda name: len(self._row_axes(name)))
            matrices.remove(name)
            self._stack(name)
        self._require(*self._level_demands())
        self._refuse_rows_as_groups()

    def fill_if_empty(self, name: str) -> bool:
        """An array of size zero is how Stan programs make data optional."""
        kind = self.declarations[name].type
        shape = [self._size(size) for size in kind.shape]
        if 0 not in shape or None in shape:
            return False
        data: Any = [] if is_opaque(kind) else np.zeros([max(0, n or 0) for n in shape])
        self.inputs[name] = Input(kind, "nothing", data)
        return True

    def repeat(self, given: Input, anywhere: bool) -> None:
        size, *others = given.type.shape
        count = self._size(size)
        if others or count is None or not (anywhere or self._counts_rows(size)):
            raise HeldoutError(
                "one number is repeated only to fill a variable with one entry per row. "
                "Give a list of numbers, or {file: path}."
            )
        given.data = np.full(count, given.repeated)

    def _size(self, size: syntax.Node, **supposing: int) -> int | None:
        value = stan_value(size, self.values | supposing)
        return value if isinstance(value, int) else None

    def _allows(self, size: syntax.Node, count: int | None) -> bool:
        return count is None or self._size(size) in (None, count)

    def _counts_rows(self, size: syntax.Node) -> bool:
        return any(str(given.row_size) == str(size) for given in self.inputs.values())

    def _require(self, *demands: _Demand) -> None:
        self.demands += demands
        # A bare N says more plainly than N - 1 where a size came from.
        order = sorted(self.demands, key=lambda demand: not isinstance(demand.size, syntax.Name))
        while any(map(self._solve, order)):
            pass
        for demand in self.demands:
            if not self._allows(demand.size, demand.count):
                named = sorted(syntax.names(demand.size) & set(self.inputs))
                why = "; ".join(f"{name}: from {self.inputs[name].origin}" for name in named)
                wanted = f"{demand.size} is {self._size(demand.size)} ({why})"
                raise HeldoutError(
                    f"Sizes conflict: {demand.reason}, but "
                    f"{wanted if named else f'the program declares {demand.size}'}. {demand.fix}"
                )

    def _solve(self, demand: _Demand) -> bool:
        """Solve a size that is linear in its one unknown, if only one value fits."""
        name, *others = syntax.names(demand.size) - set(self.values) or {""}
        if others or name in self.inputs or name not in self.declarations:
            return False
        kind = self.declarations[name].type
        one, two = (self._size(demand.size, **{name: guess}) for guess in (1, 2))
        if kind.base != "int" or kind.shape or one is None or two is None or one == two:
            return False
        guess = 1 + (demand.count - one) // (two - one)
        near = (guess - 1, guess, guess + 1)
        if [n for n in near if self._size(demand.size, **{name: n}) == demand.count] != [guess]:
            return False
        self.values[name] = guess
        self.inputs[name] = Input(kind, f"the data, as {demand.reason}", np.array(guess))
        return True

    def _shape_demands(self, name: str) -> Iterator[_Demand]:
        given = self.inputs[name]
        shape, sizes = given.data.shape, list(given.type.shape)
        if len(shape) < len(sizes):
            # Stan JSON writes any empty array as [], so the size that is zero may be a later one.
            rest = sizes[len(shape) - 1 :]
            sizes[len(shape) - 1] = min(rest, key=lambda s: {0: 0, None: 1}.get(self._size(s), 2))
        reason = f"{name} ({given.type}) gets {' × '.join(map(str, shape))} values"
        is_column = given.row_axis is not None and self.table.json is None
        fix = _NOT_A_COLUMN if is_column else "Make them agree."
        for size, count in zip(sizes, shape, strict=False):
            yield _Demand(size, count, f"{reason} from {given.origin}", fix)

    def _level_demands(self) -> Iterator[_Demand]:
        """Fewer labels than J would shift the codes against whatever else has J entries."""
        for name, given in self.inputs.items():
            for text, part in zip(given.texts, given.parts, strict=False):
                if part.levels and given.group_count and syntax.names(given.group_count):
                    yield _Demand(
                        given.group_count,
                        len(part.levels),
                        f"{name} ({given.type}) gets {len(part.levels)} labels from '{text}'",
                        f"List all labels with levels(). {_NOT_A_COLUMN}",
                    )

    def _refuse_rows_as_groups(self) -> None:
        """A column must not fill `vector[J] u`, making J the number of rows, if J counts groups."""
        columns = [(n, g) for n, g in self.inputs.items() if g.row_size and self.table.json is None]
        for (name, group), (other, given) in product(columns, repeat=2):
            per_group = given.row_size == group.group_count
            if per_group and not np.array_equal(group.data, np.arange(len(group.data)) + 1):
                raise HeldoutError(
                    f"{other} ({given.type}) has one value for each group of {name}, but "
                    f"{given.origin} has one for each row. If that is constant within groups, "
                    f"write `{other}: {{value: COLUMN, by: GROUP}}`. Otherwise use a list or "
                    "{file: path}."
                )

    def _row_count(self, name: str) -> int | None:
        """Of a list of expressions. It is open if all are constants, and the table is JSON."""
        lengths = {len(part.data) for part in self.inputs[name].parts if part.data.ndim}
        if len(lengths) > 1:
            raise HeldoutError(f"The columns of {name} differ in length: {sorted(lengths)}.")
        return lengths.pop() if lengths else len(self.table.rows) or None

    def _row_axes(self, name: str) -> list[int]:
        """The dimensions of a matrix that could be the one for rows."""
        shape, width = self.inputs[name].type.shape, sum(self.inputs[name].widths)
        return [axis for axis in (0, 1) if self._counts_rows(shape[axis])] or [
            axis
            for axis in (0, 1)
            if self._allows(shape[axis], self._row_count(name))
            and self._allows(shape[1 - axis], width)
        ]

    def _stack(self, name: str) -> None:
        given, axes, rows = self.inputs[name], self._row_axes(name), self._row_count(name)
        shape = given.type.shape
        # With no other evidence, [K, N] is a transposed design and [T, N] a panel of N series.
        if len(axes) == 2 and shape[0] != shape[1] and str(shape[1]) in ("N", "n"):
            raise HeldoutError(
                f"Either size of {name} ({given.type}) could count the rows. "
                f"Give {shape[0]} or {shape[1]} a number in inputs."
            )
        axis = axes[0] if axes else 0
        rows = self._size(shape[axis]) if rows is None else rows
        constant = given.parts and not any(part.data.ndim for part in given.parts)
        if rows is None or (constant and not self._counts_rows(shape[axis])):
            raise HeldoutError(
                f"{name} ({given.type}) has two dimensions, but {given.origin} has one. "
                "Write a list for each of its rows, as in [[1, 0], [0, 1]]."
            )
        blocks = [p.data if p.data.ndim else np.full(rows, p.data) for p in given.parts]
        data = np.column_stack([np.zeros((rows, 0)), *blocks])
        given.data, given.row_axis = (data.T if axis else data), axis
        self._require(*self._shape_demands(name))
