"""A model's data as they would be if its summaries of the response read training rows only."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.beside import ROUNDING
from heldout.data.expressions import evaluate_columns, log_jacobian, rowwise_columns
from heldout.design.plan import Plan
from heldout.design.points import Points

_CANDIDATES = 64  # sets of stand-ins to choose among; every pair of them is weighed
_WEIGHT_OF_RANK = 0.3  # beside the mean and the square, it keeps summaries of log(y) near too


@dataclass(frozen=True)
class Variant:
    """Changed data. A fold's variants are right on average, with these weights."""

    weight: float
    data: dict[str, Any] | None  # empty if nothing changes; None if the summaries cannot be had
    jacobian_change: np.ndarray  # by entry


class TrainingData:
    def __init__(
        self,
        plan: Plan,
        data: Mapping[str, Any],
        points: Points,
        point_of_entry: np.ndarray,
        takes_jacobian: Mapping[str, np.ndarray],
        in_program: bool,
    ) -> None:
        """`takes_jacobian` marks response values. `in_program` says that it has summaries."""
        self.plan, self.data, self.points, self.point = plan, data, points, point_of_entry
        self.takes_jacobian, self.in_program = takes_jacobian, in_program
        self.arranged = plan.rows.arrangement
        self.response = {name: self._by_row(name) for name in plan.roles.response}
        self.axes = points.row_axis | dict.fromkeys(self.arranged.group_axes, 0)
        name, y = next(iter(self.response.items()))
        self.rows = y.shape[self.axes[name]]
        by_row = np.moveaxis(y, self.axes[name], 0).reshape(self.rows, -1).mean(axis=1)
        self.by_row = np.nan_to_num(by_row)
        self.table = plan.table()

    def _by_row(self, name: str) -> np.ndarray:
        return self.arranged.by_row(name, np.asarray(self.data[name]))

    def _placed(self, name: str, by_row: np.ndarray) -> np.ndarray:
        return self.arranged.placed(name, by_row, np.asarray(self.data[name]))

    def _rows_of(self, entries: np.ndarray) -> np.ndarray:
        return np.unique(np.concatenate([self.points.rows[p] for p in self.point[entries]]))

    def extremity(self, entries: np.ndarray) -> float:
        return float(np.sum((self.by_row[self._rows_of(entries)] - self.by_row.mean()) ** 2))

    def variants(self, held_out: np.ndarray) -> list[Variant]:
        rows = self._rows_of(held_out)
        training = np.setdiff1d(np.arange(self.rows), rows)
        try:
            by_row, jacobian = self._inputs(training)
        except HeldoutError:
            return [Variant(1.0, None, np.zeros(len(self.point)))]
        inputs = {name: self._placed(name, values) for name, values in by_row.items()}
        if not (self.in_program and len(training)):
            return [Variant(1.0, inputs, jacobian)]
        # The program's own summaries read all rows, so training rows stand in for the others.
        variants = []
        for weight, chosen in stand_ins(self.by_row[training], len(rows)):
            frozen = {}
            for name, y in self.response.items():
                axis = self.axes[name]
                source = np.arange(y.shape[axis])
                source[rows[rows < len(source)]] = training[chosen][rows < len(source)]
                changed = np.take(by_row.get(name, y), source, axis, mode="clip")
                frozen[self.plan.roles.frozen(name)] = self._placed(name, changed)
            variants.append(Variant(weight, inputs | frozen, jacobian))
        return variants

    def _inputs(self, training: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
        """The inputs that change, by row, and each entry's change in the log Jacobian."""
        changed, slopes = {}, {name: np.zeros(y.shape) for name, y in self.response.items()}
        summarised = dict.fromkeys(self.plan.response_columns, training)
        table = replace(self.table, summarised_rows=summarised)
        for name, texts in self.plan.summary_inputs.items():
            given = self._by_row(name)
            values = given.copy()
            for text in texts:
                pairs = zip(*(evaluate_columns(text, t) for t in (self.table, table)), strict=True)
                for old, new in pairs:
                    _overwrite(values, given, old, new)
                if name in self.plan.outcome.log_jacobian and rowwise_columns(text, table):
                    before, after = (log_jacobian(text, t) for t in (self.table, table))
                    if before is not None and after is not None:
                        _overwrite(slopes[name], given, old, after - before)
            if not np.array_equal(values, given):
                changed[name] = values
        by_point = self.points.total(
            {n: self._placed(n, x) * self.takes_jacobian[n] for n, x in slopes.items()}
        )
        return changed, by_point[self.point]


def _overwrite(values: np.ndarray, given: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """Put `new` wherever `given` holds `old`: one number, or a column along any axis."""
    if not old.ndim:
        values[given == old] = new
    for axis in range(given.ndim * old.ndim):
        if given.shape[axis] == len(old):
            # Stan JSON holds the columns of a table beside it only as they were rounded.
            near = np.abs(np.moveaxis(given, axis, -1) - old) <= ROUNDING * old.std()
            np.moveaxis(values, axis, -1)[near.all(axis=-1)] = new


def stand_ins(training: np.ndarray, count: int) -> list[tuple[float, np.ndarray]]:
    """Two weighted sets of `count` positions in `training`, with its mean and spread on average.

    >>> [(round(w, 2), rows.tolist()) for w, rows in stand_ins(np.array([0.0, 0, 0, 1]), 1)]
    [(0.75, [0]), (0.25, [3])]
    """
    size, ranked = len(training), np.argsort(training, kind="stable")
    offsets = np.unique(np.linspace(0, size - 1, _CANDIDATES).round().astype(int))
    sets = ranked[(np.arange(count) * size + offsets[:, None]) // count]  # even quantiles
    rank = np.searchsorted(training[ranked], training)
    z, z_rank = ((x - x.mean()) / (x.std() or 1.0) for x in (training, rank))
    features = np.column_stack([z, z**2 - np.mean(z**2), _WEIGHT_OF_RANK * z_rank])
    errors = features[sets].mean(axis=1)
    first, apart = errors[:, None], errors[None] - errors[:, None]
    lengths = np.maximum((apart**2).sum(axis=2), np.finfo(float).tiny)
    share = np.clip(-(first * apart).sum(axis=2) / lengths, 0, 1)
    left = ((first + share[..., None] * apart) ** 2).sum(axis=2)
    i, j = np.unravel_index(np.argmin(left), left.shape)
    pair = [(float(1 - share[i, j]), sets[i]), (float(share[i, j]), sets[j])]
    return [(weight, rows) for weight, rows in pair if weight > 0]
