"""WAIC's penalty (Watanabe 2010): elpd_waic = lppd − p_waic."""

import numpy as np
from numpy.typing import ArrayLike

from heldout.criteria.blocks import Floats, blocks, per_series, pooled, take
from heldout.criteria.lppd import pointwise_lppd


def pointwise_p_waic(log_lik: ArrayLike) -> Floats:
    """varₛ log p(yᵢ | θₛ) for each point of (points, chains, draws).

    It is infinite where a draw gives the point no probability, and NaN for a single draw.
    """
    return per_series(_variance, log_lik)


def pointwise_waic(log_lik: Floats) -> tuple[Floats, Floats]:
    """elpd_waic and p_waic for each point, in one pass."""
    lppd, penalty = np.empty((2, len(log_lik)))
    for block in blocks(log_lik.shape):
        values = take(log_lik, block)
        lppd[block], penalty[block] = pointwise_lppd(values), pointwise_p_waic(values)
    return lppd - penalty, penalty


def _variance(block: Floats) -> Floats:
    values = pooled(block)
    with np.errstate(invalid="ignore", over="ignore"):
        # Subtracting one draw first makes the variance of a constant exactly zero.
        centred = values - values[:, :1]
        centred -= centred.mean(axis=1, keepdims=True)
        variance = np.vecdot(centred, centred) / (values.shape[1] - 1)
    undefined = np.flatnonzero(np.isnan(variance))
    variance[undefined[values[undefined].min(axis=1) == -np.inf]] = np.inf
    return variance
