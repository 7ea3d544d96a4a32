"""Means, intervals, calibration and errors from predictive replicates."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from heldout.criteria.blocks import Floats, blocks, take
from heldout.criteria.logspace import relative_exp

INTERVAL = (0.05, 0.95)  # the central 90%, whose ends a short refit can still estimate


@dataclass(frozen=True)
class Predictions:
    """One value per point. All are NaN for a point with a NaN replicate or no weight."""

    mean: Floats
    lower: Floats
    upper: Floats
    pit: Floats
    squared_error: Floats  # unbiased, so a single one can be negative
    crps: Floats  # the continuous ranked probability score, as a loss; unbiased too
    tied: Floats  # the probability of exactly the observed value


def summarise(
    replicates: ArrayLike,
    observed: ArrayLike,
    uniform: ArrayLike,
    log_weights: ArrayLike | None = None,
) -> Predictions:
    """Summarise (points, draws) replicates, with unnormalised log weights of the same shape.

    `uniform` holds a number in [0, 1] for each point. It spreads the probability integral
    transform over ties, which makes it uniform for a discrete response too.
    """
    draws = np.asarray(replicates)
    y, u = (np.broadcast_to(np.asarray(v, np.float64), len(draws)) for v in (observed, uniform))
    logs = None if log_weights is None else np.broadcast_to(np.asarray(log_weights), draws.shape)
    columns = np.empty((len(fields(Predictions)), len(draws)))
    for block in blocks(draws.shape):
        values = take(draws, block)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            if logs is None:
                values, weights = np.sort(values, axis=1), np.ones(values.shape)
            else:
                order = values.argsort(axis=1)
                weights = np.take_along_axis(relative_exp(take(logs, block))[0], order, axis=1)
                values = np.take_along_axis(values, order, axis=1)
            weights /= weights.sum(axis=1, keepdims=True)
            columns[:, block] = _summarise_sorted(values, weights, y[block], u[block])
    return Predictions(*columns)


def summarise_binary(log_score: ArrayLike, observed: Floats, uniform: Floats) -> Predictions:
    """As `summarise`, for values of 0 or 1, from the log probability that each was given."""
    given = np.exp(np.minimum(np.asarray(log_score, np.float64), 0))
    one = np.where(observed == 1, given, 1 - given)
    lower, upper = (np.where(np.isnan(one), np.nan, 1 - one < p) for p in INTERVAL)
    pit = observed * (1 - one) + uniform * given
    return Predictions(one, lower, upper, pit, (1 - given) ** 2, (1 - given) ** 2, given)


def means_and_squared_errors(replicates: Floats, observed: Floats) -> Floats:
    """Only these two of `summarise`, for finite replicates of equal weight, which need no sort."""
    columns = np.empty((2, len(replicates)))
    even = np.full((1, replicates.shape[1]), 1 / replicates.shape[1])
    for block in blocks(replicates.shape):
        columns[:, block] = _mean_and_squared_error(take(replicates, block), even, observed[block])
    return columns


def _summarise_sorted(values: Floats, weights: Floats, y: Floats, u: Floats) -> Floats:
    missing = np.isnan(values[:, -1]) | np.isnan(weights).any(axis=1)
    counted = np.where(weights > 0, values, 0.0)
    mean, squared_error = _mean_and_squared_error(counted, weights, y)
    cumulative = weights.cumsum(axis=1)
    rows = np.arange(len(values))
    # The margin keeps rounding in the running sum from moving a quantile by one draw.
    lower, upper = (values[rows, (cumulative >= p - 1e-10).argmax(axis=1)] for p in INTERVAL)
    tied = np.vecdot(weights, values == y[:, None])
    pit = np.vecdot(weights, values < y[:, None]) + u * tied
    pit = np.where(np.isnan(y), np.nan, np.clip(pit, 0, 1))
    crps = _crps(counted - y[:, None], weights, cumulative)
    return np.where(missing, np.nan, [mean, lower, upper, pit, squared_error, crps, tied])


def _crps(errors: Floats, weights: Floats, cumulative: Floats) -> Floats:
    """E|X − y| − E|X − X'| / 2 (Gneiting and Raftery 2007), with no draw paired with itself."""
    half_gap = np.vecdot(weights * errors, 2 * cumulative - weights - 1)
    distinct = 1 - np.vecdot(weights, weights)
    return np.vecdot(weights, np.abs(errors)) - np.where(distinct > 1e-9, half_gap / distinct, 0)


@np.errstate(over="ignore", invalid="ignore")
def _mean_and_squared_error(values: Floats, weights: Floats, y: Floats) -> tuple[Floats, Floats]:
    mean = np.vecdot(weights, values)
    return mean, (y - mean) ** 2 - _variance_of_mean(values - mean[:, None], weights)


def _variance_of_mean(residuals: Floats, weights: Floats) -> Floats:
    """Σ w²(x − mean)², with each term scaled up by what fitting the mean took from it.

    E(xₛ − mean)² = σ²(1 − 2wₛ + Σw²), so even weights give the usual s²/S.
    """
    kept = 1 - 2 * weights + np.vecdot(weights, weights)[:, None]
    return np.vecdot(weights**2 / np.maximum(kept, 1e-14), residuals**2)
