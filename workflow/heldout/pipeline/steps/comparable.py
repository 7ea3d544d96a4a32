"""Audited models are compared only if they score the same units by the same measure."""

from collections.abc import Sequence

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.design.points import sorted_labels
from heldout.pipeline.steps.check import require_comparable
from heldout.pipeline.steps.fitted import Fitted


def scored_rows(model: Fitted) -> list[tuple[str, tuple[int, ...]]]:
    """Each unit's label, and the rows of the user's file that it scores."""
    point, numbers = np.array(model.findings.point), model.plan.design["number"]
    found = []
    for unit in model.scheme.units:
        points = point[model.scheme.entries(unit.scored)]
        rows = {numbers[row] for c in points for row in model.points.rows[c]}
        found.append((str(unit.label), tuple(sorted(rows))))
    return found


def _censored_rows(model: Fitted) -> set[int]:
    return {row for point in model.findings.probabilities for row in model.points.rows[point]}


def require_same_units(models: Sequence[Fitted]) -> None:
    require_comparable([model.plan for model in models])
    first, *others = models
    ours = scored_rows(first)
    for other in others:
        pair = f"Models '{first.plan.name}' and '{other.plan.name}'"
        if first.findings.discrete != other.findings.discrete:
            raise HeldoutError(
                f"{pair} cannot be compared: one is discrete and gives probabilities, the other is "
                "continuous and gives densities. Give the continuous model the probability of "
                "the interval that rounds to each whole number."
            )
        theirs = scored_rows(other)
        if ours != theirs:
            odd = sorted_labels([label for label, _ in set(ours) ^ set(theirs)])
            raise HeldoutError(
                f"{pair} do not score the same points: they have {len(ours)} and {len(theirs)}, "
                f"and differ at {listing(odd)}. Give each `log_lik` one entry for every row, or "
                "hold out the same groups with `scheme: group`."
            )
        tested = not (first.findings.trusted or other.findings.trusted or first.findings.discrete)
        whole_rows = "units" not in first.plan.design and "units" not in other.plan.design
        if tested and whole_rows and (rows := _censored_rows(first) ^ _censored_rows(other)):
            numbers = listing(first.plan.design["number"][row] for row in sorted(rows))
            raise HeldoutError(
                f"{pair} cannot be compared: at rows {numbers} one gives a probability (of "
                "censoring, or of a point mass) and the other a density. Treat these rows alike "
                "in both."
            )
