"""How small a Monte Carlo error is wanted, and how much sampling refinement may spend on it."""

import math
from dataclasses import dataclass

from heldout.config.settings import Sampler

_MIN_WANTED_MCSE = 0.1  # far below the difference of 4 that counts as small
_MCSE_PER_ROOT_P_WAIC = 0.01  # a larger error is hard to avoid where p_waic is in the hundreds
# Refinement may cost the greater of these multiples, so that few folds are refined as well as many.
_TIMES_FIRST_REFITS = 3
_TIMES_FULL_FIT = 100
_TIMES_IF_ASKED = 10  # a user who names an error wants it more than speed


@dataclass(frozen=True)
class Budget:
    wanted_mcse: float
    iterations: float  # of the sampler, beyond the first runs and their checks


def budget_for(
    asked: float | str, p_waic: float, first_iterations: int, sampler: Sampler
) -> Budget:
    """`asked` is `cv.mcse`, and `first_iterations` the cost of the first refits."""
    full_fit = sampler.chains * (sampler.iter_warmup + sampler.iter_sampling)
    iterations = max(_TIMES_FIRST_REFITS * first_iterations, _TIMES_FULL_FIT * full_fit)
    if isinstance(asked, str):
        return Budget(max(_MIN_WANTED_MCSE, _MCSE_PER_ROOT_P_WAIC * math.sqrt(p_waic)), iterations)
    return Budget(asked, _TIMES_IF_ASKED * iterations)
