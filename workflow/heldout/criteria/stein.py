"""Terms whose mean is zero, by Stein's identity.

Under a density p without jumps, ∂f/∂θⱼ + f·∂log p/∂θⱼ has mean zero for any bounded, continuous f.
Each f here is chosen as if p were normal. Where it is not, a term explains less, but its mean is
still zero. Positions and gradients are (draws, parameters).
"""

import numpy as np

_REACH = 7  # standard deviations; every f is constant beyond, so heavy tails cannot bias a term
_GRID, _STEP = np.linspace(-_REACH, _REACH, 701, retstep=True)  # a coarser one only explains less
_NORMAL = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()
_MAX_CURVATURE = 0.2  # exp(c·t²) has no variance under a normal from c = 0.25


def whitened(
    positions: np.ndarray, gradients: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both, in coordinates in which the `fitted` draws have mean zero and unit covariance."""
    centred = positions - positions[fitted].mean(axis=0)
    scale = np.maximum(centred[fitted].std(axis=0), 1e-150)
    scaled = centred / scale
    variances, axes = np.linalg.eigh(scaled[fitted].T @ scaled[fitted] / len(scaled[fitted]))
    spread = np.sqrt(np.maximum(variances, 1e-12))
    return scaled @ axes / spread, (gradients * scale) @ axes * spread


def quadratic_terms(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Columns that span all quadratics under a standard normal: f is 1, or a whitened position."""
    j, k = np.triu_indices(positions.shape[1])
    slopes = (j == k) & (np.abs(positions[:, k]) < _REACH)
    f = np.clip(positions[:, k], -_REACH, _REACH)
    return np.hstack([gradients, slopes + f * gradients[:, j]])


def exponential_term(
    positions: np.ndarray, gradients: np.ndarray, x: np.ndarray, fitted: np.ndarray
) -> np.ndarray:
    """A term that follows exp(x), less its mean, into the tail where no polynomial does.

    On the `fitted` draws, x is taken as a parabola along the direction t in which it grows. Then f
    solves df/dt − t·f = exp(x) − E exp(x), on a grid.
    """
    direction = positions[fitted].T @ (x[fitted] - x[fitted].mean())
    direction /= max(np.linalg.norm(direction), 1e-300)
    t = positions @ direction
    curvature, *rest = np.linalg.lstsq(np.vander(t[fitted], 3), x[fitted])[0]
    wanted = np.exp(np.minimum(np.polyval([min(curvature, _MAX_CURVATURE), *rest], _GRID), 100))
    mass = (wanted - wanted @ _NORMAL) * _NORMAL
    # Each side is summed from its own end, where a difference of two large sums would be noise.
    below = np.where(_GRID < 0, mass.cumsum(), mass - mass[::-1].cumsum()[::-1]) - mass / 2
    f = below * _STEP / _NORMAL
    slopes = np.concatenate([[0], np.diff(f) / _STEP, [0]])
    return slopes[np.searchsorted(_GRID, t)] + np.interp(t, _GRID, f) * (gradients @ direction)
