"""How small a Monte Carlo error is wanted, and how much may be spent on it.

Work is counted in full fits, from numbers of operations and never from a clock, so that a run does
the same on any machine.
"""

import math
from dataclasses import dataclass

import numpy as np

from heldout.config.settings import Refitting
from heldout.criteria.importance import tolerable_bias
from heldout.fit.estimates import FitEstimates
from heldout.fit.fitted import FittedModel
from heldout.refit.runs import OWN_METRIC, Refitter, Request

# Both are far below the difference of 4 that counts as small; `unreliable` is chosen for speed.
_MIN_WANTED_MCSE = {"all": 0.1, "unreliable": 0.25}
_MCSE_PER_ROOT_P_WAIC = 0.01  # a larger error is hard to avoid where p_waic is in the hundreds
# Refinement may cost the greater of these, so that few folds are refined as well as many.
_TIMES_FIRST_REFITS = 3
_FITS = {"all": 100, "unreliable": 20}
_TIMES_IF_ASKED = 10  # a user who names an error wants it more than speed
# In operations, of which a gradient takes one for each entry of log_lik and each parameter.
_A_VALUE = 15  # that is printed and read again
_A_START = 400_000  # of CmdStan
_WARMUP_STEPS = 1.5  # times those after it, for Stan starts with a blank metric


@dataclass(frozen=True)
class Prices:
    """In full fits."""

    gradient: float
    value: float
    start: float
    steps_of_fit: float  # leapfrog steps an iteration, under a metric that Stan has adapted

    def of_run(self, refitter: Refitter, request: Request) -> float:
        size, parameters = refitter.size(request), len(refitter.warm.inverse_metric)
        adapts = request.effort in OWN_METRIC
        steps = _WARMUP_STEPS * self.steps_of_fit if adapts else refitter.warm.steps
        values = refitter.outputs(request) + parameters * (4 if refitter.gradients(request) else 1)
        printing = size.chains * size.draws * values * self.value
        return self.start + size.iterations * steps * self.gradient + printing


def prices_for(model: FittedModel) -> Prices:
    sampler, draws = model.plan.request.model.sampler, model.draws
    steps = float(draws["n_leapfrog__"].mean())
    gradient = len(model.scheme.order) + len(model.parameter_columns)
    iterations = sampler.chains * (_WARMUP_STEPS * sampler.iter_warmup + sampler.iter_sampling)
    fit = iterations * steps * gradient + draws.values.size * _A_VALUE + sampler.chains * _A_START
    return Prices(gradient / fit, _A_VALUE / fit, _A_START / fit, steps)


@dataclass(frozen=True)
class Budget:
    wanted_mcse: float
    fits: float  # for all refits and their checks


def wanted_mcse(cv: Refitting, p_waic: float) -> float:
    if isinstance(cv.mcse, str):
        return max(_MIN_WANTED_MCSE[cv.refit], _MCSE_PER_ROOT_P_WAIC * math.sqrt(p_waic))
    return cv.mcse


def units_to_refit(cv: Refitting, estimates: FitEstimates) -> list[int]:
    """At first. Under `unreliable`, a tail can pass the test of k by chance, and still mislead."""
    if cv.refit != "unreliable":
        return list(range(len(estimates.lppd))) if cv.refit == "all" else []
    limit = tolerable_bias(wanted_mcse(cv, float(estimates.p_waic.sum())))
    return np.flatnonzero(estimates.high_k | ~(estimates.missed_weight <= limit)).tolist()


def budget_for(cv: Refitting, p_waic: float, first_refits: float) -> Budget:
    """`first_refits` is their cost in fits. The full fit itself takes one of `cv.budget`."""
    if isinstance(cv.budget, str):
        further = max(_TIMES_FIRST_REFITS * first_refits, _FITS[cv.refit])
        fits = first_refits + further * (1 if isinstance(cv.mcse, str) else _TIMES_IF_ASKED)
    else:
        fits = cv.budget - 1
    return Budget(wanted_mcse(cv, p_waic), fits)
