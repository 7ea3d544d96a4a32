"""How often a model expects each value of a whole-number response."""

import numpy as np

from heldout.criteria.blocks import Floats, blocks, take
from heldout.criteria.logspace import relative_exp

_MAX_BINS = 25  # as many bars as a figure can show


def count_bins(observed: Floats) -> Floats:
    """Where each bin starts. The first and the last are open-ended. Empty unless all are counts.

    Small counts, and zero above all, have a bin each. Later bins widen if there are too many.

    >>> count_bins(np.array([0.0, 1, 3])).tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0]
    """
    if not (observed.size and np.isfinite(observed).all() and observed.min() >= 0):
        return np.empty(0)
    if (observed % 1).any():
        return np.empty(0)
    low, high = max(observed.min() - 1, 0), observed.max() + 1
    if high - low < _MAX_BINS:
        return np.arange(low, high + 1)
    return np.unique((np.geomspace(low + 1, high + 1, _MAX_BINS) - 1).round())


def bin_of(values: np.ndarray, starts: Floats) -> np.ndarray:
    return np.searchsorted(starts[1:], values, side="right")


def bin_probabilities(replicates: Floats, log_weights: Floats, starts: Floats) -> Floats:
    """(points, bins), from (points, draws) replicates. NaN where they are not whole numbers."""
    found = np.empty((len(replicates), len(starts)))
    logs = np.broadcast_to(log_weights, replicates.shape)
    for block in blocks(replicates.shape):
        values = take(replicates, block)
        with np.errstate(invalid="ignore", divide="ignore"):
            weights = relative_exp(take(logs, block))[0]
            cells = bin_of(values, starts) + len(starts) * np.arange(len(values))[:, None]
            sums = np.bincount(cells.ravel(), weights.ravel(), len(values) * len(starts))
            found[block] = sums.reshape(len(values), -1) / weights.sum(axis=1, keepdims=True)
        found[block][(values != values.round()).any(axis=1)] = np.nan
    return found
