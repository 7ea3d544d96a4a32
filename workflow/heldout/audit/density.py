"""Sum or integrate entries of `log_lik` over the response."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.audit.cure import survivals
from heldout.audit.probe import Untestable
from heldout.audit.quadrature import TOLERANCE, Axis, Integral, integrate
from heldout.audit.separation import Separation
from heldout.audit.slices import Slice
from heldout.audit.support import check_support, edge_at_first_draw
from heldout.core.errors import HeldoutError
from heldout.design.points import Response

_MAX_LIMIT_PAIRS = 12
_MAX_VALUES_A_POINT = 16
_ENTANGLED_SAMPLE = 3


@dataclass(frozen=True)
class Measure:
    discrete: bool
    probabilities: np.ndarray  # entries that are a probability though the response is continuous
    probability_values: Response  # the values of the response that only such entries score
    shown: str = ""  # what was tested, as a clause


class _Spoiled(Untestable):
    """Stan threw where some entries still had mass."""


class DensityCheck:
    def __init__(
        self,
        separation: Separation,
        data: Mapping[str, Any],
        censored: np.ndarray,
        may_truncate: bool,
        slack: float,
        parts: str,
    ) -> None:
        """`censored` marks the entries that the user has declared censored.

        Only if it `may_truncate` can an entry be normalised short of where it ends. `parts` is
        the word for the entries.
        """
        self.separation, self.reading = separation, separation.reading
        self.may_truncate, self.slack, self.parts = may_truncate, slack, parts
        self.probe, self.points, self.name = separation.probe, separation.points, separation.name
        self.data = {name: data[name] for name in sorted(self.reading.limit_data)}
        self.probabilities = censored.copy()
        if self.reading.log_lik_has_cdf:  # censored at a limit that is other data than the response
            log_lik = separation.log_lik
            # An even chance, as in a learner's first trial, ignores the parameters as well.
            is_tail = (log_lik <= 0).all(axis=0) & (np.ptp(log_lik, axis=0) > 0)
            self.probabilities |= separation.ownership.blind & is_tail
        self.discrete = is_discrete(self.probe.response, self.reading.has_density_for_integers)

    def measure(self, shown: str) -> Measure:
        point = self.separation.ownership.point
        whole = np.zeros(len(self.points), bool)
        whole[point[self.probabilities & (point >= 0)]] = True
        single = whole & (self.points.sizes == 1)
        values = {name: self.points.at_values(single, name, False) for name in self.points.of_value}
        return Measure(self.discrete, self.probabilities, values, shown)

    def were_summed(self, count: int) -> str:
        share = f"{count} of the {self.parts}"
        if count == len(self.separation.scored):
            share = f"all the {self.parts}"
        return f"{share} {'sum' if self.discrete else 'integrate'} to one at a posterior draw"

    def run(self) -> Measure:
        ownership, scored = self.separation.ownership, self.separation.scored
        sizes = self.points.sizes[ownership.point].astype(int)
        tested = scored[~self.probabilities[scored]]
        small = tested[sizes[tested] <= _MAX_VALUES_A_POINT]
        if len(tested) and not len(small):
            small = tested[sizes[tested] == sizes[tested].min()]
            if sizes[small[0]] > 4 * _MAX_VALUES_A_POINT:
                raise Untestable(
                    f"each entry of `{self.name}` covers too many values to integrate."
                )
        if not len(small):
            return self.measure("")
        # Past the edge of its own support, one value spoils every entry, so some are tried alone.
        places = np.unique(np.linspace(0, len(small) - 1, _ENTANGLED_SAMPLE).astype(int))
        alone = [small[[i]] for i in places]
        batches = alone if ownership.entangled or self.reading.roles.bounded else [small]
        try:
            for entries in batches:
                self._check(entries, sizes)
        except _Spoiled:
            if batches is alone:
                raise
            for entries in (batches := alone):
                self._check(entries, sizes)
        count = sum(int((~self.probabilities[entries]).sum()) for entries in batches)
        return self.measure(self.were_summed(count) if count else "")

    def _slices(self, entries: np.ndarray) -> Iterator[Slice]:
        entry_of_point = np.full(len(self.points), -1)
        entry_of_point[self.separation.ownership.point[entries]] = entries
        for name in self.points.of_value:
            entry = self.points.at_values(entry_of_point, name, -1).ravel()
            left = np.flatnonzero(entry >= 0)
            while len(left):
                found, first = np.unique(entry[left], return_index=True)
                yield Slice(self.separation, name, left[first], found)
                left = np.delete(left, first)

    def _check(self, entries: np.ndarray, sizes: np.ndarray) -> None:
        """Entry e is Σⱼ log pⱼ over its values j, so ∫ exp(e) dyⱼ = exp(e) / pⱼ tells each pⱼ."""
        log_lik = self.separation.log_lik[0]
        if sizes[entries].max() == 1:
            for values in self._slices(entries):
                self._check_single(values)
            return
        log_mass = log_lik.copy()
        for values in self._slices(entries):
            low, high = (self._limits(values, side)[0] for side in (-1, 1))
            check_support(values, low, high)
            own = log_lik[values.entries]
            integral = self._integrate(values, low, high, values.y.dtype.kind == "i", False, own)
            with np.errstate(divide="ignore"):
                log_mass[values.entries] += np.log(integral.mass)
            self._check_target_allows(values, integral)
        wrong = entries[~(np.abs(log_mass[entries]) < 3 * TOLERANCE * sizes[entries])]
        if len(wrong):
            raise Untestable(
                f"the entries of `{self.name}` for points {self.separation.labels_of(wrong)} cover "
                "several values each, and could not be shown to integrate to one. Check that "
                "they keep their constants and any truncation."
            )

    def _limits(self, values: Slice, side: int) -> tuple[np.ndarray, list[np.ndarray]]:
        if self.reading.roles.bounded and (edge := edge_at_first_draw(values, side)) is not None:
            return edge, []
        return values.hard_limit(values.limits(self.reading.numbers, self.data, side), side)

    def _integrate(
        self,
        values: Slice,
        low: np.ndarray,
        high: np.ndarray,
        whole: bool,
        atoms: bool,
        shift: Any = 0.0,
        extra: Any = 0.0,
    ) -> Integral:
        with self.probe.at_first_draws(1):
            for limit in (low, high):
                if atoms and (values.y == limit).any():
                    extra = extra + np.nan_to_num(np.exp(np.minimum(values.log_lik(limit)[0], 50)))
            with np.errstate(all="ignore"):
                axis = Axis.around(values.y, low, high, whole)
            return integrate(lambda y: values.log_lik(y)[0] - shift, axis, extra)

    def _check_single(self, values: Slice) -> None:
        (low, soft_lows), (high, soft_highs) = self._limits(values, -1), self._limits(values, 1)
        check_support(values, low, high)
        integer_type = values.y.dtype.kind == "i"
        pairs = sorted(
            itertools.product(enumerate([low, *soft_lows]), enumerate([high, *soft_highs])),
            key=lambda pair: pair[0][0] + pair[1][0] + 0.5 * bool(pair[0][0] and pair[1][0]),
        )
        best: tuple[np.ndarray, Integral] | None = None
        for (i, start), (j, stop) in pairs[:_MAX_LIMIT_PAIRS]:
            on_edge = (values.y == start) | (values.y == stop)
            ways = [(integer_type, False)]
            if not integer_type:
                ways += [(False, True)] * bool(on_edge.any()) + [(True, False)] * bool(
                    (values.y % 1 == 0).all()
                )
            for whole, atoms in ways:
                if not whole and not (start < stop).all():
                    continue
                integral = self._integrate(values, start, stop, whole, atoms)
                censored = self._looks_censored(values, integral)
                wrong = ~(_is_one(integral) | censored)
                if not wrong.any():
                    self.probabilities[values.entries] |= censored | (on_edge & atoms)
                    if (i or j) and not self.may_truncate and self.reading.log_lik_has_cdf:
                        raise Untestable(
                            f"`{self.name}` is truncated, and the model block could not be shown "
                            "to be truncated alike."
                        )
                    self._check_target_allows(values, integral)
                    self.discrete |= whole and not integer_type
                    return
                if best is None or wrong.sum() < best[0].sum():
                    best = wrong, integral
        assert best is not None
        if self._has_mass_at_infinity(values, low, high):
            return
        raise self._not_normalised(values, *best)

    def _has_mass_at_infinity(self, values: Slice, low: np.ndarray, high: np.ndarray) -> bool:
        """As in a cure model, where the chance of no event at all makes up the rest."""
        whole = values.y.dtype.kind == "i"
        for censored, never in survivals(values, self.data, low):
            integral = self._integrate(values, low, high, whole, False, extra=never)
            if (_is_one(integral) | censored).all():
                self.probabilities[values.entries] |= censored
                return True
        return False

    def _looks_censored(self, values: Slice, integral: Integral) -> np.ndarray:
        """Entries that behave as P(Y > y) or P(Y < y): they run from one down to nothing."""
        with np.errstate(all="ignore"):
            chance = np.nan_to_num(np.exp(integral.log_density), posinf=2)
        steps = np.diff(chance)
        monotone = (steps <= 1e-9).all(axis=1) | (steps >= -1e-9).all(axis=1)
        top = chance.max(axis=1)
        reaches_one = np.abs(top - 1) < 1e-6
        if values.y.dtype.kind == "i":
            # P(Y > 0) falls short of one, so go by the sum: a lost constant would spoil every sum.
            off = np.abs(integral.mass - 1) > TOLERANCE
            apart = (integral.mass > 1) | (not off.all())
            reaches_one = (top <= 1 + 1e-9) & off & apart & self.reading.has_tail_at_response
        if self.reading.has_interval_at_response:  # P(y < Y < limit) falls short of one too
            reaches_one |= (top <= 1) & ~_is_one(integral)
        censored = monotone & reaches_one & (chance.min(axis=1) < 0.05)
        # Were every entry like this, it would be a kernel that lacks its constant.
        return censored & (self.reading.log_lik_has_cdf or not censored.all())

    def _check_target_allows(self, values: Slice, integral: Integral) -> None:
        """The model must allow the responses to which log_lik gives more than a trace of mass."""
        trace = min(TOLERANCE, 0.05 / len(values.y)) * integral.below[:, -1:]
        known = np.isfinite(integral.log_density)
        under = integral.below >= trace
        over = integral.below[:, -1:] - np.pad(integral.below[:, :-1], ((0, 0), (1, 0))) >= trace
        inner = np.where(known & under & over, integral.nodes, values.y[:, None])
        for extreme in (inner.min(axis=1), inner.max(axis=1)):
            extreme = np.where(self.probabilities[values.entries], values.y, extreme)
            allowed = np.isfinite(values.log_lik(extreme)).all()
            if allowed and not np.isfinite(self.probe.target(values.response(extreme))).any():
                listed = values.entries[~self.probabilities[values.entries]]
                raise HeldoutError(
                    f"`{self.name}` misses a truncation at points "
                    f"{self.separation.labels_of(listed)}: the model rules out responses that it "
                    "allows. Subtract the same normalising term (such as `normal_lccdf(L | mu, "
                    f"sigma)`) in `{self.name}`."
                )

    def _lacks_choice(self, values: Slice, mass: float) -> HeldoutError | None:
        """Over the time alone, a diffusion or race integrates to the chance of the choice made."""
        is_diffusion = self.reading.is_diffusion
        shape = self.probe.response[values.name].shape
        choices = [
            name
            for name, value in self.data.items()
            if np.shape(value) == shape and np.asarray(value).dtype.kind == "i"
        ]
        if choices and (is_diffusion or self.reading.roles.bounded):
            choice = min(choices, key=lambda name: len(np.unique(self.data[name])))
            return HeldoutError(
                f"`{self.name}` is not a normalised density of `{values.name}`: it integrates to "
                f"{mass:.4g}, not 1. If it is the joint density of a time and the choice "
                f"`{choice}`, as in a diffusion or race model, set `response: [{values.name}, "
                f"{choice}]`. Otherwise it misses a constant or a truncation."
            )
        if is_diffusion:
            return Untestable(
                "`wiener` is the density of a time and a choice together, and the data hold no "
                "choice to sum over."
            )
        return None

    def _not_normalised(self, values: Slice, wrong: np.ndarray, integral: Integral) -> HeldoutError:
        shown = wrong & (np.abs(integral.mass - 1) > TOLERANCE + 5 * integral.error + self.slack)
        failed = np.isnan(integral.log_density[:, 2:-2]).any(axis=1) & (integral.mass < 1)
        listed = self.separation.labels_of(values.entries[wrong])
        if self.separation.ownership.blind[values.entries[wrong]].all():
            return self.separation.not_padding(values.entries[wrong])
        if not (shown & ~failed).any():
            return (_Spoiled if failed[wrong].all() else Untestable)(
                f"`{self.name}` could not be integrated over the response at points {listed}."
            )
        mass = integral.mass[shown & ~failed][0]
        if mass < 1 and (refusal := self._lacks_choice(values, mass)):
            return refusal
        return HeldoutError(
            f"`{self.name}` is not a normalised density of `{values.name}` at points {listed}: it "
            f"integrates to {'more than 1000' if mass > 1e3 else f'{mass:.4g}'}, not 1. It may "
            "miss a constant or a truncation, or carry a weight or a prior term, or predict a "
            "value from that value itself. If the program "
            "transforms the response, add the log Jacobian, or transform it in `inputs`, which "
            "adds it for you. Mark censored rows with `censored: EXPRESSION`. If the likelihood "
            f"is weighted, leave the weight out of `{self.name}` and set `weights: NAME`."
        )


def _is_one(integral: Integral) -> np.ndarray:
    return np.abs(integral.mass - 1) < TOLERANCE + np.minimum(integral.error, 0.01)


def is_discrete(response: Response, has_density: bool) -> bool:
    return all(y.dtype.kind == "i" for y in response.values()) and not has_density
