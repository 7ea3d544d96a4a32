"""The data of a fold whose held-out responses bound a parameter.

Those responses are replaced by a stand-in that lies within the training rows' extremes. The
bounds are then the training rows', and the stand-in's term, which is never impossible, can be
divided out like any other.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.data.expressions import evaluate
from heldout.data.table import Table
from heldout.design.bounds import Bounds
from heldout.design.plan import Plan
from heldout.design.points import Points, Response

StandIn = dict[str, float]  # by response variable

_QUANTILES = 16  # in which to look for a stand-in, if both ends of every group are bounds


@dataclass(frozen=True)
class FoldData:
    """Its methods take the held-out entries of log_lik, and give the data that change."""

    plan: Plan
    bounds: Bounds
    data: Mapping[str, Any]
    points: Points
    point_of_entry: np.ndarray

    def _held_out(self, name: str, entries: np.ndarray) -> np.ndarray:
        return np.isin(self.points.of_value[name], self.point_of_entry[entries])

    def response(self, entries: np.ndarray, stand_in: StandIn) -> Response:
        given = {name: np.asarray(self.data[name]) for name in stand_in}
        return {
            name: np.where(self._held_out(name, entries), stand_in[name], y).astype(y.dtype)
            for name, y in given.items()
        }

    def extremes(self, entries: np.ndarray, stand_in: StandIn) -> dict[str, Any]:
        response, bounds = self.response(entries, stand_in), self.bounds
        changes = {copy: response[name] for name, copy in bounds.copies.items()}
        changes |= {name: g.of(response) for name, g in bounds.given.items()}
        for name, text in bounds.expressions.items():
            given = np.asarray(self.data[name])
            changes[name] = np.full_like(given, evaluate(text, self._training_table(entries)))
        return {name: np.asarray(value).tolist() for name, value in changes.items()}

    def _training_table(self, entries: np.ndarray) -> Table:
        held = (row for point in self.point_of_entry[entries] for row in self.points.rows[point])
        return self.plan.table().without([self.plan.rows.numbers[row] for row in held])

    def candidates(self, entries: np.ndarray) -> Iterator[tuple[StandIn, StandIn]]:
        """Pairs of different values. If both give the same bounds, neither is an extreme."""
        names, scored = self.bounds.response, np.flatnonzero(self.point_of_entry >= 0)
        training = [
            np.asarray(self.data[name])[self._held_out(name, np.setdiff1d(scored, entries))]
            for name in names
        ]
        if all(map(len, training)):
            for pairs in zip(*map(_pairs, training), strict=True):
                if all(first != second for first, second in pairs):
                    firsts, seconds = zip(*pairs, strict=True)
                    yield (
                        dict(zip(names, firsts, strict=True)),
                        dict(zip(names, seconds, strict=True)),
                    )


def _pairs(training: np.ndarray) -> list[tuple[float, float]]:
    """Within all the values, beyond their greatest and their least, and then in narrow ranges."""

    def quantile(share: float) -> float:
        return float(np.quantile(training, share, method="nearest"))

    low, high = quantile(0), quantile(1)
    step = high - low or 1.0
    below = low / 2 if low > 0 and training.dtype.kind == "f" else low - 1
    wide = [(quantile(1 / 3), quantile(2 / 3)), (high, high + step), (low, below)]
    narrow = 1 if training.dtype.kind == "i" else step / _QUANTILES**2
    return wide + [(q := quantile(i / _QUANTILES), q + narrow) for i in range(1, _QUANTILES)]
