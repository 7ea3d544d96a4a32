"""The schemes that a config can name."""

import re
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
        return _within_folds(self, range(len(points.labels)), points, "")


class KFold(Scheme):
    title = "K-fold cross-validation"
    interleaved = shares_refits = True

    def _describe(self, point: str) -> str:
        cv = self.cv
        if cv.folds:
            others = f"the other folds of the {len(self.folds)} that the column {cv.folds} gives"
        else:
            others = f"the other {cv.k - 1} of {cv.k} random folds"
            others += f" of whole {cv.by} groups" * self.whole_groups
            others += f", stratified by {cv.stratify}" * bool(cv.stratify)
        return f"predicting {_predicted(self, point)} from {others}"

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        of_row = self._given(rows) if rows.folds else self._deal(rows)
        key = f"`{self.cv.folds}`" if rows.folds else "their fold"
        folds = points.values(of_row, key)
        if len(set(folds)) < 2:
            raise HeldoutError(
                f"`cv.folds`: column '{self.cv.folds}' has one fold only, so none is left to fit."
            )
        self._numbers = sorted(set(folds))
        return _within_folds(self, folds, points, key)

    @property
    def fold_numbers(self) -> dict[Span, int]:
        if not self.rows.folds:
            return super().fold_numbers
        return dict(zip(sorted(self.folds), self._numbers, strict=True))

    def _given(self, rows: Rows) -> list[int]:
        """Whole numbers stand for themselves, and other labels are numbered in sorted order."""
        labels = sorted_labels(rows.folds)
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", label) for label in labels)
        number = {label: int(label) if whole else i for i, label in enumerate(labels, 1)}
        return [number[label] for label in rows.folds]

    def _deal(self, rows: Rows) -> list[int]:
        """Each row's fold. It depends on the table alone, so every model gets the same folds."""
        k, owners = self.cv.k, rows.groups or rows.owners
        if rows.groups and rows.strata:
            _require_one_a_group(self, rows.groups, rows.strata, f"`{self.cv.stratify}`")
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


class GroupedKFold(KFold):
    title = "grouped K-fold cross-validation"
    whole_groups = True


class Holdout(Scheme):
    title = "validation on a test set"
    interleaved = shares_refits = True
    scores_all = False

    def _describe(self, point: str) -> str:
        tested = sum(self.rows.test)
        return (
            f"predicting {_predicted(self, point)} in the test set ({self.cv.test}) from the "
            f"{len(self.rows) - tested} rows outside it"
        )

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        tested = points.values(rows.test, "`cv.test`")
        if all(tested) or not any(tested):
            raise HeldoutError(
                f"`cv.test`: `{self.cv.test}` is true in {'every' if any(tested) else 'no'} row, "
                f"so none is left to {'fit' if any(tested) else 'score'}."
            )
        return _within_folds(self, tested, points, "`cv.test`", training=False)


class GroupedHoldout(Holdout):
    whole_groups = True


class LeaveGroupOut(Scheme):
    title = "leave-one-group-out cross-validation"
    whole_groups = True

    def _describe(self, point: str) -> str:
        return f"predicting all the rows of a new {self.cv.by} together, from the other groups"

    def _split(self, rows: Rows, points: ScoredPoints) -> Split:
        labels, group = _units_of(self, points)
        if len(labels) < 2:
            raise HeldoutError(
                f"`cv.by`: column '{self.cv.by}' has one group only, so none is left to fit."
            )
        return _within_folds(self, group, points, "")


class LeaveFutureOut(Scheme):
    title = "leave-future-out cross-validation"
    forecasts = shares_refits = True
    scores_all = False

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
    "grouped_kfold": GroupedKFold,
    "holdout": Holdout,
    "grouped_holdout": GroupedHoldout,
    "group": LeaveGroupOut,
    "future": LeaveFutureOut,
}


def build_scheme(
    cv: CrossValidation, seed: int, rows: Rows, points: ScoredPoints, anchored: bool = True
) -> Scheme:
    return SCHEMES[cv.design](cv, seed, rows, points, anchored)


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


def _predicted(scheme: Scheme, point: str) -> str:
    by = scheme.cv.by
    return f"all the rows of a new {by} together" if scheme.whole_groups else f"each {point}"


def _units_of(scheme: Scheme, points: ScoredPoints) -> tuple[Sequence[int | str], Sequence[int]]:
    """The units' labels, and each point's position among them."""
    if not scheme.whole_groups:
        return points.labels, range(len(points.labels))
    members = points.values(scheme.rows.groups, f"`{scheme.cv.by}`")
    labels = sorted_labels(members)
    rank = {label: position for position, label in enumerate(labels)}
    return labels, [rank[label] for label in members]


def _require_one_a_group(
    scheme: Scheme, groups: Sequence[int | str], values: Sequence[Any], what: str
) -> None:
    first: dict[int | str, Any] = {}
    for group, value in zip(groups, values, strict=True):
        if first.setdefault(group, value) != value:
            raise HeldoutError(
                f"the rows of {scheme.cv.by} '{group}' differ in {what}, and `cv.by` holds a group "
                "out whole. Give each group one value, or remove one of the two keys."
            )


def _within_folds(
    scheme: Scheme, folds: Sequence[int], points: ScoredPoints, what: str, training: Any = None
) -> Split:
    """Score each unit on its own, given the other folds. The fold `training` is never held out."""
    labels, unit_of = _units_of(scheme, points)
    if scheme.whole_groups:
        _require_one_a_group(scheme, [labels[unit] for unit in unit_of], folds, what)
    order, blocks = _sorted_blocks(list(zip(folds, unit_of, strict=True)))
    span_of = {folds[order[span[0]]]: span for span in _sorted_blocks(folds)[1]}
    path_of = {
        unit_of[point]: BridgePath(span_of[folds[point]], block)
        for block in blocks
        if folds[point := order[block[0]]] != training
    }
    scored = sorted(path_of)
    paths = [path_of[unit] for unit in scored]
    return order, paths, _units([labels[unit] for unit in scored], paths)
