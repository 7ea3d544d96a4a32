"""Give each variable its declared shape, inferring the sizes on the way."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.sizes import Demand, Sizes
from heldout.data.sources import Source, is_opaque
from heldout.data.table import Table
from heldout.language import syntax


def _lacks_dimensions(source: Source) -> bool:
    """Stan JSON may write any empty array as []."""
    return isinstance(source.data, np.ndarray) and source.data.ndim < len(source.type.shape)


class Shaper:
    """Sets `data` in the sources that lack it, and adds the inferred sizes to `values`."""

    def __init__(
        self,
        declarations: Mapping[str, syntax.Declare],
        sources: dict[str, Source],
        values: dict[str, Any],
        table: Table,
    ) -> None:
        self.declarations, self.sources, self.table = declarations, sources, table
        unknown = {
            name
            for name, declared in declarations.items()
            if name not in sources and declared.type.base == "int" and not declared.type.shape
        }
        origins = {name: f"from {source.origin}" for name, source in sources.items()}
        self.sizes = Sizes(values, unknown, origins)

    def origin(self, name: str) -> str:
        return f"the data ({self.sizes.origins[name]})"

    def arrange(self) -> None:
        matrices = []
        for name, source in self.sources.items():
            if source.row_axis == 0 and source.data is None:
                source.data = source.parts[0].data
            elif source.data is None and source.repeated is None:
                matrices.append(name)
        # Columns first, so that a conflict is blamed on the constant that departs from them.
        ordered = sorted(self.sources, key=lambda name: self.sources[name].row_axis is None)
        empty = [name for name in ordered if _lacks_dimensions(self.sources[name])]
        self.sizes.require(
            *(d for name in ordered if name not in empty for d in self._demands(name))
        )
        for name in empty:
            self.sizes.require(*self._demands(name))
        while matrices:
            name = min(matrices, key=lambda name: len(self._row_axes(name)))
            matrices.remove(name)
            self._stack(name)
        self.sizes.require(*self._level_demands())
        self._refuse_rows_as_groups()

    def fill_if_empty(self, name: str) -> bool:
        """An array of size zero is how Stan programs make data optional."""
        kind = self.declarations[name].type
        shape = [self.sizes.of(size) for size in kind.shape]
        if 0 not in shape or None in shape:
            return False
        self.sources[name] = Source(kind, "nothing", np.zeros([max(0, n or 0) for n in shape]))
        if is_opaque(kind):
            self.sources[name].data = []
        return True

    def repeat(self, source: Source, anywhere: bool) -> None:
        size, *others = source.type.shape
        count = self.sizes.of(size)
        if others or count is None or not (anywhere or str(size) in self._row_sizes()):
            raise HeldoutError(
                "one number is repeated only to fill a variable with one entry per row. "
                "Give a list of numbers, or {file: path}."
            )
        source.data = np.full(count, source.repeated)

    def _row_sizes(self) -> set[str]:
        """The size expressions known to count the table's rows."""
        return {
            str(source.type.shape[source.row_axis])
            for source in self.sources.values()
            if source.row_axis is not None
        }

    def _demands(self, name: str) -> Iterator[Demand]:
        source = self.sources[name]
        if source.data is None or is_opaque(source.type):
            return
        shape, sizes = source.data.shape, source.type.shape
        if _lacks_dimensions(source):  # the size that is zero may be a later one
            rest = sizes[len(shape) - 1 :]
            empty = min(rest, key=lambda size: {0: 0, None: 1}.get(self.sizes.of(size), 2))
            sizes = (*sizes[: len(shape) - 1], empty)
        reason = f"{name} ({source.type}) gets {' × '.join(map(str, shape))} values"
        fix = "Make them agree."
        if source.row_axis is not None and self.table.json is None:
            fix = "A column has one value per row; give anything else as a list or {file: path}."
        for size, count in zip(sizes, shape, strict=False):
            yield Demand(size, count, f"{reason} from {source.origin}", fix)

    def _level_demands(self) -> Iterator[Demand]:
        """Fewer labels than J would shift the codes against whatever else has J entries."""
        for name, source in self.sources.items():
            upper = source.type.upper
            if source.type.base != "int" or not upper or not syntax.names(upper):
                continue
            for text, part in zip(source.texts, source.parts, strict=False):
                if part.levels and upper not in source.type.shape:
                    yield Demand(
                        upper,
                        len(part.levels),
                        f"{name} ({source.type}) gets {len(part.levels)} labels from '{text}'",
                        "List all labels with levels(), and give a variable that has one value "
                        "per group as a list or {file: path}.",
                    )

    def _refuse_rows_as_groups(self) -> None:
        """A column must not fill `vector[J] u`, making J the number of rows, if J counts groups."""
        if self.table.json is not None:
            return
        for name, group in self.sources.items():
            upper = group.type.upper
            if group.type.base != "int" or group.row_axis is None or upper in group.type.shape:
                continue
            for other, source in self.sources.items():
                per_group = (
                    source.row_axis is not None and source.type.shape[source.row_axis] == upper
                )
                if per_group and not np.array_equal(group.data, np.arange(len(group.data)) + 1):
                    raise HeldoutError(
                        f"{other} ({source.type}) has one value for each group of {name}, but "
                        f"{source.origin} has one for each row. Use a list or {{file: path}}."
                    )

    def _extent(self, name: str) -> tuple[int | None, int]:
        """The rows and columns of a list of expressions; rows are open if all are constants."""
        parts = self.sources[name].parts
        lengths = {len(part.data) for part in parts if part.data.ndim}
        if len(lengths) > 1:
            raise HeldoutError(f"The columns of {name} differ in length: {sorted(lengths)}.")
        rows = lengths.pop() if lengths else len(self.table.rows) or None
        return rows, sum(part.data.shape[1] if part.data.ndim == 2 else 1 for part in parts)

    def _row_axes(self, name: str) -> list[int]:
        """The dimensions of a matrix that could be the one for rows."""
        shape = self.sources[name].type.shape
        rows, width = self._extent(name)
        axes = [axis for axis in (0, 1) if str(shape[axis]) in self._row_sizes()]
        return axes or [
            axis
            for axis in (0, 1)
            if (rows is None or self.sizes.allows(shape[axis], rows))
            and self.sizes.allows(shape[1 - axis], width)
        ]

    def _stack(self, name: str) -> None:
        source, axes = self.sources[name], self._row_axes(name)
        shape = source.type.shape
        # With no other evidence, [K, N] is a transposed design and [T, N] a panel of N series.
        if len(axes) == 2 and shape[0] != shape[1] and str(shape[1]) in ("N", "n"):
            raise HeldoutError(
                f"Either size of {name} ({source.type}) could count the rows. "
                f"Give {shape[0]} or {shape[1]} a number in inputs."
            )
        axis = axes[0] if axes else 0
        rows, width = self._extent(name)
        rows = self.sizes.of(shape[axis]) if rows is None else rows
        constant = source.parts and not any(part.data.ndim for part in source.parts)
        if rows is None or (constant and str(shape[axis]) not in self._row_sizes()):
            raise HeldoutError(
                f"{name} ({source.type}) has two dimensions, but {source.origin} has one. "
                "Write a list for each of its rows, as in [[1, 0], [0, 1]]."
            )
        blocks = [p.data if p.data.ndim else np.full(rows, p.data) for p in source.parts]
        data = np.column_stack(blocks) if width else np.zeros((rows, 0))
        source.data, source.row_axis = (data.T if axis else data), axis
        self.sizes.require(*self._demands(name))
