"""Stacking of predictive distributions (Yao, Vehtari, Simpson and Gelman 2018)."""

import numpy as np
from numpy.typing import ArrayLike

from heldout.criteria.blocks import Floats
from heldout.criteria.logspace import relative_exp

_BARRIERS = 10.0 ** -np.arange(9)  # each solution starts the next; the last is below any use
_MAX_STEPS = 500  # only a guard against an endless loop
_CONVERGED = 0.01  # a Newton decrement this small is squared by the step just taken
_SUFFICIENT_GAIN = 0.25  # of the linear gain: the usual rule of a backtracking search
_MAX_SHRINK = 0.9  # of a weight in one step, so that it stays positive
_MIN_POINTS_SERVED = 1e-3  # a weight that answers for less is the barrier's doing


def stacking_weights(pointwise: ArrayLike) -> Floats:
    """The mixture weights with the highest log score, from (models, points) log densities.

    Identical models share their weight evenly.

    >>> stacking_weights([[0, 0, 0, -np.inf], [-np.inf, -np.inf, -np.inf, 0]]).round(6).tolist()
    [0.75, 0.25]
    """
    scores = np.asarray(pointwise, dtype=np.float64)
    if not (scores < np.inf).all():
        raise ValueError("stacking needs log densities that are neither NaN nor +inf")
    density, _ = relative_exp(scores, axis=0)
    # A point that every model rules out favours none of them.
    density = density[:, density.any(axis=0)]
    models, points = density.shape
    weights = np.full(models, 1 / models)
    if points == 0:
        return weights
    for barrier in _BARRIERS:
        weights = _maximise(density, weights, barrier)
    weights[weights * points < _MIN_POINTS_SERVED / models] = 0
    return weights / weights.sum()


def _maximise(density: Floats, weights: Floats, barrier: float) -> Floats:
    """Maximise Σᵢ log(w · pᵢ) − n Σ w + barrier Σ log w by Newton steps.

    The linear term makes the weights sum to one without a constraint. The objective is
    self-concordant, so a step shortened by 1 + the Newton decrement always gains (Nesterov and
    Nemirovskii 1994). A longer one is taken where it gains enough too.
    """
    models, points = density.shape
    for _ in range(_MAX_STEPS):
        shares = weights[:, None] * density
        shares /= shares.sum(axis=0)
        gradient = shares.sum(axis=1) - points * weights + barrier
        step = np.linalg.solve(shares @ shares.T + barrier * np.eye(models), gradient)
        decrement = np.sqrt(max(gradient @ step, 0.0) / barrier)
        safe, length = 1 / (1 + decrement), 1 / max(1, -step.min() / _MAX_SHRINK)
        change = step @ shares
        while length > safe:
            gain = np.log1p(length * change).sum() - length * points * (weights @ step)
            gain += barrier * np.log1p(length * step).sum()
            if gain >= _SUFFICIENT_GAIN * length * (gradient @ step):
                break
            length /= 2
        weights = weights * (1 + max(safe, length) * step)
        if decrement < _CONVERGED:
            break
    return weights
