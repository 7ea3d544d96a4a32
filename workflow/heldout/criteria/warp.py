"""An affine map that takes one sample's mean and spread to another's (Meng and Schilling 2002).

Bridging through it joins two posteriors that lie far apart but have much the same shape.
"""

from dataclasses import dataclass

import numpy as np

_DRAWS_A_COVARIANCE = 5  # for each entry; with fewer, its noise costs more than it gains


@dataclass(frozen=True)
class Warp:
    origin: np.ndarray
    destination: np.ndarray
    stretch: np.ndarray  # symmetric, or only its diagonal

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        centred, dense = positions - self.origin, self.stretch.ndim == 2
        return self.destination + (centred @ self.stretch if dense else centred * self.stretch)

    @property
    def inverse(self) -> "Warp":
        stretch = np.linalg.inv(self.stretch) if self.stretch.ndim == 2 else 1 / self.stretch
        return Warp(self.destination, self.origin, stretch)

    @property
    def log_determinant(self) -> float:
        scales = np.linalg.eigvalsh(self.stretch) if self.stretch.ndim == 2 else self.stretch
        return float(np.log(scales).sum())


def fit_warp(source: np.ndarray, target: np.ndarray) -> Warp:
    """Both are (draws, parameters). Of all such maps, this one moves the draws least.

    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> round(fit_warp(x, 3 + x * [2, 5]).log_determinant, 6) == round(np.log(10), 6)
    np.True_
    """
    means, size = (source.mean(axis=0), target.mean(axis=0)), source.shape[1]
    if size == 1 or min(len(source), len(target)) < _DRAWS_A_COVARIANCE * size**2:
        return Warp(*means, target.std(axis=0) / source.std(axis=0))
    root = _root(np.cov(source.T))
    inverse = np.linalg.inv(root)
    return Warp(*means, inverse @ _root(root @ np.cov(target.T) @ root) @ inverse)


def _root(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, values.max() * np.finfo(float).eps)) @ vectors.T
