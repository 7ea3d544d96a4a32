"""Reasons not to trust one model's score, the same in the API and in the workflow."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from heldout.criteria.psis import is_high_k

# Above this for any point, WAIC is unreliable (Vehtari, Gelman and Gabry 2017).
P_WAIC_THRESHOLD = 0.4


def fit_doubts(problems: Sequence[str]) -> list[str]:
    return [f"its full fit has not converged ({problems[0]})"] if problems else []


def psis_doubts(pareto_k: ArrayLike, threshold: float) -> list[str]:
    count = is_high_k(pareto_k, threshold).sum()
    return [f"Pareto k is too high for {count} of its points"] if count else []


def waic_doubts(p_waic: ArrayLike) -> list[str]:
    count = np.greater(p_waic, P_WAIC_THRESHOLD).sum()
    return [f"p_waic is above {P_WAIC_THRESHOLD} for {count} of its points"] if count else []
