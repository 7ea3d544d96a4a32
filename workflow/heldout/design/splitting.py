"""The schemes that a config can name."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from heldout.config.settings import CrossValidation
from heldout.core.errors import HeldoutError
from heldout.design.plan import Rows
from heldout.design.points import sorted_labels
from heldout.design.schemes import BridgePath, Scheme, ScoredPoints, Span, Split, Unit


class LeaveOneOut(Scheme):
    title = "leave-one-out cross-validation"
    single_rows = True

    def _describe(self, point: str) -> str:
        return f"predicting each {point} from all the others"

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        return _point_by_point(range(len(points.labels)), points.labels)


class KFold(Scheme):
    title = "K-fold cross-validation"
    interleaved = shares_refits = True

    def _describe(self, point: str) -> str:
        k, column = self.cv.k, self.cv.stratify
        strata = f", stratified by {column}" if column else ""
        return f"predicting each {point} from the other {k - 1} of {k} random folds{strata}"

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        return _point_by_point(points.values(self._deal(rows), "their fold"), points.labels)

    def _deal(self, rows: Rows) -> list[int]:
        """Each row's fold. It depends on the table alone, so every model gets the same folds."""
        k, owners = self.cv.k, rows.owners
        stratum_of = dict(zip(owners, rows.strata or [""] * len(owners), strict=True))
        if k > len(stratum_of):
            raise HeldoutError(
                f"`cv.k` is {k}, but there are only {len(stratum_of)} units to hold out."
            )
        # RandomState's stream is frozen, so a NumPy upgrade cannot deal other folds.
        shuffled = np.random.RandomState(self.seed).permutation(len(stratum_of))
        distinct = list(stratum_of)
        dealt = sorted((distinct[i] for i in shuffled), key=stratum_of.__getitem__)
        fold_of = {owner: position % k for position, owner in enumerate(dealt)}
        return [fold_of[owner] for owner in owners]


class LeaveGroupOut(Scheme):
    title = "leave-one-group-out cross-validation"
    whole_groups = True

    def _describe(self, point: str) -> str:
        return f"predicting all the rows of a new {self.cv.by} together, from the other groups"

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        members = points.values(rows.groups, f"`{self.cv.by}`")
        groups = sorted_labels(members)
        if len(groups) < 2:
            raise HeldoutError(
                f"`cv.by`: column '{self.cv.by}' has one group only, so none is left to fit."
            )
        rank = {label: position for position, label in enumerate(groups)}
        order, blocks = _sorted_blocks([rank[label] for label in members])
        paths = [BridgePath(block, block) for block in blocks]
        return order, paths, _units(groups, paths)


class LeaveFutureOut(Scheme):
    title = "leave-future-out cross-validation"
    forecasts = shares_refits = True

    def _describe(self, point: str) -> str:
        cv = self.cv
        ahead = "the next point" if cv.horizon == 1 else f"the next {cv.horizon} points together"
        order = f"in order of {cv.order_by}" if cv.order_by else "in the table's order"
        return f"forecasting {ahead} from all earlier ones, {order}, after the first {cv.min_train}"

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        first, horizon = self.cv.min_train or 0, self.cv.horizon
        first_rows = {owner: row for row, owner in reversed(list(enumerate(rows.owners)))}
        steps = sorted(set(rows.times or first_rows.values()))
        times = [own[0] for own in points.rows]
        if rows.times:
            times = points.values(rows.times, f"`{self.cv.order_by}`")
        order, blocks = _sorted_blocks(times)
        start = steps[first] if first < len(steps) else np.inf
        ahead = [block for block in blocks if times[order[block[0]]] >= start]
        if len(ahead) < horizon:
            raise HeldoutError(
                f"`cv.min_train` ({first}) and `cv.horizon` ({horizon}) leave nothing to forecast: "
                f"the data have {len(steps)} time points."
            )
        labels = [points.labels[order[block[0]]] for block in ahead[: len(ahead) - horizon + 1]]
        windows = [
            BridgePath((block[0], len(order)), (block[0], last[1]))
            for block, last in zip(ahead, ahead[horizon - 1 :], strict=False)
        ]
        if not self.anchored:  # a later step would condition on an earlier one at its weight
            return order, windows, _units(labels, windows)
        paths = [BridgePath((block[0], len(order)), block) for block in ahead]
        return order, paths, _units(labels, windows, horizon)


SCHEMES: dict[str, type[Scheme]] = {
    "loo": LeaveOneOut,
    "kfold": KFold,
    "group": LeaveGroupOut,
    "future": LeaveFutureOut,
}


def build_scheme(
    cv: CrossValidation, seed: int, rows: Rows, points: ScoredPoints, anchored: bool = True
) -> Scheme:
    return SCHEMES[cv.scheme](cv, seed, rows, points, anchored)


def _sorted_blocks(keys: Sequence[Any]) -> tuple[list[int], list[Span]]:
    """The order that sorts the keys, and the span of each distinct key in it."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    blocks, start = [], 0
    for _, members in groupby(order, keys.__getitem__):
        blocks.append((start, start := start + len(list(members))))
    return order, blocks


def _units(labels: Sequence[int | str], spans: list[BridgePath], steps: int = 1) -> list[Unit]:
    """Unit i takes `steps` paths, from the ith on."""
    pairs = enumerate(zip(labels, spans, strict=True))
    return [Unit(label, span.out, span.scored, range(i, i + steps)) for i, (label, span) in pairs]


def _point_by_point(folds: Sequence[int], labels: Sequence[int | str]) -> Split:
    order, blocks = _sorted_blocks(folds)
    path_of = {order[i]: BridgePath(block, (i, i + 1)) for block in blocks for i in range(*block)}
    paths = [path_of[point] for point in range(len(folds))]
    return order, paths, _units(labels, paths)
