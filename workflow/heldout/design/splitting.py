"""Split the entries of log_lik into folds, as each scheme of the config asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.design.points import sorted_labels
from heldout.design.schemes import BridgePath, Scheme, Span, Unit

# The entries' order, then the paths and units over spans of that order.
_Split = tuple[list[int], list[BridgePath], list[Unit]]


@dataclass(frozen=True)
class _Entries:
    rows: Sequence[Sequence[int]]
    labels: Sequence[int | str]

    def values(self, by_row: Sequence[Any], what: str) -> list[Any]:
        """Each entry's value, which all its rows must share."""
        for label, own in zip(self.labels, self.rows, strict=True):
            if len({by_row[row] for row in own}) > 1:
                raise HeldoutError(
                    f"the log_lik entry of '{label}' covers rows that differ in {what}."
                )
        return [by_row[own[0]] for own in self.rows]


def build_scheme(
    cv: Mapping[str, Any],
    seed: int,
    design: Mapping[str, Any],
    rows: Sequence[Sequence[int]],
    labels: Sequence[int | str],
    entries: Sequence[int],
    anchored: bool = True,
) -> Scheme:
    """`rows`, `labels` and `entries` describe the scored entries, in the table's order.

    `design` holds, per row of the table: `number`, and any of `by`, `stratify`, `time`, `units`.
    """
    if (count := len(entries)) < 2:
        raise HeldoutError(f"cross-validation needs two points or more, and there are {count}.")
    name, scored = cv["scheme"], _Entries(rows, labels)
    if name == "loo":
        split = _point_by_point(range(count), labels)
    elif name == "kfold":
        split = _point_by_point(scored.values(_deal(cv["k"], seed, design), "their fold"), labels)
    elif name == "group":
        split = _by_group(scored.values(design["by"], f"`{cv['by']}`"), cv["by"])
    else:
        split = _by_time(cv, design, scored, anchored)
    order, paths, units = split
    return Scheme(name, np.asarray(entries)[order], paths, units, anchored)


def _sorted_blocks(keys: Sequence[Any]) -> tuple[list[int], list[Span]]:
    """The order that sorts the keys, and the span of each distinct key in it."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    blocks, start = [], 0
    for _, members in groupby(order, keys.__getitem__):
        blocks.append((start, start := start + len(list(members))))
    return order, blocks


def _one_path_each(labels: Sequence[int | str], paths: list[BridgePath]) -> list[Unit]:
    pairs = enumerate(zip(labels, paths, strict=True))
    return [Unit(label, path.out, path.scored, range(i, i + 1)) for i, (label, path) in pairs]


def _point_by_point(folds: Sequence[int], labels: Sequence[int | str]) -> _Split:
    order, blocks = _sorted_blocks(folds)
    path_of = {order[i]: BridgePath(block, (i, i + 1)) for block in blocks for i in range(*block)}
    paths = [path_of[point] for point in range(len(folds))]
    return order, paths, _one_path_each(labels, paths)


def _by_group(members: list[Any], column: str) -> _Split:
    groups = sorted_labels(members)
    if len(groups) < 2:
        raise HeldoutError(
            f"`cv.by`: column '{column}' has one group only, so none is left to fit."
        )
    rank = {label: position for position, label in enumerate(groups)}
    order, blocks = _sorted_blocks([rank[label] for label in members])
    paths = [BridgePath(block, block) for block in blocks]
    return order, paths, _one_path_each(groups, paths)


def _by_time(
    cv: Mapping[str, Any], design: Mapping[str, Any], scored: _Entries, anchored: bool
) -> _Split:
    dated = design.get("time")
    keys = scored.values(dated, f"`{cv['order_by']}`") if dated else [own[0] for own in scored.rows]
    order, blocks = _sorted_blocks(keys)
    owners = design.get("units") or design["number"]
    first_rows = {owner: row for row, owner in reversed(list(enumerate(owners)))}
    steps = sorted(set(dated or first_rows.values()))
    times = [keys[order[block[0]]] for block in blocks]
    paths, units = _forecasts(cv, blocks, steps, times, [scored.labels[i] for i in order])
    if not anchored:  # a later step would condition on an earlier one at its weight, not at 1
        paths = [BridgePath(unit.out, unit.scored) for unit in units]
        units = _one_path_each([unit.label for unit in units], paths)
    return order, paths, units


def _forecasts(
    cv: Mapping[str, Any],
    blocks: list[Span],
    steps: list[float],
    times: list[float],
    labels: list[int | str],
) -> tuple[list[BridgePath], list[Unit]]:
    first, horizon = cv["min_train"], cv["horizon"]
    ahead = [
        block
        for block, time in zip(blocks, times, strict=True)
        if first < len(steps) and time >= steps[first]
    ]
    if len(ahead) < horizon:
        raise HeldoutError(
            f"`cv.min_train` ({first}) and `cv.horizon` ({horizon}) leave nothing to forecast: the "
            f"data have {len(steps)} time points."
        )
    end = blocks[-1][1]
    paths = [BridgePath((block[0], end), block) for block in ahead]
    units = [
        Unit(
            labels[block[0]],
            (block[0], end),
            (block[0], ahead[i + horizon - 1][1]),
            range(i, i + horizon),
        )
        for i, block in enumerate(ahead[: len(ahead) - horizon + 1])
    ]
    return paths, units


def _deal(k: int, seed: int, design: Mapping[str, Any]) -> list[int]:
    """Each row's fold. It depends on the table alone, so every model gets the same folds."""
    owners = design.get("units") or design["number"]
    strata = design.get("stratify") or [""] * len(owners)
    stratum_of = dict(zip(owners, strata, strict=True))
    if k > len(stratum_of):
        raise HeldoutError(
            f"`cv.k` is {k}, but there are only {len(stratum_of)} units to hold out."
        )
    # RandomState's stream is frozen, so a NumPy upgrade cannot deal other folds.
    shuffled = np.random.RandomState(seed).permutation(len(stratum_of))
    distinct = list(stratum_of)
    dealt = sorted((distinct[i] for i in shuffled), key=stratum_of.__getitem__)
    fold_of = {owner: position % k for position, owner in enumerate(dealt)}
    return [fold_of[owner] for owner in owners]
