"""Control variates from the gradient of the log density (Mira, Solgi and Imparato 2013).

The part of an estimate's error that terms of mean zero explain is known, and can be taken away.
Each half of the draws is corrected with what was fitted to the other, so that this adds no bias.
"""

import math
from collections.abc import Sequence

import numpy as np

from heldout.criteria import stein

MAX_CONTROL_PARAMETERS = 12  # beyond this, writing the gradients costs more than they save
# With fewer draws, the noise of the fitted slopes would outweigh what they explain.
_MIN_DRAWS_A_GRADIENT = 10
_MIN_DRAWS_A_TERM = 25
_MIN_VARIANCE_FOR_A_TAIL = 0.05  # of x; below it exp(x) is nearly quadratic, and is followed anyway
_MAX_TAIL_SLOPE = 1.5  # 1 would be right under a normal density
_MAX_SPREAD = 4  # about 1 is expected; far more means a few wild draws, which would add error


class _Fit:
    """Least squares on one half of the draws."""

    def __init__(
        self, half: np.ndarray, gradients: np.ndarray, positions: np.ndarray | None
    ) -> None:
        self.half, terms = half, gradients
        if positions is not None:
            self.whitened = stein.whitened(positions, gradients, half)
            terms = stein.quadratic_terms(*self.whitened)
        self.terms = terms / np.maximum(terms[half].std(axis=0), 1e-150)
        centred = self.terms[half] - self.terms[half].mean(axis=0)
        inverse = np.linalg.pinv(centred.T @ centred, rtol=1e-12, hermitian=True)
        self.solver = inverse @ centred.T
        # How much more the terms vary in the other half.
        other = self.terms[~half]
        self.spread = np.vdot(inverse, other.T @ other) * len(centred) / other.size

    def residual(self, values: np.ndarray) -> np.ndarray:
        return values - self.terms @ (self.solver @ values[self.half])

    def residual_of_exp(self, x: np.ndarray) -> np.ndarray:
        left = self.residual(np.exp(x))
        if x[self.half].var() < _MIN_VARIANCE_FOR_A_TAIL:
            return left
        term = self.residual(stein.exponential_term(*self.whitened, x, self.half))
        centred = term[self.half] - term[self.half].mean()
        slope = centred @ left[self.half] / max(centred @ centred, 1e-300)
        return left - np.clip(slope, 0, _MAX_TAIL_SLOPE) * term


class Controls:
    def __init__(
        self, gradients: np.ndarray, first_half: np.ndarray, positions: np.ndarray | None = None
    ) -> None:
        """Arrays are (draws, parameters); `first_half` marks the draws of some whole chains."""
        halves = first_half, ~first_half
        draws, size = min(map(np.sum, halves)), gradients.shape[1]
        choices: list[np.ndarray | None] = [None] * int(draws >= _MIN_DRAWS_A_GRADIENT * size)
        if positions is not None and draws >= _MIN_DRAWS_A_TERM * size * (size + 3) / 2:
            choices = [positions, *choices]
        self._fits: list[_Fit] = []
        self.follow_tails = False  # whether `log_mean_exp` can be used
        for choice in choices:
            fits = [_Fit(half, gradients, choice) for half in halves]
            if all(fit.spread < _MAX_SPREAD for fit in fits):
                self._fits, self.follow_tails = fits, choice is not None
                break
        # A mean under these weights is the controlled mean, whatever is averaged.
        self.weights = np.ones(len(gradients))
        for fit in self._fits:
            self.weights[fit.half] -= fit.terms[~fit.half].sum(axis=0) @ fit.solver

    def unexplained(self, influence: np.ndarray) -> np.ndarray:
        """Each draw's influence on the controlled estimate, given that on the plain one."""
        if not self._fits:
            return influence
        return self._crossed([fit.residual(influence) for fit in self._fits])[1]

    def log_mean_exp(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The controlled log mean of exp(x), or NaN if it has none; and each draw's influence."""
        shift = float(x.max())
        mean, influence = self._crossed([fit.residual_of_exp(x - shift) for fit in self._fits])
        mean = mean if mean > 0 else math.nan
        return shift + math.log(mean), influence / (mean * len(x))

    def _crossed(self, residuals: Sequence[np.ndarray]) -> tuple[float, np.ndarray]:
        """The mean of what the other half's fit leaves of each draw, and each draw's influence."""
        first = self._fits[0].half
        own, other = np.where(first, *residuals), np.where(~first, *residuals)
        # The noise of the two fits meets twice, once in each half, and so counts double. A quarter
        # of their difference adds that variance: (5/4)² + (1/4)² + 2/4 is just above 2.
        return float(other.mean()), other + (other - own) / 4
