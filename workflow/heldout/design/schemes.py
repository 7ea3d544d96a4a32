"""Which entries each fold holds out, and which it scores.

Entries are put in one order, so that every set is a span of it. A *path* leads from a posterior
that has seen some entries to one that has not; the log ratio of the two normalising constants is
the score of those entries. A *unit*, one row of the results, is one path or several in a row.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from heldout.config.settings import CrossValidation
from heldout.core.errors import HeldoutError
from heldout.design.plan import Rows
from heldout.design.task import Task

Span = tuple[int, int]
NOTHING: Span = (0, 0)


class Posterior(NamedTuple):
    """The entries of `out` are held out, those of `part` only by `weight`."""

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
class ScoredPoints:
    """The points that have an entry of log_lik, in the table's order."""

    rows: Sequence[Sequence[int]]
    labels: Sequence[int | str]
    entries: Sequence[int]

    def values(self, by_row: Sequence[Any], what: str) -> list[Any]:
        """Each point's value, which all its rows must share."""
        for label, own in zip(self.labels, self.rows, strict=True):
            if len({by_row[row] for row in own}) > 1:
                raise HeldoutError(
                    f"the log_lik entry of '{label}' covers rows that differ in {what}."
                )
        return [by_row[own[0]] for own in self.rows]


# The points' order, then the paths and units over spans of that order.
Split = tuple[list[int], list[BridgePath], list[Unit]]


class Scheme(ABC):
    """One way to split points into folds. `splitting` holds those that a config can name."""

    title: ClassVar[str]
    single_rows: ClassVar[bool] = False  # are held out, so p can be set against their count
    shares_refits: ClassVar[bool] = False  # between units, so sums over units count a fold twice
    forecasts: ClassVar[bool] = False  # each fold holds out all later points
    whole_groups: ClassVar[bool] = False  # a fold must hold out every row of its group
    interleaved: ClassVar[bool] = False  # the units that share a fold are not neighbours
    scores_all: ClassVar[bool] = True  # no point serves for training only

    def __init__(
        self,
        cv: CrossValidation,
        seed: int,
        rows: Rows,
        points: ScoredPoints,
        anchored: bool = True,
    ) -> None:
        """Unless `anchored`, the fit weights its points, so restoring one does not lead to it."""
        if (count := len(points.entries)) < 2:
            raise HeldoutError(f"cross-validation needs two points or more, and there are {count}.")
        self.cv, self.seed, self.anchored, self.rows = cv, seed, anchored, rows
        order, self.paths, self.units = self._split(rows, points)
        self.order: np.ndarray = np.asarray(points.entries)[order]

    @abstractmethod
    def _split(self, rows: Rows, points: ScoredPoints) -> Split: ...

    @abstractmethod
    def _describe(self, point: str) -> str:
        """What is predicted, given the word for a point."""

    @property
    def task(self) -> Task:
        cv, units = self.cv, self.rows.units_column
        unit = "forecast" if self.forecasts else "group" if units or self.whole_groups else "row"
        lags = cv.horizon - 1 if self.forecasts else None
        return Task(cv.design, cv.refit, self._describe(units or "row"), unit, lags)

    def entries(self, span: Span) -> np.ndarray:
        return self.order[span[0] : span[1]]

    def posterior(self, path: BridgePath, weight: float) -> Posterior:
        if weight == 1:
            return Posterior(path.out)
        leads = path.scored == path.out or (self.forecasts and path.scored[0] == path.out[0])
        if weight == 0 and self.anchored and leads:
            rest = (path.scored[1], path.out[1])
            return Posterior(rest) if rest[0] < rest[1] else FULL
        return Posterior(path.out, path.scored, weight)

    def first_posteriors(self, units: Iterable[int]) -> list[Posterior]:
        """The posteriors that these units need, whatever their draws turn out to be."""
        paths = [self.paths[p] for u in units for p in self.units[u].paths]
        weights = (1, 0) if self.forecasts else (1,)
        needed = dict.fromkeys(self.posterior(path, w) for path in paths for w in weights)
        return [posterior for posterior in needed if posterior != FULL]

    @cached_property
    def folds(self) -> list[Span]:
        """The distinct held-out sets."""
        return list(dict.fromkeys(path.out for path in self.paths))

    @property
    def fold_numbers(self) -> dict[Span, int]:
        """As the results give them."""
        return {span: number for number, span in enumerate(self.folds, 1)}

    @cached_property
    def _watched(self) -> dict[Posterior, Span]:
        needs = [(Posterior(unit.out), unit.scored) for unit in self.units]
        needs += [(self.posterior(path, w), path.scored) for path in self.paths for w in (0, 1)]
        spans = {FULL: (0, len(self.order))}
        for posterior, (start, stop) in needs:
            known = spans.get(posterior, (start, stop))
            spans[posterior] = (min(start, known[0]), max(stop, known[1]))
        return spans

    def watched(self, posterior: Posterior) -> Span:
        """The entries whose log_lik a run of this posterior reports."""
        return self._watched.get(posterior, posterior.part)
