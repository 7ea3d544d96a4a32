"""The posterior's scale, from its draws and the gradients at them."""

import numpy as np

MAX_DENSE = 120  # parameters; beyond them a dense metric slows each step more than it helps
# Stan factorises a dense metric at each iteration. Past this size that must save steps to pay.
_MAX_FREE_DENSE, _MIN_CONDITION = 30, 10
_MIN_GRADIENTS_A_PARAMETER = 8  # for their covariance to be worth inverting
_GRADIENTS = (500, 2000)  # the least, and the most that a dense metric gets


def gradients_for_metric(parameters: int) -> int:
    wanted = 4 * _MIN_GRADIENTS_A_PARAMETER * parameters * (parameters <= 2 * MAX_DENSE)
    return int(np.clip(wanted, *_GRADIENTS))


def inverse_metric(gradients: np.ndarray, dense: bool = True) -> np.ndarray:
    """From the log density's gradients at posterior draws, whose covariance is its mean curvature.

    Unlike an adapted metric, this can be had for any fit, and dense at no extra cost.
    """
    count, size = gradients.shape
    scale = np.sqrt(np.maximum(np.mean(gradients**2, axis=0), 1e-12))
    if not dense or size > MAX_DENSE or count < _MIN_GRADIENTS_A_PARAMETER * size:
        return scale**-2
    correlation = (gradients / scale).T @ (gradients / scale) / count
    inverse = np.linalg.inv(correlation + 1e-9 * np.eye(size)) / np.outer(scale, scale)
    return (inverse + inverse.T) / 2


def refit_metric(gradients: np.ndarray, positions: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The geometric mean of that and the draws' covariance, where `known` coordinates have one.

    The gradients give the narrowest scale that a chain meets, and the draws the distance that it
    has to cover. Their geometric mean brings the posterior closest to a standard normal in Fisher
    divergence.
    """
    narrow = inverse_metric(gradients)
    if narrow.ndim == 1:
        narrow[known] = np.sqrt(narrow[known] * np.maximum(positions.var(axis=0), narrow[known]))
    if narrow.ndim == 1 or len(known) < len(narrow):
        return narrow
    root = np.linalg.cholesky(narrow)
    wider, axes = np.linalg.eigh(np.atleast_2d(np.cov(np.linalg.solve(root, positions.T))))
    half = root @ axes * np.maximum(wider, 1) ** 0.25
    metric = half @ half.T
    scale = np.sqrt(np.diag(metric))
    is_round = np.linalg.cond(metric / np.outer(scale, scale)) < _MIN_CONDITION
    return scale**2 if is_round and len(metric) > _MAX_FREE_DENSE else metric
