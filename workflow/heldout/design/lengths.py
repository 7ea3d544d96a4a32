"""How far a full fit that has not converged may be run on."""

from heldout.config.request import ModelRequest

GROWTH = 4  # of the chains' length in one extension
_LENGTHS = (GROWTH, GROWTH**2)  # a fit that needs more needs another parameterisation
_SHARE_OF_BUDGET = 0.5  # of what the full fit leaves; the refits need the rest


def longest_length(request: ModelRequest) -> int:
    """In multiples of the asked length. A fit that the user supplied is taken as it is."""
    sampler, budget = request.model.sampler, request.cv.budget
    if request.fit_files or not request.cv.refits:
        return 1
    a_fit = sampler.iter_warmup + sampler.iter_sampling
    longest = 1
    for warmups, length in enumerate(_LENGTHS, 1):
        fits = (warmups * sampler.iter_warmup + (length - 1) * sampler.iter_sampling) / a_fit
        if isinstance(budget, str) or fits <= _SHARE_OF_BUDGET * (budget - 1):
            longest = length
    return longest
