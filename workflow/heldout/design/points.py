"""Cut the response into points: each entry of `log_lik` should predict one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from heldout.design.plan import Rows

Response = dict[str, np.ndarray]


@dataclass(frozen=True)
class Points:
    of_value: Response  # each response value's point
    row_of_value: Response  # each response value's position among the rows
    rows: list[list[int]]  # each point's positions among the rows
    labels: list[int | str]
    row_axis: dict[str, int]

    def __len__(self) -> int:
        return len(self.labels)

    def mixed(self, kept: Response, changed: Response, points: np.ndarray) -> Response:
        """`kept`, with the values of `changed` in these points."""
        chosen = np.zeros(len(self), bool)
        chosen[points] = True
        return {
            name: np.where(chosen[ids], changed[name], kept[name])
            for name, ids in self.of_value.items()
        }

    def total(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each point's sum of one number per response value."""
        return sum(
            (
                np.bincount(ids.ravel(), values[name].ravel(), len(self))
                for name, ids in self.of_value.items()
            ),
            np.zeros(len(self)),
        )

    @property
    def sizes(self) -> np.ndarray:
        return self.total({name: np.ones(ids.shape) for name, ids in self.of_value.items()})


def row_axis(shape: tuple[int, ...], rows: int) -> int:
    return shape.index(rows) if rows in shape else 0


def cut_into_points(response: Response, entries: int, table_rows: Rows) -> Points:
    count, row_numbers, units = len(table_rows), table_rows.numbers, table_rows.units
    axes = {name: row_axis(y.shape, count) for name, y in response.items()}
    # A response may be longer than the table, if it comes from a file of its own.
    row_of = {n: np.minimum(np.indices(y.shape)[axes[n]], count - 1) for n, y in response.items()}
    if units:
        labels = sorted_labels(units)
        position = {label: point for point, label in enumerate(labels)}
        point_of_row = np.array([position[unit] for unit in units])
        rows: list[list[int]] = [[] for _ in labels]
        for row, point in enumerate(point_of_row):
            rows[point].append(row)
        return Points(
            {n: point_of_row[r] for n, r in row_of.items()}, row_of, rows, [*labels], axes
        )
    sizes = [y.size for y in response.values()]
    if all(y.shape[axes[name]] == count for name, y in response.items()) and (
        entries <= count or sum(sizes) == count
    ):
        return Points(row_of, row_of, [[row] for row in range(count)], [*row_numbers], axes)
    value_rows: list[list[int]] = []
    of_value, value_labels = {}, []
    seen = [0] * count
    for name, y in response.items():
        of_value[name] = len(value_rows) + np.arange(y.size).reshape(y.shape, order="F")
        for row in row_of[name].ravel(order="F").tolist():
            seen[row] += 1
            value_rows.append([row])
            value_labels.append(f"{row_numbers[row]}[{seen[row]}]")
    return Points(of_value, row_of, value_rows, [*value_labels], axes)


def sorted_labels(labels: Sequence[str]) -> list[str]:
    """The distinct labels, in numeric order if they are numbers."""
    try:
        return sorted(set(labels), key=lambda label: (float(label), label))
    except ValueError:
        return sorted(set(labels))
