"""How far a full fit that has not converged may be run on."""

import math

from heldout.config.request import ModelRequest
from heldout.config.settings import Sampler

GROWTH = 4  # of the chains' length in one extension
_LENGTHS = (GROWTH, GROWTH**2)  # a fit that needs more needs another parameterisation
_SHARE_OF_BUDGET = 0.5  # of what the full fit leaves; the refits need the rest


def longest_length(request: ModelRequest) -> int:
    """In multiples of the asked length. A fit that the user supplied is taken as it is."""
    budget = request.cv.budget
    if request.fit_files or not request.cv.refits:
        return 1
    room = math.inf if isinstance(budget, str) else _SHARE_OF_BUDGET * (budget - 1)
    return max(
        n for n in (1, *_LENGTHS) if n == 1 or further_fits(request.model.sampler, n) <= room
    )


def further_fits(sampler: Sampler, length: int) -> float:
    """What running a fit on to this length costs. Each extension has a warm-up of its own."""
    warmups = sum(stage <= length for stage in _LENGTHS)
    iterations = warmups * sampler.iter_warmup + (length - 1) * sampler.iter_sampling
    return iterations / (sampler.iter_warmup + sampler.iter_sampling)
