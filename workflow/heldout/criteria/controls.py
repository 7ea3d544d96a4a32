"""Control variates from the gradient of the log density (Mira, Solgi and Imparato 2013).

The part of an estimate's error that terms of mean zero explain is known, and can be taken away.
Each half of the draws is corrected with what was fitted to the other, so that this adds no bias.
"""

from collections.abc import Iterator

import numpy as np

from heldout.criteria import stein

MAX_QUADRATIC_PARAMETERS = 12  # beyond them, the terms for all pairs would be too many
# With fewer draws, the noise of the fitted slopes would outweigh what they explain.
_MIN_DRAWS_A_GRADIENT = 10
_MIN_DRAWS_A_TERM = 15
_MAX_SPREAD = 4  # about 1 is expected; far more means a few wild draws, which would add error


class _Fit:
    """Least squares on one half of the draws."""

    def __init__(self, half: np.ndarray, terms: np.ndarray) -> None:
        self.half, self.terms = half, terms / np.maximum(terms[half].std(axis=0), 1e-150)
        centred = self.terms[half] - self.terms[half].mean(axis=0)
        inverse = np.linalg.pinv(centred.T @ centred, rtol=1e-12, hermitian=True)
        self.solver = inverse @ centred.T
        # How much more the terms vary in the other half.
        other = self.terms[~half]
        self.spread = np.vdot(inverse, other.T @ other) * len(centred) / other.size

    def residual(self, values: np.ndarray) -> np.ndarray:
        return values - values[..., self.half] @ self.solver.T @ self.terms.T


class Controls:
    def __init__(
        self,
        gradients: np.ndarray,
        first_half: np.ndarray,
        positions: np.ndarray,
        known: np.ndarray,
        variable: np.ndarray,
        skipped: int = 0,
    ) -> None:
        """`gradients` are (draws, coordinates); `first_half` marks the draws of some whole chains.

        `positions` are those of the `known` coordinates, and `variable` numbers their variables.
        So many `skipped` draws come before all these, and stay as they are.
        """
        halves = first_half, ~first_half
        draws, size = min(map(np.sum, halves)), gradients.shape[1]

        def choices() -> Iterator[list[np.ndarray]]:
            """Each half's terms, the richest first."""
            own, few = gradients[:, known], size <= MAX_QUADRATIC_PARAMETERS
            if len(known) and not few and draws >= _MIN_DRAWS_A_TERM:
                terms = [stein.grouped_terms(positions, own, half, variable) for half in halves]
                yield from [terms] * bool(draws >= _MIN_DRAWS_A_TERM * terms[0].shape[1])
            if len(known) and few and draws >= _MIN_DRAWS_A_TERM * size * (size + 3) / 2:
                yield [np.c_[gradients, stein.quadratic_terms(positions, own, h)] for h in halves]
            if few and draws >= _MIN_DRAWS_A_GRADIENT * size:
                yield [gradients, gradients]

        tried = (list(map(_Fit, halves, terms)) for terms in choices())
        self._fits = next((fits for fits in tried if all(f.spread < _MAX_SPREAD for f in fits)), [])
        # A mean under these weights is the controlled mean, whatever is averaged.
        self.weights = np.ones(len(gradients))
        for fit in self._fits:
            self.weights[fit.half] -= fit.terms[~fit.half].sum(axis=0) @ fit.solver
        self.weights, self._skipped = np.append(np.ones(skipped), self.weights), skipped

    def unexplained(self, influence: np.ndarray) -> np.ndarray:
        """Each draw's influence on the controlled estimate, given that on the plain one."""
        if not self._fits:
            return influence
        before, influence = np.split(influence, [self._skipped], axis=-1)
        first, residuals = self._fits[0].half, [fit.residual(influence) for fit in self._fits]
        own, other = np.where(first, *residuals), np.where(~first, *residuals)
        # The noise of the two fits meets twice, once in each half, and so counts double. A quarter
        # of their difference adds that variance: (5/4)² + (1/4)² + 2/4 is just above 2.
        return np.concatenate([before, other + (other - own) / 4], axis=-1)
