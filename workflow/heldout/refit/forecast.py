"""The CPU time that a model's refits and their refinement will take, from its full fit alone.

The least is for first refits that all suffice, under a metric that suits them far better than the
full fit's did. The most adds the further draws that PSIS's own error calls for, and a few folds
that have to be tuned again. benchmarks/corpus.py measures how often the range holds.
"""

from typing import NamedTuple

import numpy as np

from heldout.config.settings import CrossValidation, Sampler
from heldout.design.schemes import Scheme
from heldout.fit.convergence import MAX_DIVERGENT_SHARE, MIN_ESS
from heldout.fit.estimates import FitEstimates
from heldout.fit.metric import MAX_DENSE
from heldout.refit.allocation import MAX_EXTRA_FULL_VALUES
from heldout.refit.budget import budget_for, units_to_refit
from heldout.refit.dispatch import SECONDS_A_RUN
from heldout.refit.jobs import folds_per_job, iterations_a_fold

_FIXED_SECONDS = 2.0  # to tune, score and report
_SECONDS_A_JOB = 0.02  # of Snakemake's and Python's
_SECONDS_A_VALUE = 1.5e-7  # of the full fit's log_lik, to score it again
_CHECK_ITERATIONS = 2200  # the pilot, the scouts and the cold checks
_FEWEST_STEPS = {True: 4, False: 12}  # an iteration, under the best dense or diagonal metric
_VARIANCE_A_PARAMETER = 4  # of the total from one draw, by p_waic: 2, times an autocorrelation of 2
_ITERATIONS_A_HIGH_K = 1000  # for its ladder and further draws
# For runs that fail, and more where the full fit itself diverges or mixes slowly.
_RETUNED_FITS, _RETUNED_FITS_IF_TROUBLED = 1, 4
_SLACK = 2  # either way, for the speed of a warm-up says only so much of a refit's
_OVERHEAD_SLACK = 3  # further runs have their overhead too


class Forecast(NamedTuple):
    least: float
    most: float


def forecast(
    cv: CrossValidation, sampler: Sampler, scheme: Scheme, estimates: FitEstimates
) -> Forecast:
    folds = len(scheme.first_posteriors(units_to_refit(cv, estimates)))
    fit, a_fit = estimates.summary, sampler.chains * (sampler.iter_warmup + sampler.iter_sampling)
    first = folds * iterations_a_fold(len(scheme.folds)) + _CHECK_ITERATIONS
    p_waic = float(np.nansum(estimates.p_waic))
    budget = budget_for(cv, p_waic, first / a_fit)
    # Points that share a fold are scored by its draws alone, and so need draws of their own.
    draws = _VARIANCE_A_PARAMETER * p_waic / budget.wanted_mcse**2
    draws *= len(scheme.folds) if scheme.interleaved else 1
    more = min(max(draws - fit.draws, 0), MAX_EXTRA_FULL_VALUES / len(scheme.order))
    further = more + _ITERATIONS_A_HIGH_K * int(estimates.high_k.sum())
    troubled = (
        fit.divergences > MAX_DIVERGENT_SHARE * fit.draws or (fit.min_ess_bulk or 0) < MIN_ESS
    )
    retuned = a_fit * (_RETUNED_FITS_IF_TROUBLED if troubled else _RETUNED_FITS)
    iterations = first + min(further, max(budget.fits * a_fit - first, 0)) + retuned
    jobs = folds / folds_per_job(cv.folds_per_job, folds)
    overhead = _FIXED_SECONDS + SECONDS_A_RUN * folds + _SECONDS_A_JOB * jobs
    overhead += _SECONDS_A_VALUE * fit.draws * len(scheme.order)
    speed, may_be_dense = estimates.seconds_per_iteration, estimates.size <= MAX_DENSE
    gain = min(_FEWEST_STEPS[may_be_dense] / estimates.steps, 1)
    return Forecast(
        (overhead + first * speed * gain) / _SLACK,
        _OVERHEAD_SLACK * overhead + _SLACK * iterations * speed,
    )
