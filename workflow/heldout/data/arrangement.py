"""Where the rows of a long table went in Stan's data, once they are gathered by group."""

from dataclasses import dataclass, field

import numpy as np

PADDING = -1  # in the place of a row's position


@dataclass(frozen=True)
class Arrangement:
    """The default leaves every row where the table has it."""

    by: str = ""  # the column of groups
    order: list[int] = field(default_factory=list)  # the rows' positions, group after group
    sizes: list[int] = field(default_factory=list)
    row_axes: dict[str, int] = field(default_factory=dict)  # of variables whose rows are in order
    group_axes: dict[str, int] = field(default_factory=dict)  # of padded variables
    marked: list[str] = field(default_factory=list)  # padded with a value that the user chose

    def __contains__(self, name: str) -> bool:
        return name in self.row_axes or name in self.group_axes

    @property
    def first_rows(self) -> list[int]:
        starts = np.cumsum(self.sizes) - self.sizes
        return [self.order[i] if n else PADDING for i, n in zip(starts, self.sizes, strict=True)]

    def rows_of(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """The position in the table of each value of an arranged variable.

        >>> Arrangement("g", [1, 0, 2], [1, 2], {}, {"y": 0}).rows_of("y", (2, 2)).tolist()
        [[1, -1], [0, 2]]
        """
        if name in self.row_axes:
            return np.asarray(self.order)[np.indices(shape)[self.row_axes[name]]]
        rows = np.full(shape, PADDING)
        by_group = rows.T if self.group_axes[name] else rows
        by_group[np.arange(by_group.shape[1]) < np.array(self.sizes)[:, None]] = self.order
        return rows

    def by_row(self, name: str, values: np.ndarray) -> np.ndarray:
        """A variable's values in the table's order, without padding."""
        if name in self.row_axes:
            return np.take(values, np.argsort(self.order), self.row_axes[name])
        if name not in self.group_axes:
            return values
        rows = self.rows_of(name, values.shape)
        return values[rows != PADDING][np.argsort(rows[rows != PADDING])]

    def placed(self, name: str, by_row: np.ndarray, padding: np.ndarray) -> np.ndarray:
        """The reverse of `by_row`. `padding` has the variable's shape."""
        if name in self.row_axes:
            return np.take(by_row, self.order, self.row_axes[name])
        if name not in self.group_axes:
            return by_row
        rows = self.rows_of(name, padding.shape)
        return np.where(rows == PADDING, padding, by_row[rows])
