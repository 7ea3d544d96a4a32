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
    np.sign,
    lambda total: 1 - np.sign(total),
]


def sum_over_outcomes(separation: Separation, censored: np.ndarray, data: Mapping[str, Any]) -> int:
    """How many entries were shown to sum to one; 0 if this test does not apply."""
    response = separation.probe.response
    if separation.ownership.entangled or any(y.dtype.kind != "i" for y in response.values()):
        return 0
    outcomes = _Outcomes(separation, censored, data)
    entries, levels = outcomes.entries, outcomes.levels
    if len(levels) < 2 or not len(entries):
        return 0
    with separation.probe.at_first_draws(1):
        outcomes.leave_out_padding()
        if not len(outcomes.varied) or outcomes.has_other_levels():
            return 0
        table = outcomes.table()
    if np.isnan(table).any():
        return 0
    # An entry with fewer values than the most has each of its outcomes several times.
    places = table.ndim - 1
    mass = table.reshape(-1, len(entries)).sum(axis=0) / len(levels) ** (places - outcomes.sizes)
    wrong = ~(np.abs(mass - 1) < TOLERANCE)
    if not wrong.any():
        return len(entries)
    # As in a design that stops at the first detection, where later values are no outcomes.
    ignored = any(
        ((np.ptp(table, axis) == 0) & (table.max(axis) > 0) & (axis < outcomes.sizes)).any()
        for axis in range(places)
    )
    unobserved = np.ptp(levels) >= len(levels) and (mass[wrong] < 1).all()
    if ignored or unobserved:
        return 0
    raise HeldoutError(
        f"`{separation.name}` is not a normalised density at points "
        f"{separation.labels_of(entries[wrong])}: over all their outcomes it sums to "
        f"{mass[wrong][0]:.4g}, not 1. It may score a total of the values in place of the "
        "values, miss a truncation, or read other data that are made from the response."
    )


class _Outcomes:
    """The response as one flat array, whose values in the small entries are varied together."""

    def __init__(self, separation: Separation, censored: np.ndarray, data: Mapping[str, Any]):
        self.probe, self.count = separation.probe, len(separation.points)
        response, self.point = self.probe.response, separation.ownership.point
        self.observed = np.concatenate([y.ravel() for y in response.values()])
        owner = np.concatenate([separation.points.of_value[name].ravel() for name in response])
        self.owner = np.where(self.observed < 0, -1, owner)  # a negative code marks a missed visit
        self.levels = np.unique(self.observed[self.observed >= 0])
        sizes = np.bincount(self.owner[self.owner >= 0], minlength=self.count)[self.point]
        most = int(np.log2(_MAX_OUTCOMES) / np.log2(max(len(self.levels), 2)))
        self.entries = np.flatnonzero((self.point >= 0) & ~censored & (sizes > 0) & (sizes <= most))
        self._vary(np.flatnonzero(np.isin(self.owner, self.point[self.entries])))
        totals = self._totals(self.observed)
        self.following = {
            name: rule
            for name, given in data.items()
            for rule in _OF_TOTAL
            if np.array_equal(given, rule(totals)) and np.ptp(given)
        }

    def _vary(self, positions: np.ndarray) -> None:
        self.varied = positions[np.argsort(self.owner[positions], kind="stable")]
        owners = self.owner[self.varied]
        self.place = np.arange(len(owners)) - np.searchsorted(owners, owners)
        self.sizes = np.bincount(owners, minlength=self.count)[self.point[self.entries]]

    def _totals(self, values: np.ndarray) -> np.ndarray:
        made = self.owner >= 0
        return np.bincount(self.owner[made], values[made], self.count).astype(int)

    def _values(self, outcome: np.ndarray) -> np.ndarray:
        values = self.observed.copy()
        values[self.varied] = outcome[self.place]
        return values

    def _chances(self, outcome: np.ndarray, totals_of: np.ndarray | None = None) -> np.ndarray:
        given = self.probe.response
        ends = np.cumsum([y.size for y in given.values()])[:-1]
        parts = zip(given.items(), np.split(self._values(outcome), ends), strict=True)
        changes = {name: part.reshape(y.shape) for (name, y), part in parts}
        totals = self._totals(self._values(outcome if totals_of is None else totals_of))
        changes |= {name: rule(totals) for name, rule in self.following.items()}
        return np.exp(self.probe.log_lik(changes)[0, self.entries])

    def leave_out_padding(self) -> None:
        """Those values that their entry ignores, whether the others are all low or all high."""
        places = np.arange(self.sizes.max())
        matters = np.zeros((len(places), self.count), bool)
        for level, other in itertools.permutations(self.levels[[0, -1]]):
            base = np.full(len(places), level)
            before = self._chances(base)
            for place in places:
                after = self._chances(np.where(places == place, other, base), totals_of=base)
                matters[place, self.point[self.entries]] |= after != before
        self._vary(self.varied[matters[self.place, self.owner[self.varied]]])

    def has_other_levels(self) -> bool:
        beyond = (level for level in (self.levels[0] - 1, self.levels[-1] + 1) if level >= 0)
        return any((self._chances(np.full(self.sizes.max(), x)) > 0).any() for x in beyond)

    def table(self) -> np.ndarray:
        """The chances, with an axis for each place in an entry and a last one for the entries."""
        places = int(self.sizes.max())
        outcomes = itertools.product(self.levels, repeat=places)
        table = np.array([self._chances(np.array(outcome)) for outcome in outcomes])
        return table.reshape(*(len(self.levels),) * places, -1)
