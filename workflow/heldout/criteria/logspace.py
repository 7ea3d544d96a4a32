"""Sums and means of values that are held as logarithms."""

import math

import numpy as np
from numpy.typing import ArrayLike

from heldout.criteria.blocks import Floats

_MIN_KEPT_SHARE = 0.25  # a correction that leaves less of the sum is noise


def logsumexp(a: ArrayLike, axis: int = -1) -> Floats:
    """log Σ exp(a), without overflow.

    >>> logsumexp([[-1000.0, -np.inf], [-np.inf, -np.inf]]).tolist()
    [-1000.0, -inf]
    """
    return _log_scaled_sum(np.asarray(a, dtype=np.float64), axis, 1)


def logmeanexp(a: ArrayLike, axis: int = -1) -> Floats:
    """log mean exp(a), without overflow.

    >>> float(logmeanexp([-1000.0, -1000.0]))
    -1000.0
    """
    values = np.asarray(a, dtype=np.float64)
    return _log_scaled_sum(values, axis, values.shape[axis])


def weighted_log_mean(a: Floats, weights: Floats | float) -> tuple[float, Floats]:
    """log mean(weights·exp(a)), and each term's share of the plain sum.

    The weights are a correction, and may be negative. One that takes most of the sum is ignored.

    >>> mean, shares = weighted_log_mean(np.log([1.0, 3.0]), np.array([1.5, 0.5]))
    >>> round(math.exp(mean), 9), shares.round(9).tolist()
    (1.5, [0.25, 0.75])
    """
    scaled, shift = relative_exp(a)
    plain = scaled.sum()
    total = float(np.sum(weights * scaled))
    total = total if total > plain * _MIN_KEPT_SHARE else plain
    return float(shift) + math.log(total / len(a)), scaled / plain


def relative_exp(a: Floats, axis: int = -1) -> tuple[Floats, Floats]:
    """exp(a − shift) and the shift, which is the largest value where that is finite."""
    largest = a.max(axis=axis, keepdims=True, initial=-math.inf)
    shift = np.where(np.isfinite(largest), largest, 0.0)
    with np.errstate(over="ignore"):
        scaled = a - shift
        return np.exp(scaled, out=scaled), shift.squeeze(axis)


def _log_scaled_sum(a: Floats, axis: int, divisor: int) -> Floats:
    scaled, shift = relative_exp(a, axis)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(scaled.sum(axis=axis) / divisor) + shift
