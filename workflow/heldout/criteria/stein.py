"""Terms whose mean is zero, by Stein's identity.

Under a density p without jumps, ∂f/∂θⱼ + f·∂log p/∂θⱼ has mean zero for any bounded, continuous f.
Each f here is chosen as if p were normal. Where it is not, a term explains less, but its mean is
still zero. Positions and gradients are (draws, parameters), and terms are shaped on `fitted` draws.
"""

import numpy as np

_REACH = 7  # standard deviations; every f is constant beyond, so heavy tails cannot bias a term
_MAX_VARIABLES = 16  # with terms of their own; a program with more has its last ones joined
_SCALES = 4  # into which a variable's elements are sorted, as the data tell more or less of them


def _products(positions: np.ndarray, gradients: np.ndarray, same: np.ndarray | bool) -> np.ndarray:
    """f is a standardised position, and `same` says where the gradient is of that coordinate."""
    slopes = same & (np.abs(positions) < _REACH)
    return slopes + np.clip(positions, -_REACH, _REACH) * gradients


def _standardised(
    positions: np.ndarray, gradients: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    scale = np.maximum(positions[fitted].std(axis=0), 1e-150)
    return (positions - positions[fitted].mean(axis=0)) / scale, gradients * scale, scale


def quadratic_terms(positions: np.ndarray, gradients: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """With the gradients, these span all quadratics under a normal density."""
    positions, gradients, _ = _standardised(positions, gradients, fitted)
    variances, axes = np.linalg.eigh(positions[fitted].T @ positions[fitted] / fitted.sum())
    spread = np.sqrt(np.maximum(variances, 1e-12))
    j, k = np.triu_indices(positions.shape[1])
    return _products((positions @ axes / spread)[:, k], (gradients @ axes * spread)[:, j], j == k)


def grouped_terms(
    positions: np.ndarray, gradients: np.ndarray, fitted: np.ndarray, variable: np.ndarray
) -> np.ndarray:
    """Two for each group of like elements: they follow its mean and its sum of squares.

    Summed over all units, an estimate's error is close to such sums, however many the parameters.
    """
    positions, gradients, scale = _standardised(positions, gradients, fitted)
    variable = np.minimum(np.unique(variable, return_inverse=True)[1], _MAX_VARIABLES - 1)
    groups = [
        group
        for own in (np.flatnonzero(variable == v) for v in range(variable.max() + 1))
        for group in np.array_split(own[np.argsort(scale[own])], min(_SCALES, len(own)))
    ]
    terms = gradients, _products(positions, gradients, True)
    return np.column_stack([term[:, group].sum(axis=1) for term in terms for group in groups])
