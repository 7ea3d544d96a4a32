"""Which entries each fold holds out, and which it scores.

Entries are put in one order, so that every set is a span of it. A *path* leads from a posterior
that has seen some entries to one that has not; the log ratio of the two normalising constants is
the score of those entries. A *unit*, one row of the results, is one path or several in a row.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from heldout.results.records import Task

Span = tuple[int, int]
NOTHING: Span = (0, 0)


class Posterior(NamedTuple):
    """A posterior: the entries of `out` are held out, those of `part` only by `weight`."""

    out: Span
    part: Span = NOTHING
    weight: float = 0.0

    def __str__(self) -> str:
        partly = f"_{self.part[0]}-{self.part[1]}at{self.weight:.8g}" * (self.part != NOTHING)
        return f"{self.out[0]}-{self.out[1]}{partly}"


FULL = Posterior(NOTHING)


@dataclass(frozen=True)
class BridgePath:
    out: Span
    scored: Span


@dataclass(frozen=True)
class Unit:
    label: int | str
    out: Span
    scored: Span
    paths: range


@dataclass(frozen=True)
class Scheme:
    name: str
    order: np.ndarray  # entries
    paths: list[BridgePath]
    units: list[Unit]
    # False if the full fit weights its points, so that restoring one does not lead back to it.
    anchored: bool = True

    def entries(self, span: Span) -> np.ndarray:
        return self.order[span[0] : span[1]]

    def posterior(self, path: BridgePath, weight: float) -> Posterior:
        if weight == 1:
            return Posterior(path.out)
        if (
            weight == 0
            and self.anchored
            and path.scored[0] == path.out[0]
            and (self.name == "future" or path.scored == path.out)
        ):
            rest = (path.scored[1], path.out[1])
            return Posterior(rest) if rest[0] < rest[1] else FULL
        return Posterior(path.out, path.scored, weight)

    @cached_property
    def folds(self) -> list[Span]:
        """The distinct held-out sets."""
        return list(dict.fromkeys(path.out for path in self.paths))

    @cached_property
    def _watched(self) -> dict[Posterior, Span]:
        needs = [(Posterior(unit.out), unit.scored) for unit in self.units]
        needs += [
            (self.posterior(path, weight), path.scored) for path in self.paths for weight in (0, 1)
        ]
        spans = {FULL: (0, len(self.order))}
        for posterior, (start, stop) in needs:
            known = spans.get(posterior, (start, stop))
            spans[posterior] = (min(start, known[0]), max(stop, known[1]))
        return spans

    def watched(self, posterior: Posterior) -> Span:
        """The entries whose log_lik a run of this state reports."""
        return self._watched.get(posterior, posterior.part)


def describe_task(cv: Mapping[str, Any], units: str | None) -> Task:
    point = units or "row"
    unit, lags = "group" if units else "row", None
    if cv["scheme"] == "loo":
        description = f"predicting each {point} from all the others"
    elif cv["scheme"] == "kfold":
        strata = f", stratified by {cv['stratify']}" if cv.get("stratify") else ""
        others = f"the other {cv['k'] - 1} of {cv['k']} random folds"
        description = f"predicting each {point} from {others}{strata}"
    elif cv["scheme"] == "group":
        unit = "group"
        description = f"predicting all the rows of a new {cv['by']} together, from the other groups"
    else:
        unit, lags = "forecast", cv["horizon"] - 1
        ahead = "the next point" if lags == 0 else f"the next {cv['horizon']} points together"
        order = f"in order of {cv['order_by']}" if cv.get("order_by") else "in the table's order"
        description = (
            f"forecasting {ahead} from all earlier ones, {order}, after the first {cv['min_train']}"
        )
    return Task(
        scheme=cv["scheme"], refit=cv["refit"], description=description, unit=unit, lags=lags
    )
