"""Sum entries that cover a few discrete values, such as a site's visits, over all outcomes."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from heldout.audit.quadrature import TOLERANCE
from heldout.audit.separation import Separation
from heldout.core.errors import HeldoutError

_MAX_OUTCOMES = 1024  # each costs a call of the program: ten binary visits


# Data that hold one of these for each point were worked out from the response, and move with it.
_OF_TOTAL: list[Callable[[np.ndarray], np.ndarray]] = [
    lambda total: total,
    lambda total: np.sign(total),
    lambda total: 1 - np.sign(total),
]


def sum_over_outcomes(separation: Separation, censored: np.ndarray, data: Mapping[str, Any]) -> int:
    """How many entries were shown to sum to one; 0 if this test does not apply."""
    probe, points, point = separation.probe, separation.points, separation.ownership.point
    if separation.ownership.entangled or any(y.dtype.kind != "i" for y in probe.response.values()):
        return 0
    observed = np.concatenate([y.ravel() for y in probe.response.values()])
    owner = np.concatenate([points.of_value[name].ravel() for name in probe.response])
    owner = np.where(observed < 0, -1, owner)  # a negative code marks a visit that was not made
    levels = np.unique(observed[observed >= 0])
    sizes = np.bincount(owner[owner >= 0], minlength=len(points))[point]
    most = int(np.log2(_MAX_OUTCOMES) / np.log2(max(len(levels), 2)))
    entries = np.flatnonzero((point >= 0) & ~censored & (sizes > 0) & (sizes <= most))
    if len(levels) < 2 or not len(entries):
        return 0
    varied = np.flatnonzero(np.isin(owner, point[entries]))
    varied = varied[np.argsort(owner[varied], kind="stable")]
    place = np.arange(len(varied)) - np.searchsorted(owner[varied], owner[varied])
    ends = np.cumsum([y.size for y in probe.response.values()])[:-1]

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner[owner >= 0], values[owner >= 0], len(points)).astype(int)

    following = {
        name: rule
        for name, given in data.items()
        for rule in _OF_TOTAL
        if np.array_equal(given, rule(totals(observed))) and np.ptp(given)
    }

    def chances(outcome: np.ndarray) -> np.ndarray:
        values = observed.copy()
        values[varied] = outcome[place]
        parts = zip(probe.response.items(), np.split(values, ends), strict=True)
        response = {name: part.reshape(y.shape) for (name, y), part in parts}
        response |= {name: rule(totals(values)) for name, rule in following.items()}
        return np.exp(probe.log_lik(response)[0, entries])

    count = int(place.max()) + 1
    with probe.at_one_draw():
        beyond = (np.full(count, level) for level in (levels[0] - 1, levels[-1] + 1))
        if any((chances(outcome) > 0).any() for outcome in beyond if outcome[0] >= 0):
            return 0  # there are more outcomes than were observed
        outcomes = itertools.product(levels, repeat=count)
        table = np.array([chances(np.array(outcome)) for outcome in outcomes])
    if np.isnan(table).any():
        return 0
    table = table.reshape(*(len(levels),) * count, -1)
    # A place that an entry lacks, or that only pads it, changes nothing and is no outcome.
    idle = [(np.ptp(table, axis) == 0).reshape(-1, len(entries)).all(0) for axis in range(count)]
    mass = table.reshape(-1, len(entries)).sum(axis=0) / len(levels) ** np.sum(idle, axis=0)
    wrong = ~(np.abs(mass - 1) < TOLERANCE)
    if np.ptp(levels) >= len(levels) and (mass[wrong] < 1).all():
        return 0 if wrong.any() else len(entries)  # a level between two others was never observed
    if wrong.any():
        raise HeldoutError(
            f"`{separation.name}` is not a normalised density at points "
            f"{separation.labels_of(entries[wrong])}: over all their outcomes it sums to "
            f"{mass[wrong][0]:.4g}, not 1. It may score a total of the values in place of the "
            "values, miss a truncation, or read other data that are made from the response."
        )
    return len(entries)
