"""A held-out score by importance sampling from the full posterior, with its Monte Carlo error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heldout.criteria.controls import Controls
from heldout.criteria.logspace import weighted_log_mean

# Where the tail's term gains less, the posterior is too far from normal for it to be trusted.
_MIN_GAIN = 4
_UNSEEN_DRAWS = 8  # as wild as the worst one seen, for which an unsmoothed error allows


class Score(NamedTuple):
    elpd: float
    influence: np.ndarray  # each draw's, centred
    unsmoothed: bool = False

    @property
    def squares(self) -> float:
        return float(self.influence @ self.influence)


def importance_score(
    scored: np.ndarray, raw: np.ndarray, smoothed: np.ndarray, controls: Controls | None
) -> Score:
    """From the log-likelihood to score, and the log ratios before and after Pareto smoothing."""
    plain = _ratio(lambda x: weighted_log_mean(x, 1.0), scored, smoothed)
    if controls is None:
        return plain
    if controls.follow_tails:  # smoothing as well would only add its bias
        followed = _ratio(controls.log_mean_exp, scored, raw)
        if _MIN_GAIN * followed.squares < plain.squares:
            return Score(followed.elpd, _with_unseen_tail(followed), unsmoothed=True)
    elpd = _ratio(lambda x: weighted_log_mean(x, controls.weights), scored, smoothed).elpd
    left = controls.unexplained(plain.influence)
    return min(plain, Score(elpd, left - left.mean()), key=lambda score: score.squares)


def _with_unseen_tail(score: Score) -> np.ndarray:
    """An error that rests on a few draws is larger than they show: allow for more like them."""
    worst = np.abs(score.influence).max() ** 2
    return score.influence * np.sqrt(1 + _UNSEEN_DRAWS * worst / max(score.squares, 1e-300))


def _ratio(
    log_mean: Callable[[np.ndarray], tuple[float, np.ndarray]],
    scored: np.ndarray,
    log_ratios: np.ndarray,
) -> Score:
    (above, on_above), (below, on_below) = log_mean(log_ratios + scored), log_mean(log_ratios)
    influence = on_above - on_below
    return Score(above - below, influence - influence.mean())
