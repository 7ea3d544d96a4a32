"""Set log_lik beside the model's own terms, at posterior draws.

A change of the response shows every term that reads it. This shows the others, such as the
normalising term of a truncation.
"""

from collections.abc import Iterator
from enum import Enum
from itertools import combinations, islice

import numpy as np

from heldout.audit.own_terms import left_out
from heldout.audit.probe import Probe
from heldout.audit.separation import Separation
from heldout.core.errors import HeldoutError, listing
from heldout.data.arrangement import PADDING
from heldout.design.points import Points, Response
from heldout.language.account import Itemisation

_TOLERANCE, _RELATIVE_TOLERANCE = 1e-4, 1e-10  # above rounding; far below any term that matters
_SOLVER_TOLERANCE = 0.01  # in an entry, between two solves with their own tolerances
_MAX_CHOICES = 4096  # of the subtotals that log_lik holds; the likeliest are tried first


class Agreement(Enum):
    UNTESTED = "untested"
    IN_TOTAL = "the sums differ by a constant at most"
    UP_TO_CONSTANTS = "each entry differs from its terms by a constant at most"
    EXACT = "each entry is the sum of its terms"


class TermProbe(Probe):
    """The model's terms in the place of log_lik, each with its own values as a point."""

    def __init__(self, probe: Probe, points: Points) -> None:
        super().__init__(
            probe.evaluator, probe.response, points, len(points), probe.fixed, probe.divides
        )
        self.summaries_follow = probe.summaries_follow

    def log_lik(self, response: Response) -> np.ndarray:
        values = self.evaluator.audited(self.evaluator.roles.own_terms, self.changes(response))
        shape = (len(self.evaluator.draws), len(self.points))
        return values if values is not None and values.shape == shape else np.full(shape, np.nan)


def points_of_terms(terms: Itemisation, points: Points) -> tuple[Points, np.ndarray] | None:
    """The response cut as the terms cut it, and the point of log_lik that each term lies in."""
    if terms.axes is None:
        return None
    of_value, count = {}, 0
    for name, axes in terms.axes.items():
        shape = points.of_value[name].shape
        kept = [shape[axis] for axis in axes]
        position = np.ravel_multi_index(tuple(np.indices(shape)[axes]), kept, order="F")
        of_value[name] = position + count * terms.in_turn
        count = int(of_value[name].max()) + 1
        of_value[name][points.of_value[name] == PADDING] = PADDING
    within, row = np.full(count + 1, PADDING), np.zeros(count + 1, int)  # the last is for padding
    for name, ids in of_value.items():
        within[ids], row[ids] = points.of_value[name], points.row_of_value[name]
    if any((within[ids] != points.of_value[name]).any() for name, ids in of_value.items()):
        return None
    within, row = within[:-1], row[:-1]
    labels = [points.labels[point] for point in within]
    return Points(
        of_value, points.row_of_value, row[:, None].tolist(), labels, points.row_axis
    ), within


def compare(separation: Separation, terms: Itemisation, held: np.ndarray) -> Agreement:
    """Raise if they differ. `held` are the entries that some fold holds out."""
    probe, points, roles = separation.probe, separation.points, separation.reading.roles
    changes, cut = probe.changes(probe.response), points_of_terms(terms, points)
    subtotals = probe.evaluator.audited(roles.subtotals, changes)
    own: np.ndarray | None
    if cut:
        own = TermProbe(probe, cut[0]).log_lik(probe.response)
    else:
        own = probe.evaluator.audited(roles.own_terms, changes)
    if own is None or subtotals is None or not np.isfinite(subtotals).all():
        return Agreement.UNTESTED
    # Only whole sums can be compared where a term has no point, or its place is not known.
    pointwise = cut is not None and not any(subtotal.of_response for subtotal in terms.subtotals)
    if not pointwise and len(separation.scored) < len(points):
        return Agreement.UNTESTED
    entries = separation.scored
    difference = (separation.log_lik[:, entries].sum(axis=1) - own.sum(axis=1))[:, None]
    if cut and pointwise:
        by_point = np.array([np.bincount(cut[1] + 1, draw, len(points) + 1)[1:] for draw in own])
        difference = (separation.log_lik - by_point[:, separation.ownership.point])[:, entries]
    if not np.isfinite(difference).all():
        return Agreement.UNTESTED
    tolerance = _TOLERANCE + _RELATIVE_TOLERANCE * np.abs(separation.target).max()
    tolerance += _SOLVER_TOLERANCE * separation.reading.has_solver * len(entries)

    def is_constant(values: np.ndarray) -> np.ndarray:
        return np.ptp(values, axis=0) <= tolerance

    if pointwise:  # the first points of a series may be written otherwise, as nothing scores them
        matters = np.isin(entries, held)
        if is_constant(difference[:, matters]).all():
            entries, difference = entries[matters], difference[:, matters]
    moved = subtotals[:, : len(terms.subtotals)] * [1 - 2 * x.in_entries for x in terms.subtotals]
    for chosen in _choices(len(terms.subtotals)):
        if is_constant(difference.sum(axis=1) - moved[:, chosen].sum(axis=1)):
            for number, subtotal in enumerate(terms.subtotals):
                missing = subtotal.in_entries == (number in chosen)
                if missing and subtotal.may_normalise and not is_constant(moved[:, number]):
                    raise left_out(subtotal, separation.name)
            if chosen or not is_constant(difference).all():
                return Agreement.IN_TOTAL
            if (np.abs(difference) <= tolerance).all():
                return Agreement.EXACT
            return Agreement.UP_TO_CONSTANTS
    wrong = entries[~is_constant(difference)] if pointwise else entries
    raise _differs(separation, wrong if len(wrong) else entries, terms)


def _choices(count: int) -> Iterator[list[int]]:
    """The subtotals that log_lik holds though the entries do not, or the other way round."""
    every = (list(x) for size in range(count + 1) for x in combinations(range(count), size))
    return islice(every, _MAX_CHOICES)


def _differs(separation: Separation, entries: np.ndarray, terms: Itemisation) -> HeldoutError:
    name, reading = separation.name, separation.reading
    lines = [subtotal.line for subtotal in terms.subtotals if subtotal.may_normalise]
    where = f" (see line {listing(sorted(set(lines)))})" * bool(lines)
    cause = "Only one of the two has a truncation, or they truncate at different limits"
    if reading.truncations and not reading.log_lik_has_cdf:
        cause = "It misses a truncation: the model's `T[,]` subtracts a normalising term"
    return HeldoutError(
        f"`{name}` differs from the model's own terms at points {separation.labels_of(entries)}, "
        f"by an amount that depends on the parameters{where}. {cause}; or `{name}` holds a prior's "
        f"term. Give `{name}` the model's terms and no others, or set `log_lik: model`."
    )
