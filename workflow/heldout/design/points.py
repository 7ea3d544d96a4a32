"""Cut the response into points: each entry of `log_lik` should predict one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from heldout.data.arrangement import PADDING
from heldout.design.plan import Rows

Response = dict[str, np.ndarray]


@dataclass(frozen=True)
class Points:
    of_value: Response  # each response value's point, or PADDING
    row_of_value: Response  # each response value's position among the rows
    rows: list[list[int]]  # each point's positions among the rows
    labels: list[int | str]
    row_axis: dict[str, int]
    of_entry: np.ndarray | None = None  # if log_lik's order is not that of the points

    def __len__(self) -> int:
        return len(self.labels)

    def in_order(self, entries: int) -> np.ndarray:
        """Each entry's point, if log_lik follows the response. A series may skip its start."""
        return np.arange(entries) + len(self) - entries if self.of_entry is None else self.of_entry

    def at_values(self, by_point: np.ndarray, name: str, padding: int) -> np.ndarray:
        """For each value of a response, what `by_point` holds for its point."""
        return np.append(by_point, [padding])[self.of_value[name]]

    def mixed(self, kept: Response, changed: Response, points: np.ndarray) -> Response:
        """`kept`, with the values of `changed` in these points."""
        chosen = np.zeros(len(self), bool)
        chosen[points] = True
        return {
            name: np.where(self.at_values(chosen, name, False), changed[name], kept[name])
            for name in self.of_value
        }

    def total(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each point's sum of one number per response value."""
        return sum(
            (
                np.bincount(ids.ravel() - PADDING, values[name].ravel(), len(self) + 1)[1:]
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
    arranged = table_rows.arrangement
    row_of |= {n: arranged.rows_of(n, y.shape) for n, y in response.items() if n in arranged}
    of_entry = np.array(table_rows.of_entry) if table_rows.of_entry else None
    if units:
        labels = sorted_labels(units)
        position = {label: point for point, label in enumerate(labels)}
        point_of_row = np.array([*(position[unit] for unit in units), PADDING])
        rows: list[list[int]] = [[] for _ in labels]
        for row, point in enumerate(point_of_row[:-1]):
            rows[point].append(row)
        of_value = {n: point_of_row[r] for n, r in row_of.items()}
        in_order = None if of_entry is None else point_of_row[of_entry]
        return Points(of_value, row_of, rows, [*labels], axes, in_order)
    sizes = [y.size for y in response.values()]
    by_row = all(y.shape[axes[name]] == count for name, y in response.items())
    padded = not arranged.group_axes.keys().isdisjoint(response)
    if padded or (by_row and (entries <= count or sum(sizes) == count)):
        singles = [[row] for row in range(count)]
        return Points(row_of, row_of, singles, [*row_numbers], axes, of_entry)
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
