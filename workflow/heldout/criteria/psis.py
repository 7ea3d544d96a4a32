"""Pareto smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

Where no Pareto distribution can be fitted the ratios are left as they are, and k is:

- infinite if a ratio is infinite, or there are too few draws to have a tail;
- 0 if the ratios are constant;
- 1 − log ESS / log S if the tail has only a few distinct values. That is 0 for even weights and 1
  when one draw has them all, and it passes the threshold when about ten draws carry the estimate.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heldout.criteria import pareto
from heldout.criteria.blocks import Floats, blocks, pooled, take
from heldout.criteria.diagnostics import ess_mean
from heldout.criteria.importance import FINITE_VARIANCE_K, missed_weight
from heldout.criteria.logspace import logsumexp, relative_exp
from heldout.criteria.lppd import pointwise_lppd
from heldout.criteria.waic import pointwise_p_waic

_MIN_TAIL = 5  # draws; the paper's least for a fit
# A curve through a tail of values repeated more often would bias weights that are already right.
_MAX_REPEATS = 10
# A ratio this far below the largest has no weight, and the quotient of the two would overflow.
_LOWEST_CUTOFF = -690.0


@dataclass(frozen=True)
class Psis:
    """One value per point."""

    elpd: Floats
    pareto_k: Floats
    lppd: Floats
    p_waic: Floats
    missed_weight: Floats  # 0 where the ratios have a finite variance


def k_threshold(n_draws: int) -> float:
    """The Pareto k above which PSIS is unreliable with this many draws.

    >>> k_threshold(100), k_threshold(4000)
    (0.5, 0.7)
    """
    return min(1 - 1 / math.log10(max(n_draws, 10)), 0.7)


def is_high_k(pareto_k: ArrayLike, threshold: float) -> NDArray[np.bool_]:
    """Where PSIS cannot be relied on. A k of NaN vouches for nothing, so it counts as high.

    >>> is_high_k([0.7, 0.71, np.inf, np.nan], 0.7).tolist()
    [False, True, True, True]
    """
    return ~(np.asarray(pareto_k, dtype=np.float64) <= threshold)


def psis_log_weights(
    log_ratios: ArrayLike, r_eff: ArrayLike | None = None
) -> tuple[Floats, Floats]:
    """Smoothed, normalised log weights for (points, chains, draws), and each point's Pareto k.

    `r_eff`, one value or one per point, sets the length of the tail. By default it is the
    relative efficiency of exp(−log_ratios), the likelihood of what is held out.
    """
    ratios = np.asarray(log_ratios)
    weights, k = np.empty(ratios.shape), np.empty(len(ratios))
    for block in blocks(ratios.shape):
        smoothed, k[block] = _smooth(-take(ratios, block), _given(r_eff, len(ratios), block))
        weights[block] = (smoothed - logsumexp(smoothed)[:, None]).reshape(-1, *ratios.shape[1:])
    return weights, k


def pointwise_psis(
    log_lik: ArrayLike, held_out: ArrayLike | None = None, r_eff: ArrayLike | None = None
) -> Psis:
    """PSIS cross-validation, LPPD and p_waic in one pass over (points, chains, draws).

    `held_out` is the summed log-likelihood of all that is held out with each point: by default,
    the point alone.
    """
    scored, removed = np.asarray(log_lik), None if held_out is None else np.asarray(held_out)
    if removed is not None and removed.shape != scored.shape:
        raise ValueError(f"held_out has shape {removed.shape}, and log_lik {scored.shape}")
    elpd, k, lppd, p_waic, missed = np.zeros((5, len(scored)))
    for block in blocks(scored.shape):
        values = take(scored, block)
        lppd[block], p_waic[block] = pointwise_lppd(values), pointwise_p_waic(values)
        smoothed, k[block] = _smooth(
            values if removed is None else take(removed, block), _given(r_eff, len(scored), block)
        )
        total, heavy = logsumexp(smoothed), k[block] > FINITE_VARIANCE_K
        elpd[block] = logsumexp(smoothed + pooled(values)) - total
        weights = np.exp(smoothed[heavy] - total[heavy, None])
        missed[block][heavy] = missed_weight(weights, k[block][heavy])
    return Psis(np.where(p_waic == 0, lppd, elpd), k, lppd, p_waic, missed)


def _given(r_eff: ArrayLike | None, points: int, block: slice) -> Floats | None:
    return None if r_eff is None else np.broadcast_to(np.asarray(r_eff, float), points)[block]


def relative_efficiency(held_out: Floats) -> Floats:
    """r_eff of the likelihood, from its log as (points, chains, draws)."""
    likelihood, _ = relative_exp(pooled(held_out))
    r_eff = ess_mean(likelihood.reshape(held_out.shape)) / likelihood.shape[1]
    return np.where(np.isnan(r_eff), 1.0, r_eff)


def _smooth(held_out: Floats, r_eff: Floats | None) -> tuple[Floats, Floats]:
    """Unnormalised log weights, as (points, all draws), for the ratios exp(−held_out); and k."""
    if r_eff is None:
        r_eff = relative_efficiency(held_out)
    values = pooled(held_out)
    points, size = values.shape
    lowest = values.min(axis=1)
    with np.errstate(all="ignore"):
        log_weights = lowest[:, None] - values
        impossible = lowest == -np.inf
        log_weights[impossible] = np.where(values[impossible] == -np.inf, 0.0, -np.inf)
        # The tail's length is the paper's.
        lengths = np.ceil(np.minimum(size / 5, 3 * np.sqrt(size / r_eff))).astype(np.intp)
        k = _smooth_tails(log_weights, lengths) if size > _MIN_TAIL else np.full(points, np.nan)
        unfitted = np.flatnonzero(np.isnan(k))
        if unfitted.size:
            k[unfitted] = _k_without_fit(log_weights[unfitted], lengths[unfitted])
    k[impossible] = np.inf
    return log_weights, k


def _smooth_tails(log_weights: Floats, lengths: NDArray[np.intp]) -> Floats:
    """Replace each row's tail in place by fitted quantiles. Returns k, or NaN with no fit."""
    points, size = log_weights.shape
    rows = np.arange(points)[:, None]
    width = int(lengths.max()) + 1
    top = np.argpartition(log_weights, size - width, axis=1)[:, size - width :]
    top = top[rows, log_weights[rows, top].argsort(axis=1)]
    tails = log_weights[rows, top]
    cutoff = np.maximum(tails[rows, width - 1 - lengths[:, None]], _LOWEST_CUTOFF)
    above = tails > cutoff
    distinct = (above[:, 1:] & (tails[:, 1:] > tails[:, :-1])).sum(axis=1)
    fitted = distinct >= np.maximum(_MIN_TAIL, above.sum(axis=1) / _MAX_REPEATS)
    k = np.full(points, np.nan)
    if not fitted.any():
        return k
    above &= fitted[:, None]
    sizes = above.sum(axis=1)
    row, column = np.nonzero(above)
    base = cutoff[row, 0]
    sigma = np.full(points, np.nan)
    k[fitted], sigma[fitted] = pareto.fit(np.expm1(tails[above] - base), sizes[fitted])
    p = 1 - (width - column - 0.5) / sizes[row]
    smoothed = np.minimum(base + np.log1p(pareto.quantile(p, k[row], sigma[row])), 0.0)
    log_weights[row, top[above]] = np.where(np.isnan(smoothed), tails[above], smoothed)
    k[fitted & ~np.isfinite(k + sigma)] = np.inf
    return k


def _k_without_fit(log_weights: Floats, lengths: NDArray[np.intp]) -> Floats:
    size = log_weights.shape[1]
    log_ess = 2 * logsumexp(log_weights) - logsumexp(2 * log_weights)
    k = np.where(lengths < _MIN_TAIL, np.inf, np.maximum(1 - log_ess / np.log(size), 0.0))
    k[(log_weights == 0).all(axis=1) & (size > 1)] = 0.0
    k[np.isnan(log_ess)] = np.nan
    return k
