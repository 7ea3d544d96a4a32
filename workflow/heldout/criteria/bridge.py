"""The ratio of two normalising constants from draws of both densities (Meng and Wong 1996)."""

from dataclasses import dataclass

import numpy as np

from heldout.criteria.logspace import weighted_log_mean

MIN_OVERLAP = 0.3  # below it, a posterior in between is cheaper than more draws
MIN_SHARED_DRAWS = 10  # with fewer, a bridge's own error estimate cannot be believed
_BRACKET_MARGIN = 60  # nats beyond every draw, where the logistic is 0 or 1 to double precision
_MAX_STEPS = 200  # bisection alone would end sooner
_TOLERANCE = 1e-4  # nats; a last Newton step squares it
_RUNG_DISTANCE = 1.5  # standard deviations, at which about half of two posteriors' draws overlap
_MAX_RUNGS = 8  # each costs a run, and a later round can add more


@dataclass(frozen=True)
class Bridge:
    log_ratio: float
    # To first order, the estimate's error is the sum of these, each less its expectation.
    influence_with: np.ndarray
    influence_without: np.ndarray
    overlap: float  # 1 if the densities are the same, 0 if their draws never meet
    shared_draws: float  # how many draws could have come from either


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-log_odds, 700)))


def bridge(
    with_term: np.ndarray,
    without: np.ndarray,
    share: float = 1.0,
    weights: tuple[np.ndarray | float, np.ndarray | float] = (1.0, 1.0),
) -> Bridge:
    """log Z₁/Z₀, where q₁ = q₀·exp(x), given x at draws from q₁ and at draws from q₀.

    With no draws from q₁ this is the plain log mean of exp(x). Each draw from q₁ counts as `share`
    of a draw: any share gives a consistent estimate, and 1 the best for this ratio alone. `weights`
    are those of control variates, for each set of draws.

    >>> round(bridge(np.full(5, -2.0), np.full(3, -2.0)).log_ratio, 12)
    -2.0
    """
    if not np.isfinite(without).any():
        return Bridge(-np.inf, np.zeros(len(with_term)), np.zeros(len(without)), 0.0, 0.0)
    if not len(with_term):
        mean, shares = weighted_log_mean(without, weights[1])
        effective = 1 / float(shares @ shares)
        return Bridge(mean, with_term, shares, effective / len(without), effective)
    count = len(with_term)
    odds = np.log(share * count / len(without))
    finite = without[np.isfinite(without)]
    # The root makes the expected number of draws from q₁ equal the true one. Newton's steps are
    # kept inside a bracket, since the function is flat where the draws do not meet.
    low = min(with_term.min(), finite.min()) - _BRACKET_MARGIN
    high = max(with_term.max(), finite.max()) + _BRACKET_MARGIN
    estimate = float(with_term.mean() + finite.mean()) / 2
    for _ in range(_MAX_STEPS):
        strays = _logistic(estimate - odds - with_term), _logistic(without + odds - estimate)
        excess = (weights[1] * strays[1]).sum() - share * (weights[0] * strays[0]).sum()
        slope = share * (strays[0] @ (1 - strays[0])) + strays[1] @ (1 - strays[1])
        if abs(excess) <= _TOLERANCE * slope or high - low < 1e-9:
            break
        low, high = (estimate, high) if excess > 0 else (low, estimate)
        newton = estimate + excess / slope if slope > 1e-300 else np.inf
        estimate = newton if low < newton < high else (low + high) / 2
    scale = 1 / max(slope, 1e-12)
    overlap = slope * (1 / (share * count) + 1 / len(without))
    estimate += np.clip(excess * scale, -_TOLERANCE, _TOLERANCE)
    return Bridge(float(estimate), -share * scale * strays[0], scale * strays[1], overlap, slope)


def log_weights_without(
    x: np.ndarray, log_ratio: float, count_with: int, count_without: int
) -> np.ndarray:
    """Log weights that make the pooled draws of both densities a sample of q₀."""
    if not count_with:
        return np.zeros(len(x))
    return -np.logaddexp(0, x - log_ratio + np.log(count_with / count_without))


def rungs(weights: tuple[float, float], log_liks: tuple[np.ndarray, np.ndarray]) -> list[float]:
    """Weights between two whose posteriors barely overlap, about `_RUNG_DISTANCE` apart."""
    near, far = (values[np.isfinite(values)] for values in log_liks)
    gap = weights[1] - weights[0]
    if len(far) < 2:
        return [weights[0] + gap / 2]
    # The root of the symmetric Kullback-Leibler divergence is the distance in standard deviations.
    distance = np.sqrt(max(gap * (np.median(near) - np.median(far)), 0))
    steps = int(np.clip(np.ceil(distance / _RUNG_DISTANCE), 2, _MAX_RUNGS + 1))
    shares = np.arange(1, steps) / steps
    # Equal distances, if 1 / sd(log_lik) is linear in the weight, as it is for normal models.
    ratio = np.clip((near.std() + 1e-12) / (far.std() + 1e-12), 1e-6, 1e6)
    if abs(ratio - 1) > 1e-3:
        shares = (1 - ratio**shares) / (1 - ratio)
    return [float(f"{weights[0] + gap * share:.8g}") for share in shares]
