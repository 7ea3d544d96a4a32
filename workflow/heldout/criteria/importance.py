"""Held-out scores by PSIS from the full posterior, with their Monte Carlo error and likely bias.

Smoothing gives no draw more weight than the largest that was seen. The weight that lies beyond is
missed, and the score is then too high.
"""

from typing import NamedTuple

import numpy as np

from heldout.criteria.logspace import logsumexp, relative_exp

FINITE_VARIANCE_K = 0.5
_TOP = 10  # ranks, beyond which the smoothed weights follow the tail closely
_K_RANGE = (0.01, 0.9)  # within which the formula for the missed weight is finite and stable
_MAX_BIAS = 0.01  # nats; the true bias of a tail that passed by chance can be ten times the likely
_BIAS_SHARE = 0.1  # of the wanted error, for the same reason


class Scores(NamedTuple):
    """One value, or one row, a unit."""

    elpd: np.ndarray
    influence: np.ndarray  # each draw's, centred
    bias: np.ndarray


def tolerable_bias(wanted_mcse: float) -> float:
    """The likely bias above which a unit is refitted."""
    return min(_MAX_BIAS, _BIAS_SHARE * wanted_mcse)


def missed_weight(weights: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The share that a Pareto tail has beyond its quantiles. Rows are smoothed, and sum to one."""
    if weights.shape[1] < _TOP:
        return np.full(len(k), np.inf)
    top = -np.sort(np.partition(-weights, _TOP - 1, axis=1)[:, :_TOP], axis=1)
    shape = np.clip(k, *_K_RANGE)
    quantiles = (np.arange(_TOP) + 0.5) ** -shape[:, None]
    # The first two may have been cut to the largest ratio that was seen.
    scale = (top[:, 2] - top[:, -1]) / (quantiles[:, 2] - quantiles[:, -1])
    return scale * (_TOP ** (1 - shape) / (1 - shape) - quantiles.sum(axis=1))


def importance_scores(
    scored: np.ndarray, raw: np.ndarray, smoothed: np.ndarray, k: np.ndarray
) -> Scores:
    """From the log-likelihood to score, and the log ratios as they are and smoothed and normalised.

    Where the ratios have a finite variance, the plain estimate has no bias to speak of, and shows
    that of smoothing. Elsewhere it is no guide, and the fitted tail has to say.
    """
    above, shift = relative_exp(smoothed + scored)
    total, weights = above.sum(axis=1), np.exp(smoothed)
    elpd = shift + np.log(total)
    bias = elpd - (logsumexp(raw + scored) - logsumexp(raw))
    heavy = ~(k <= FINITE_VARIANCE_K)
    bias[heavy] = missed_weight(weights[heavy], k[heavy])
    return Scores(elpd, above / total[:, None] - weights, bias)
