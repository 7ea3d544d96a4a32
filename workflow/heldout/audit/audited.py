"""A model that has passed its audit: its plan, with the points and folds that the audit settled."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.audit.findings import Findings, points_of, scheme_of
from heldout.design.plan import Plan
from heldout.design.points import Points
from heldout.design.schemes import Scheme
from heldout.design.task import Task

if TYPE_CHECKING:  # most steps need neither, and should not wait for the parser or the table reader
    from heldout.audit.reading import Reading
    from heldout.audit.stand_ins import FoldData


@dataclass(frozen=True)
class AuditedModel:
    plan: Plan
    data: dict[str, Any]
    findings: Findings

    @cached_property
    def reading(self) -> "Reading":
        from heldout.audit.reading import Reading
        from heldout.language.parser import parse_program

        return Reading(parse_program(self.plan.scored_program), self.plan.roles)

    @cached_property
    def points(self) -> Points:
        return points_of(self.plan, self.data, len(self.findings.point))

    @cached_property
    def scheme(self) -> Scheme:
        return scheme_of(self.plan, self.points, self.findings)

    @property
    def fold_data(self) -> "FoldData":
        from heldout.audit.stand_ins import FoldData

        assert self.plan.bounds
        point = np.array(self.findings.point)
        return FoldData(self.plan, self.plan.bounds, self.data, self.points, point)

    @cached_property
    def moved_units(self) -> set[int]:
        """Those whose fold moves a bound, so that the full posterior cannot score them."""
        folds = {fold.out for fold in self.findings.moved}
        return {u for u, unit in enumerate(self.scheme.units) if unit.out in folds}

    @property
    def task(self) -> Task:
        return self.scheme.task

    @cached_property
    def log_jacobian(self) -> np.ndarray:
        """By unit."""
        by_entry, scheme = np.array(self.findings.log_jacobian), self.scheme
        return np.array([by_entry[scheme.entries(unit.scored)].sum() for unit in scheme.units])

    @property
    def disjoint_units(self) -> list[tuple[int | str, np.ndarray]]:
        """Labels and entries. Forecasts overlap and skip rows, so points take their place."""
        scheme, labels = self.scheme, self.points.labels
        if scheme.forecasts:
            return [
                (labels[self.findings.point[entry[0]]], entry) for entry in scheme.order[:, None]
            ]
        return [(unit.label, scheme.entries(unit.scored)) for unit in scheme.units]

    @property
    def fitted_rows(self) -> set[int]:
        return {row for p in self.findings.point if p >= 0 for row in self.points.rows[p]}

    @property
    def censored_rows(self) -> set[int]:
        return {row for point in self.findings.probabilities for row in self.points.rows[point]}

    @cached_property
    def scored_rows(self) -> list[tuple[int, ...]]:
        """For each unit, the numbers in the user's file of the rows that it scores."""
        point, numbers = np.array(self.findings.point), self.plan.rows.numbers
        of_unit = (point[self.scheme.entries(unit.scored)] for unit in self.scheme.units)
        return [
            tuple(sorted({numbers[row] for p in points for row in self.points.rows[p]}))
            for points in of_unit
        ]
