"""Condition 1: once its entry of `log_lik` is divided out, the target no longer sees a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from heldout.audit.probe import Probe, Untestable
from heldout.audit.reading import Reading
from heldout.core.errors import HeldoutError, listing
from heldout.design.schemes import Scheme

MAX_SETS = 300
_MAX_NAMED = 8
# The tests that are repeated for each bit of a point's number take most of a large model's audit.
# They look for a wrong index, which shows at almost any draw, so they use fewer draws there.
_VALUES_A_CALL, _MIN_DRAWS = 6000, 3


class Mismatch(HeldoutError):
    """log_lik is not the term that the model adds."""

    def __init__(self, message: str, listed: str) -> None:
        super().__init__(message)
        self.listed = listed


@dataclass(frozen=True)
class Ownership:
    point: np.ndarray  # the point that each entry predicts; -1 if the entry is only padding
    blind: np.ndarray  # entries that are not padding, yet ignore the response
    entangled: bool  # some entries read other points than their own


class Separation:
    def __init__(self, probe: Probe, reading: Reading) -> None:
        self.probe, self.reading, self.points = probe, reading, probe.points
        self.name = reading.roles.log_lik
        self.log_lik = probe.log_lik(probe.response)
        self.target = probe.target(probe.response)
        self.few_draws = max(_MIN_DRAWS, _VALUES_A_CALL // self.log_lik.shape[1])
        self.other, self.stuck = probe.other_response()
        self.ownership = self._find_owners()
        self.scored = np.flatnonzero(self.ownership.point >= 0)

    def labels_of(self, entries: Sequence[int] | np.ndarray) -> str:
        points = sorted(set(self.ownership.point[entries]))
        return listing(dict.fromkeys(self.points.labels[point] for point in points))

    def changed(self, points: np.ndarray) -> np.ndarray:
        """log_lik, with other values at these points."""
        return self.probe.log_lik(self.points.mixed(self.probe.response, self.other, points))

    def moved_by(self, points: np.ndarray) -> np.ndarray:
        with self.probe.at_first_draws(self.few_draws):
            changed = self.changed(points)
        same = np.isclose(changed, self.log_lik[: len(changed)], rtol=1e-12, atol=1e-12)
        return ~same.all(axis=0)

    def _find_owners(self) -> Ownership:
        """Change the points that have a bit of their number set, then the others, for each bit.

        An entry that reads one point answers exactly one call of each pair, which spells it.
        """
        count, entries = len(self.points), self.log_lik.shape[1]
        numbers, point = np.arange(count), np.zeros(entries, int)
        reads_any, reads_many = np.zeros(entries, bool), np.zeros(entries, bool)
        for bit in range(max(1, (count - 1).bit_length())):
            has_bit = (numbers >> bit & 1).astype(bool)
            high, low = self.moved_by(numbers[has_bit]), self.moved_by(numbers[~has_bit])
            point += high.astype(int) << bit
            reads_any |= high | low
            reads_many |= high & low
        padding = (~reads_any | self.reading.may_skip_values) & (self.log_lik == 0).all(axis=0)
        blind = ~reads_any & ~padding
        # A uniform density reads its response, yet is the same wherever it is not zero.
        flat = entries == count and blind.any() and len(self.stuck) < count
        if not (reads_any.any() or (flat and self.reading.log_lik_reads & self.reading.response)):
            raise self._ignores_response()
        entangled = bool(reads_many.any())
        arranged = self.points.of_entry is not None
        if entangled and not (arranged or count / 2 < entries <= count):
            raise HeldoutError(
                f"`{self.name}` has {entries} entries for {count} rows, and an entry covers "
                "several. Add `units: COLUMN` to the model, naming the column that tells its "
                "entries apart."
            )
        in_order = self.points.in_order(entries)
        if entangled or ((arranged or entries == count) and (point == in_order)[reads_any].all()):
            point = in_order
        elif blind.any():
            raise self.not_padding(np.flatnonzero(blind))
        point = np.where(padding, -1, point)
        repeated = np.flatnonzero(np.bincount(point[point >= 0], minlength=count) > 1)
        if len(repeated):
            raise HeldoutError(
                f"`{self.name}` counts points {listing(self.points.labels[c] for c in repeated)} "
                "more than once. Check the index of the response in its loop."
            )
        return Ownership(point, blind, entangled)

    def not_padding(self, entries: np.ndarray) -> HeldoutError:
        return HeldoutError(
            f"entries {listing(entries + 1)} of `{self.name}` do not depend on the response. If "
            "they only pad a ragged array, set them to 0 and they are left out."
        )

    def _ignores_response(self) -> HeldoutError:
        response = listing(self.probe.response)
        if len(self.stuck) == len(self.points):
            return Untestable(f"the program accepts no other value of `{response}` that was tried.")
        return HeldoutError(
            f"`{self.name}` does not depend on `{response}`. If another variable is the one "
            "predicted, name it with `response: NAME`."
        )

    def still_sees(self, entries: np.ndarray, points: np.ndarray | None = None) -> bool:
        """Whether the target less these entries moves when their points change."""
        points = self.ownership.point[entries] if points is None else points
        changed = self.points.mixed(self.probe.response, self.other, points)
        # Above rounding; far below any fault that matters.
        tolerance = 1e-4 + 1e-10 * np.abs(self.target).max()
        if self.reading.has_solver and self.probe.divides:
            before, after = (
                self.probe.target_less(entries, y) for y in (self.probe.response, changed)
            )
            left = after - before
        else:
            draws = len(self.probe.evaluator.draws)
            moved = (self.probe.log_lik(changed) - self.log_lik[:draws])[:, entries]
            left = self.probe.target(changed) - self.target[:draws] - moved.sum(axis=1)
            tolerance += 1e-4 * self.reading.has_solver * np.abs(moved).sum(axis=1).max()
        if not np.isfinite(left).all():
            raise Untestable("the program rejects some of the changed responses that test it.")
        shifted = self.reading.constants_should_match and np.abs(left).max() > tolerance
        return bool(np.ptp(left) > tolerance or shifted)

    def _failing_part(self) -> np.ndarray | None:
        """Entries whose change shows that the target is not a prior plus the sum of log_lik."""
        if self.still_sees(self.scored):
            return self.scored
        # Two errors can cancel, or two changes amount to a swap; some bit parts any two entries.
        numbers = np.arange(len(self.scored))
        bits = range((len(numbers) - 1).bit_length())
        with self.probe.at_first_draws(self.few_draws):
            for part in (self.scored[numbers >> bit & 1 == 1] for bit in bits):
                if self.still_sees(self.scored, self.ownership.point[part]):
                    return part
        return None

    def check(self, scheme: Scheme) -> bool:
        """Raise unless every set can be held out. True if the likelihood factorises."""
        failing_part = self._failing_part()
        factorises = failing_part is None
        if self.ownership.entangled:
            held_out_sets = [scheme.entries(fold) for fold in scheme.folds]
            chosen = np.linspace(0, len(held_out_sets) - 1, min(len(held_out_sets), MAX_SETS))
            failing = (
                held_out_sets[i] for i in chosen.astype(int) if self.still_sees(held_out_sets[i])
            )
            if (first := next(failing, None)) is not None:
                raise self._entangled(first, factorises, scheme)
            if scheme.interleaved and len(sources := self._read_by_other_units(scheme)):
                raise self._entangled(sources, factorises, scheme)
        elif failing_part is not None:
            raise self._mismatch(self._culprits(failing_part))
        unscored = np.setdiff1d(np.arange(len(self.points)), self.ownership.point)
        every = np.arange(len(self.ownership.point))
        if scheme.whole_groups and len(unscored) and self.still_sees(every, unscored):
            raise HeldoutError(
                f"the model fits points {listing(self.points.labels[c] for c in unscored)}, but "
                f"`{self.name}` has no entry for them, so their groups cannot be held out whole."
            )
        return factorises

    def _read_by_other_units(self, scheme: Scheme) -> np.ndarray:
        """Entries whose response helps to predict another unit of their own fold."""
        unit = np.full(len(self.ownership.point), -1)
        for number, own in enumerate(scheme.units):
            unit[scheme.entries(own.scored)] = number
        for bit, value in product(range((len(scheme.units) - 1).bit_length()), (0, 1)):
            changed = (unit >= 0) & (unit >> bit & 1 == value)
            if (self.moved_by(self.ownership.point[changed]) & (unit >= 0) & ~changed).any():
                return np.flatnonzero(changed)
        return np.array([], int)

    def count_changed(self, at_least: float) -> int:
        """The entries whose response could be changed, which must be this share of all."""
        unchanged = self.scored[np.isin(self.ownership.point[self.scored], self.stuck)]
        if len(unchanged) > (1 - at_least) * len(self.scored):
            raise Untestable(f"no other response was found for points {self.labels_of(unchanged)}.")
        return len(self.scored) - len(unchanged)

    def _culprits(self, part: np.ndarray) -> str:
        found: list[int] = []
        rest = np.setdiff1d(self.scored, part)
        groups = [rest, part] if len(rest) and self.still_sees(rest) else [part]
        while groups and len(found) < _MAX_NAMED:
            group = groups.pop()
            if len(group) == 1:
                found.append(group[0])
            else:
                groups += [h for h in np.array_split(group, 2)[::-1] if self.still_sees(h)]
        return self.labels_of(found or self.scored) + " and others" * bool(groups)

    def _mismatch(self, listed: str) -> Mismatch:
        causes = "It may use another family or index, or miss a weight, an offset or a constant"
        if unread := self.reading.data_left_out:
            causes = f"The model's likelihood reads `{listing(unread)}`, and `{self.name}` does not"
        return Mismatch(
            f"`{self.name}` is not the term that the model adds for points {listed}: with it taken "
            f"out, the fit still sees them. {causes}; or the model counts these points twice. Make "
            f"`{self.name}[i]` the model's own log density of point i. If the program weights its "
            "likelihood by a data vector, name that with `weights: NAME`.",
            listed,
        )

    def _entangled(self, entries: np.ndarray, factorises: bool, scheme: Scheme) -> HeldoutError:
        listed = self.labels_of(entries)
        if factorises and scheme.forecasts:
            return HeldoutError(
                f"points {listed} are held out as the future, yet they help to predict earlier "
                "ones. Check that `cv.order_by` is the order in which the program takes its lags."
            )
        if factorises:
            return HeldoutError(
                f"a held-out response (points {listed}) comes back as a lagged predictor in other "
                f"entries of `{self.name}`. Score forecasts with `cv: {{scheme: future, min_train: "
                "N}`, or hold out whole series with `scheme: group`."
            )
        if len(entries) > 1 and not self.still_sees(entries[:1]):
            return HeldoutError(
                f"`{self.name}` is each point's density given all the others, which is right for "
                f"one held-out point and wrong for several ({listed}). Use `scheme: loo`."
            )
        return self._mismatch(listed)
