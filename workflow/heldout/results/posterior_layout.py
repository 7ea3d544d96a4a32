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
    roles, rows = model.plan.roles, model.plan.rows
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
                units,
                model.points.row_axis[name],
                [rows.numbers[row] for row in rows.arrangement.order] or rows.numbers,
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
    name: str, unit_of_value: np.ndarray, units: np.ndarray, row_axis: int, rows: Sequence[int]
) -> Selection:
    """The response's values without any padding, which is in the unit -1."""
    flat = unit_of_value.ravel(order="F")
    scored = np.flatnonzero(flat >= 0)
    if np.array_equal(np.sort(flat[scored]), np.arange(len(units))):
        return Selection(scored[np.argsort(flat[scored])], {"unit": units})
    if len(scored) < len(flat):
        return Selection(scored, {f"{name}_dim_0": scored})
    whole = Selection.whole(name, unit_of_value.shape, {})
    axes = [*whole.axes.items()]
    if axes and unit_of_value.shape[row_axis] == len(rows):
        axes[row_axis] = "row", np.array(rows)
    return Selection(whole.elements, dict(axes))
