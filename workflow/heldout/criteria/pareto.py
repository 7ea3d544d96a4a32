"""The generalised Pareto distribution, fitted to many samples of different sizes at once."""

import numpy as np
from numpy.typing import NDArray

from heldout.criteria.blocks import Floats
from heldout.criteria.logspace import relative_exp


def fit(excess: Floats, sizes: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The shape k and scale σ of each sample, by the method of Zhang and Stephens (2009).

    `excess` holds the samples end to end, each positive and ascending. The shape is shrunk
    towards 0.5 by a prior worth ten draws (Vehtari, Simpson, Gelman, Yao and Gabry 2024).
    """
    starts = np.cumsum(sizes) - sizes

    def mean_log(theta: Floats) -> Floats:
        terms = np.repeat(-theta, sizes, axis=-1)
        terms *= excess
        return np.add.reduceat(np.log1p(terms, out=terms), starts, axis=-1) / sizes

    # The grid and its prior are those of the papers.
    grid_sizes = 30 + np.sqrt(sizes).astype(np.intp)
    node = np.arange(grid_sizes.max())[:, None] + 0.5
    quartile = excess[starts + (sizes + 2) // 4 - 1]
    largest = excess[starts + sizes - 1]
    grid = 1 / largest + (1 - np.sqrt(grid_sizes / np.minimum(node, grid_sizes))) / (3 * quartile)
    shapes = mean_log(grid)
    profile = sizes * (np.log(-grid / shapes) - shapes - 1)
    profile[(node > grid_sizes) | ~np.isfinite(profile)] = -np.inf
    weights, _ = relative_exp(profile, axis=0)
    theta = (weights * grid).sum(axis=0) / weights.sum(axis=0)
    k = mean_log(theta)
    return (sizes * k + 5) / (sizes + 10), -k / theta


def quantile(p: Floats, k: Floats, sigma: Floats) -> Floats:
    """The inverse of the distribution function."""
    exponential = -np.log1p(-p)
    return sigma * np.where(k == 0, exponential, np.expm1(k * exponential) / k)
