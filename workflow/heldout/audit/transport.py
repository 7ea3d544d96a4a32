"""The ratio of two posteriors' normalising constants, from draws of one of them.

Other summaries of the response can move a posterior far from its draws, often by no more than a
change of origin and scale. So the draws are first shifted and stretched, on the unconstrained
scale, until the log ratio of the two densities is nearly the same at all of them. What is left is
averaged by importance sampling. A mere change of units leaves nothing, and so adds no noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from heldout.criteria.logspace import logmeanexp

_MAX_STEPS = 8  # Gauss-Newton converges in two or three, unless it starts far away
_STEP_LENGTHS = (1.0, 0.3)
_STALLED = 0.8  # a step that leaves this share of the spread is the last
_DRAWS_A_DIRECTION = 8  # with fewer, a step would fit the noise of the draws

# The log density and its gradient at each position, as (draws, 1 + parameters); NaN if Stan throws.
Density = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Chain:
    positions: np.ndarray  # (draws, unconstrained parameters)
    log_density: np.ndarray  # of the posterior that they were drawn from


@dataclass(frozen=True)
class Sample:
    """A chain that stands, by importance weights, for a posterior with this log density."""

    chain: Chain
    log_density: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        log_weights = self.log_density - self.chain.log_density
        weights = np.exp(log_weights - log_weights.max())
        return weights / weights.sum()

    @property
    def efficiency(self) -> float:
        return float(1 / (len(self.weights) * self.weights @ self.weights))


@dataclass(frozen=True)
class Transport:
    """Where a chain's draws are taken, and the other posterior's density there."""

    positions: np.ndarray
    log_determinant: float
    density: np.ndarray

    def spread(self, sample: Sample) -> float:
        """The standard deviation of the log ratio of the densities; inf if it cannot be had."""
        if not np.isfinite(self.density).all():
            return np.inf
        ratio = self.density[:, 0] - sample.log_density
        return float(np.sqrt(sample.weights @ (ratio - sample.weights @ ratio) ** 2))

    def log_ratio(self, sample: Sample) -> float:
        """The other posterior's log normalising constant, less that of the sample's."""
        drawn = sample.chain.log_density
        other, own = logmeanexp(self.density[:, 0] - drawn), logmeanexp(sample.log_density - drawn)
        return float(other - own) + self.log_determinant


def in_place(sample: Sample, other: Density) -> Transport:
    return Transport(sample.chain.positions, 0.0, other(sample.chain.positions))


def matching_moments(sample: Sample, other: Density, its_draws: np.ndarray) -> Transport:
    centred = sample.chain.positions - sample.weights @ sample.chain.positions
    with np.errstate(all="ignore"):
        stretch = its_draws.std(axis=0) / np.sqrt(sample.weights @ centred**2)
        positions = its_draws.mean(axis=0) + stretch * centred
        return Transport(positions, float(np.log(stretch).sum()), other(positions))


def refined(
    start: Transport, sample: Sample, other: Density, groups: Sequence[slice], tolerance: float
) -> Transport:
    """Lower the spread to `tolerance`, by moving single parameters and whole `groups` of them."""
    best = start
    for _ in range(_MAX_STEPS):
        spread = best.spread(sample)
        if not tolerance < spread < np.inf:
            break
        steps = (_step(best, sample, other, groups, length) for length in _STEP_LENGTHS)
        best = next((step for step in steps if step and step.spread(sample) < spread), best)
        if best.spread(sample) > _STALLED * spread:
            break
    return best


def _step(
    start: Transport, sample: Sample, other: Density, groups: Sequence[slice], length: float
) -> Transport | None:
    """One Gauss-Newton step: the gradient says how each shift and stretch changes the log ratio."""
    positions, gradient, weights = start.positions, start.density[:, 1:], sample.weights
    size = positions.shape[1]
    parts = [*(slice(i, i + 1) for i in range(size)), *groups]
    centred = [positions[:, part] - (weights @ positions[:, part]).mean() for part in parts]
    effects = [gradient[:, part].sum(axis=1) for part in parts]
    effects += [(gradient[:, p] * c).sum(axis=1) for p, c in zip(parts, centred, strict=True)]
    table = np.column_stack([*effects, sample.log_density - start.density[:, 0]])
    table = np.sqrt(weights)[:, None] * (table - weights @ table)
    shifts, log_stretches = np.split(length * _sparse_fit(table[:, :-1], table[:, -1]), 2)
    moved, stretch = positions.copy(), np.ones(size)
    with np.errstate(all="ignore"):
        for part, own, shift, more in zip(
            parts, centred, shifts, np.expm1(log_stretches), strict=True
        ):
            moved[:, part] += shift + more * own
            stretch[part] += more
    if not (np.isfinite(moved).all() and (stretch > 0).all()):
        return None
    return Transport(moved, start.log_determinant + float(np.log(stretch).sum()), other(moved))


def _sparse_fit(columns: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Least squares on as many columns as the draws can support, chosen by forward selection."""
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns / np.where(lengths > 0, lengths, 1)
    chosen, rest, left = [], columns.copy(), wanted.copy()
    for _ in range(min(len(columns) // _DRAWS_A_DIRECTION, columns.shape[1])):
        # A column that the chosen ones already span has only rounding left, and must not win.
        squares = np.maximum((rest**2).sum(axis=0), np.finfo(float).eps)
        chosen.append(int(np.argmax((left @ rest) ** 2 / squares)))
        unit = rest[:, chosen[-1]] / np.sqrt(squares[chosen[-1]])
        rest, left = rest - np.outer(unit, unit @ rest), left - unit * (unit @ left)
    chosen = sorted(set(chosen))
    found = np.zeros(columns.shape[1])
    found[chosen] = np.linalg.lstsq(columns[:, chosen], wanted, rcond=None)[0]
    return found / np.where(lengths > 0, lengths, 1)
