"""How much the summaries of the response, which stay as in the full fit, raise the elpd.

A score is the log ratio of two normalising constants: of the posterior that has seen the scored
points, and of the fold's. Summaries of the training rows alone would change both constants, and the
difference of the two changes is what leaks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from heldout.audit import transport
from heldout.audit.training import TrainingData, Variant
from heldout.audit.transport import Chain, Density, Sample, Transport
from heldout.cmdstan.draws import POSITIONS, Draws, initial_values
from heldout.cmdstan.evaluator import Evaluator
from heldout.design.schemes import Scheme, Span

MAX_LEAK = 1.0  # nats; more could decide a comparison
_DRAWS = 256  # the transport takes out most of the noise, so few are needed
_TELLING_DRAWS = 4  # two densities that agree to the last bit at so many are the same
_MIN_EFFICIENCY = 0.5  # of importance weights; below it the posterior is sampled itself
_MAX_SPREAD = 0.5  # of a transported log ratio; above it the other posterior is sampled too
_CLOSE_ENOUGH = 0.1  # the spreads of all folds, added in quadrature, at which a transport stops
_FOLDS_TRIED = (8, 48, 192)  # in rounds, until the total is known well enough
_NEGLIGIBLE = 0.04  # nats; with a total this small the first round is the last
# The standard error at which a later round is the last. It is a third of what the docs promise.
_ERROR_IN_NATS, _ERROR_AS_SHARE = 0.033, 0.066
_MAX_CHAINS = 100  # about five full fits; no round starts after so many
_SCORED_SETS = 48  # points that k-fold scores one by one are taken in so many sets, 2% each


@dataclass(frozen=True)
class _Fold:
    out: np.ndarray  # entries
    scored: list[np.ndarray]


def _folds(scheme: Scheme) -> list[_Fold]:
    spans: dict[Span, list[Span]] = {}
    for unit in scheme.units:
        spans.setdefault(unit.out, []).append(unit.scored)
    folds = []
    for out, scored in spans.items():
        sets = min(len(scored), -(-_SCORED_SETS // len(spans)))
        entries = np.concatenate([scheme.entries(span) for span in scored])
        folds.append(_Fold(scheme.entries(out), np.array_split(entries, sets)))
    return folds


class LeakMeter:
    def __init__(
        self,
        evaluator: Evaluator,
        draws: Draws,
        parameters: Sequence[str],
        scheme: Scheme,
        training: TrainingData,
    ) -> None:
        self.evaluator, self.draws, self.training = evaluator, draws, training
        self.folds = _folds(scheme)
        self.chosen = draws.spread(_DRAWS)
        names, values = draws.take(parameters, self.chosen[-1:])
        self.start = initial_values(names, values)[0]
        self.chains = 0
        self.unmeasured: list[int] = []  # entries whose fold the program rejects
        self.full = self.latest = self._full_chain()
        # Where a constraint takes a dimension away, positions cannot be told apart by variable.
        sizes = [len(draws[name]) for name in parameters if name in draws.spans]
        aligned = self.full is not None and sum(sizes) == self.full.positions.shape[1]
        ends = np.cumsum(sizes).tolist() if aligned else []
        self.groups = [slice(end - n, end) for n, end in zip(sizes, ends, strict=False) if n > 1]

    def total(self) -> float:
        """Folds that weigh much are measured, and the others sampled in proportion to weight."""
        share, leak_of = self._shares(), cache(lambda fold: self._leak(self.folds[fold]))
        for count in _FOLDS_TRIED:
            certain = (share * count >= 1) | (len(share) <= count)
            known = np.array([leak_of(fold) for fold in np.flatnonzero(certain)])
            if certain.all():
                return float(known.sum())
            rest = np.flatnonzero(~certain)
            rest = rest[np.argsort(share[rest], kind="stable")]
            running = np.cumsum(share[rest])
            places = (np.arange(count - len(known)) + 0.5) / (count - len(known))
            picks = np.sort(rest[np.searchsorted(running, places * running[-1])])
            guesses = np.array([leak_of(fold) / share[fold] for fold in picks]) * running[-1]
            total, error = known.sum() + guesses.mean(), guesses.std() / np.sqrt(len(picks))
            negligible = np.abs(known).sum() + np.abs(guesses).mean() < _NEGLIGIBLE
            precise = error < max(_ERROR_IN_NATS, _ERROR_AS_SHARE * abs(total))
            if negligible or (precise and count > _FOLDS_TRIED[0]) or self.chains > _MAX_CHAINS:
                break
        return float(total)

    def _shares(self) -> np.ndarray:
        """A fold leaks more if it moves the posterior, and if it moves the summaries."""
        log_lik = self.draws.take([self.evaluator.roles.log_lik], self.chosen)[1]
        scored = [np.concatenate(fold.scored) for fold in self.folds]
        influence = np.array([log_lik[:, entries].sum(axis=1).var() for entries in scored])
        extremity = np.array([self.training.extremity(entries) for entries in scored])
        parts = [np.ones(len(scored)), influence, extremity]
        return np.mean([part / part.sum() for part in parts if part.sum() > 0], axis=0)

    def _leak(self, fold: _Fold) -> float:
        found, variants = np.nan, self.training.variants(fold.out)
        if self.full and not any(self._matters(variant, self.full) for variant in variants):
            return 0.0  # as with most folds under `max(y)`, which then need no chain
        if self.full and (without := self._sample(fold.out, self.full)):
            rests = [np.setdiff1d(fold.out, scored) for scored in fold.scored]
            seen = [(rest, self._sample(rest, without.chain)) for rest in rests]
            found = sum(
                variant.weight * self._leak_under(variant, fold, without, seen)
                for variant in variants
            )
        if not np.isfinite(found):
            self.unmeasured += np.concatenate(fold.scored).tolist()
            return 0.0
        return found

    def _matters(self, variant: Variant, full: Chain) -> bool:
        if variant.data is None or variant.jacobian_change.any():
            return True
        changed = self._density(np.array([], int), variant.data)(full.positions[:_TELLING_DRAWS])
        return not np.array_equal(changed[:, 0], full.log_density[:_TELLING_DRAWS])

    def _leak_under(
        self,
        variant: Variant,
        fold: _Fold,
        without: Sample,
        seen: list[tuple[np.ndarray, Sample | None]],
    ) -> float:
        if variant.data is None:
            return np.nan
        if not variant.data:
            return 0.0
        moved = self._transport(without, fold.out, variant.data)
        total = -variant.jacobian_change[np.concatenate(fold.scored)].sum()
        for held, sample in seen:
            if sample is None:
                return np.nan
            if sample.chain is without.chain:  # the same moved draws, so that the noise cancels
                density = self._density(held, variant.data)(moved.positions)
                also = Transport(moved.positions, moved.log_determinant, density)
            if sample.chain is not without.chain or also.spread(sample) > _MAX_SPREAD:
                also = self._transport(sample, held, variant.data)
            total += moved.log_ratio(without) - also.log_ratio(sample)
        return float(total)

    def _transport(self, sample: Sample, held: np.ndarray, data: Mapping[str, Any]) -> Transport:
        other, tolerance = self._density(held, data), _CLOSE_ENOUGH / np.sqrt(len(self.folds))
        found = [transport.in_place(sample, other)]
        found[0] = transport.refined(found[0], sample, other, self.groups, tolerance)
        if found[0].spread(sample) > _MAX_SPREAD:
            chain = self._chain(held, data)
            if chain and chain.positions.shape[1] == sample.chain.positions.shape[1]:
                start = transport.matching_moments(sample, other, chain.positions)
                found.append(transport.refined(start, sample, other, self.groups, tolerance))
        return min(found, key=lambda one: one.spread(sample))

    def _holding(self, held: np.ndarray, data: Mapping[str, Any]) -> dict[str, Any]:
        # Constants are the same with and without a point that is divided out, and so cancel.
        weighted = bool(self.evaluator.roles.weights)
        switches = {"divide": not weighted, "with_constants": weighted}
        return {**data, **self.evaluator.holding(held.tolist(), **switches)}

    def _density(self, held: np.ndarray, data: Mapping[str, Any]) -> Density:
        changes = self._holding(held, data)
        return lambda positions: self.evaluator.log_prob_at(positions, changes)

    def _chain(self, held: np.ndarray, data: Mapping[str, Any]) -> Chain | None:
        self.chains += 1
        positions = self.evaluator.sample(self._holding(held, data), self.start, _DRAWS)
        if positions is None:
            return None
        return Chain(positions, self._density(held, data)(positions)[:, 0])

    def _full_chain(self) -> Chain | None:
        nothing = np.array([], int)
        if POSITIONS not in self.draws.spans:
            return self._chain(nothing, {})
        positions = self.draws.take([POSITIONS], self.chosen)[1]
        return Chain(positions, self._density(nothing, {})(positions)[:, 0])

    def _sample(self, held: np.ndarray, nearest: Chain) -> Sample | None:
        """The posterior without these entries: a chain at hand if one is near, or else its own."""
        assert self.full and self.latest
        if not len(held):
            return Sample(self.full, self.full.log_density)
        for chain in {id(c): c for c in (nearest, self.full, self.latest)}.values():
            sample = Sample(chain, self._density(held, {})(chain.positions)[:, 0])
            if sample.efficiency >= _MIN_EFFICIENCY:
                return sample
        if (own := self._chain(held, {})) is None:
            return None
        self.latest = own
        return Sample(own, own.log_density)
