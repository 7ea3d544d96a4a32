"""How much the summaries of the response, which stay as in the full fit, raise the elpd.

For a held-out set, put training values in its place wherever a summary reads the response. To
first order the set's score then moves by cov(Δ target, log_lik) + mean(Δ log_lik) over the
posterior. The two terms cancel for mere centring, and leave what the prior leaks.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from heldout.cmdstan.evaluator import Evaluator
from heldout.design.points import Points, Response

MAX_NATS = 1.0
_SETS_TRIED = 24

# The data that change when these rows take the values of those rows.
Substitute = Callable[[np.ndarray, np.ndarray], Mapping[str, Any]]


def with_rows_replaced(
    y: np.ndarray, axis: int, rows: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    source = np.arange(y.shape[axis])
    source[rows] = donors
    return np.take(y, source, axis)


def total_leak(
    evaluator: Evaluator,
    substitute: Substitute,
    response: Response,
    points: Points,
    rows_of: Callable[[int], np.ndarray],
    entries: Sequence[np.ndarray],
    log_lik: np.ndarray,
) -> float:
    """Folds hold out `rows_of` them and score `entries`; `log_lik` is (draws, entries)."""
    name, y = next(iter(response.items()))
    by_row = (
        np.moveaxis(y, points.row_axis[name], 0)
        .reshape(y.shape[points.row_axis[name]], -1)
        .mean(axis=1)
    )
    target = evaluator.target({})
    influence = np.array([log_lik[:, scored].sum(axis=1).var() for scored in entries])
    total = 0.0
    for fold, stands_for in _sample(influence + influence.mean() / 2 + 1e-12):
        rows, scored = rows_of(fold), entries[fold]
        training = np.setdiff1d(np.arange(len(by_row)), rows)
        ranked = training[np.argsort(by_row[training], kind="stable")]
        own = log_lik[:, scored].sum(axis=1)
        # A low and a high stand-in, so that both the mean and the spread are kept on average.
        for offset in (0.16, 0.84):
            donors = ranked[((np.arange(len(rows)) + offset) / len(rows) * len(ranked)).astype(int)]
            changes = substitute(rows, donors)
            shift = evaluator.target(changes) - target
            if not np.isfinite(shift).all() or not shift.any():
                continue
            direct = evaluator.log_lik(scored.tolist(), changes).sum(axis=1) - own
            gain = (np.cov(shift, own + direct / 2)[0, 1] + direct.mean()) * _reach(shift, own)
            # A fold with few training rows has a wider posterior than these draws.
            total -= stands_for * gain * len(by_row) / len(training) / 2
    return float(total)


def _reach(shift: np.ndarray, own: np.ndarray) -> float:
    """How much further than to first order the posterior moves when an outlier is left out."""
    weighted = shift.mean() - np.average(shift, weights=np.exp(own.min() - own))
    return float(np.clip(weighted / (np.cov(shift, own)[0, 1] or np.inf), 1, 2))


def _sample(size: np.ndarray) -> list[tuple[int, float]]:
    """Folds in proportion to their size, each with the number of folds that it stands for."""
    if len(size) <= 2 * _SETS_TRIED:
        return [(fold, 1.0) for fold in range(len(size))]
    order = np.argsort(size, kind="stable")
    share = size[order] / size.sum()
    picks = np.searchsorted(np.cumsum(share), (np.arange(_SETS_TRIED) + 0.5) / _SETS_TRIED)
    chosen, times = np.unique(picks, return_counts=True)
    return [(order[i], n / (_SETS_TRIED * share[i])) for i, n in zip(chosen, times, strict=True)]
