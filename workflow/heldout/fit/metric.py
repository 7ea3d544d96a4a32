"""The posterior's scale, from the gradients at its draws."""

import numpy as np

_MAX_DENSE = 120  # parameters; beyond them a dense metric slows each step more than it helps
_MIN_GRADIENTS_A_PARAMETER = 8  # for their covariance to be worth inverting


def inverse_metric(gradients: np.ndarray) -> np.ndarray:
    """From the log density's gradients at posterior draws, whose covariance is its mean curvature.

    Unlike an adapted metric, this can be had for any fit, and dense at no extra cost.
    """
    count, size = gradients.shape
    scale = np.sqrt(np.maximum(np.mean(gradients**2, axis=0), 1e-12))
    if size > _MAX_DENSE or count < _MIN_GRADIENTS_A_PARAMETER * size:
        return scale**-2
    correlation = (gradients / scale).T @ (gradients / scale) / count
    inverse = np.linalg.inv(correlation + 1e-9 * np.eye(size)) / np.outer(scale, scale)
    return (inverse + inverse.T) / 2
