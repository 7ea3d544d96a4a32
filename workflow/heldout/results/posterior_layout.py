"""How a fit's variables are named and labelled for ArviZ.

ArviZ pairs the observed values, their replicates and their log-likelihood by name and by position.
So all three take the response's name and, where a unit is one value, the order of the units.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from heldout.criteria.blocks import Floats
from heldout.fit.fitted import FittedModel

Axes = Mapping[str, np.ndarray]  # the labels along each dimension


@dataclass(frozen=True)
class Selection:
    """Some of a variable's elements, arranged along labelled axes."""

    elements: np.ndarray  # counted with Stan's first index fastest
    axes: Axes

    @classmethod
    def whole(
        cls, name: str, sizes: Sequence[int], labels: Mapping[int, Sequence[str]]
    ) -> "Selection":
        """An axis without `labels` is counted from 0, as is ArviZ's custom."""
        axes = {
            f"{name}_dim_{axis}": np.array(labels[axis])
            if len(labels.get(axis, ())) == size
            else np.arange(size)
            for axis, size in enumerate(sizes)
        }
        return cls(np.arange(int(np.prod(sizes))).reshape(sizes, order="F"), axes)

    def take(self, values: np.ndarray) -> np.ndarray:
        return values[self.elements]


@dataclass(frozen=True)
class Layout:
    log_lik: str  # a variable of the draws, as is `predictive`
    predictive: str | None
    replicates_response: bool  # `predictive` has one replicate of each value of the one response
    observed: Mapping[str, tuple[np.ndarray, Selection]]
    units: np.ndarray  # their labels
    entries: Sequence[np.ndarray]  # of each unit
    log_jacobian: Floats  # by entry
    labels: Mapping[str, Sequence[Sequence[str]]]  # by variable, then by axis


def layout_of(model: FittedModel) -> Layout:
    roles = model.plan.roles
    labels, entries = zip(*model.disjoint_units, strict=True)
    units, point = np.array(labels), np.array(model.findings.point)
    unit_of_point = np.full(len(model.points), -1)
    for unit, own in enumerate(entries):
        unit_of_point[point[own]] = unit
    observed = {
        name: (
            np.asarray(model.data[name]),
            select_scored(
                name,
                model.points.at_values(unit_of_point, name, -1),
                model.points.row_of_value[name],
                units,
                np.array(model.plan.rows.numbers),
            ),
        )
        for name in roles.response
    }
    return Layout(
        log_lik=roles.log_lik,
        predictive=roles.predictive,
        replicates_response=model.replicates is not None,
        observed=observed,
        units=units,
        entries=entries,
        log_jacobian=np.array(model.findings.log_jacobian),
        labels=model.plan.axis_labels,
    )


def select_scored(
    name: str,
    unit_of_value: np.ndarray,
    row_of_value: np.ndarray,
    units: np.ndarray,
    rows: np.ndarray,
) -> Selection:
    """The response's values that are scored: by unit if they can be, or else by row.

    Each value's unit and row is a position among those labels. Padding is in the unit -1.
    """
    scored = np.flatnonzero(unit_of_value.ravel(order="F") >= 0)
    unit, row = (of_value.ravel(order="F")[scored] for of_value in (unit_of_value, row_of_value))
    if np.array_equal(np.sort(unit), np.arange(len(units))):
        return Selection(scored[np.argsort(unit)], {"unit": units})
    held, counts = np.unique(row, return_counts=True)
    if not len(held) or counts.min() != counts.max():
        return Selection(scored, {f"{name}_dim_0": scored})
    # Responses share a dimension only if they share its labels.
    axes = {"row" if len(held) == len(rows) else f"{name}_row": rows[held]}
    by_row = scored[np.argsort(row, kind="stable")]
    if counts[0] == 1:
        return Selection(by_row, axes)
    return Selection(by_row.reshape(len(held), -1), axes | {f"{name}_dim_1": np.arange(counts[0])})
