"""Pseudo-BMA+ weights (Yao, Vehtari, Simpson and Gelman 2018)."""

import numpy as np
from numpy.typing import ArrayLike

from heldout.criteria.blocks import Floats, blocks
from heldout.criteria.logspace import relative_exp

_REPLICATES = 10_000  # the Monte Carlo error of a weight is then at most 0.005
_MAX_VALUES = 10**7  # drawn in all; with many points there are fewer replicates,
_MIN_REPLICATES = 1000  # but as many as R loo has


def pseudo_bma_weights(pointwise: ArrayLike) -> Floats:
    """Weights in proportion to exp(elpd), averaged over a Bayesian bootstrap of the points.

    `pointwise` is (models, points). A model that rules out a point has no weight.
    """
    scores = np.asarray(pointwise, dtype=np.float64)
    possible, weights = np.isfinite(scores).all(axis=1), np.zeros(len(scores))
    if possible.sum() < 2:
        return weights + possible
    scores, points = scores[possible] - scores[possible][0], scores.shape[1]
    count = min(max(_MAX_VALUES // points, _MIN_REPLICATES), _REPLICATES)
    rng = np.random.default_rng(0)
    for block in blocks((count, points)):
        shares = rng.standard_exponential((len(range(count)[block]), points))
        totals = points * (shares @ scores.T) / shares.sum(axis=1, keepdims=True)
        relative = relative_exp(totals)[0]
        weights[possible] += (relative / relative.sum(axis=1, keepdims=True)).sum(axis=0)
    return weights / count
