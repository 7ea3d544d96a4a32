"""Many normalising constants at once, from the pooled draws of all their densities.

This is bridge sampling between many densities (Kong, McCullagh, Meng, Nicolae and Tan 2003), also
known as MBAR (Shirts and Chodera 2008). Here density k is q₀·exp(−xₖ), and q₀ itself has no draws.
"""

from dataclasses import dataclass

import numpy as np

from heldout.criteria.diagnostics import autocovariance
from heldout.criteria.logspace import logsumexp, relative_exp

_TOLERANCE = 1e-7  # nats
_MAX_STEPS = 2000  # only densities that barely meet need so many, and they are not scored here


@dataclass(frozen=True)
class Mixture:
    """Arrays hold one value a density."""

    log_ratio: np.ndarray  # log Z₀/Zₖ
    mcse: np.ndarray
    variance: np.ndarray  # what its draws add to the variance of the sum of all log ratios
    overlap: np.ndarray  # with all the others together, from 0 to 1
    weights: np.ndarray  # (draws, densities), which make all draws a sample of each
    base_weights: np.ndarray  # (draws,), which make them a sample of q₀

    @property
    def coverage(self) -> float:
        """The effective share of all draws, as a sample of q₀."""
        return float(1 / (self.base_weights @ self.base_weights) / len(self.base_weights))


def solve_mixture(chains: list[list[np.ndarray]]) -> Mixture:
    """`chains[k]` are those of density k, each with x as (draws, densities)."""
    counts = np.array([sum(map(len, own)) for own in chains])
    x = np.concatenate([chain for own in chains for chain in own])
    weights, of_base, log_ratio = _weights(x, counts)
    # To first order, a draw moves the log ratios by the inverse of the equations' Jacobian.
    every, number = np.column_stack([of_base, weights]), np.append(0, counts)
    jacobian = np.eye(len(number)) - every.T @ every * number + number / len(x)
    moves = np.linalg.solve(jacobian + 1e-12 * np.eye(len(number)), -every.T).T
    influence = moves[:, 1:] - moves[:, :1]
    total = influence.sum(axis=1)
    means = total @ weights
    by_chain = np.split(total - np.repeat(means, counts), _ends(chains))
    inflation = _autocorrelation_time(by_chain)
    squares = (influence**2).sum(axis=0) - counts @ (weights.T @ influence) ** 2
    own = counts * weights
    with np.errstate(divide="ignore", invalid="ignore"):
        overlap = (own * (1 - own)).sum(axis=0) * (1 / counts + 1 / (len(x) - counts))
    return Mixture(
        log_ratio=log_ratio,
        mcse=np.sqrt(inflation * np.maximum(squares, 0)),
        variance=inflation * counts * np.maximum(total**2 @ weights - means**2, 0),
        overlap=overlap if len(counts) > 1 else np.ones(1),
        weights=weights,
        base_weights=of_base,
    )


def _ends(chains: list[list[np.ndarray]]) -> np.ndarray:
    return np.cumsum([len(chain) for own in chains for chain in own])[:-1]


def _weights(x: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each density's weights, those of q₀, and the log ratios."""
    guess = np.median(x, axis=0)
    ratios, shift = relative_exp(guess - x, axis=1)
    factors = np.ones(len(counts))
    for _ in range(_MAX_STEPS):
        inverse = 1 / (ratios @ (counts * factors))
        before, factors = factors, 1 / np.maximum(inverse @ ratios, 1e-300)
        if np.abs(np.log(factors / before)).max() < _TOLERANCE:
            break
    log_base = np.log(inverse) - shift
    log_total = logsumexp(log_base)
    weights = ratios * inverse[:, None] * factors
    return weights, np.exp(log_base - log_total), guess + np.log(factors) + log_total


def _autocorrelation_time(chains: list[np.ndarray]) -> float:
    """One figure for all the centred chains, since each may be too short to show its own."""
    sums = np.zeros(max(map(len, chains)) // 2 * 2 + 4)
    for chain in chains:
        sums[: len(chain)] += len(chain) * autocovariance(chain)
    # Geyer's initial positive sequence. It is never taken to beat independent draws.
    pairs = sums[::2] + sums[1::2]
    positive = pairs[: int(np.argmax(pairs <= 0))]
    return max(2 * float(positive.sum() / sums[0]) - 1, 1.0) if len(positive) else 1.0
