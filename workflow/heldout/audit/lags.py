"""Find a predictor that is the response, moved down or up the table."""

from collections.abc import Mapping

import numpy as np

_MAX_LAG = 400
_MAX_RESCALED_LAG = 13

Lag = tuple[str, np.ndarray, np.ndarray]


def find_lag(y: np.ndarray, predictors: Mapping[str, np.ndarray]) -> Lag | None:
    """A predictor, the rows whose response it repeats, and the rows at which it repeats them."""
    count = len(y)
    values, frequency = np.unique(y, return_counts=True)
    # Only rows where the response changes are evidence: sorted columns match at any lag.
    fresh = np.flatnonzero(np.diff(y)) + 1
    for name, x in predictors.items():
        if np.isin(x, values).mean() < 0.6 or len(fresh) < 8:
            continue
        chance = float(np.sum((frequency / count) ** 2))
        for lag in (side * k for k in range(1, min(_MAX_LAG, count // 2)) for side in (1, -1)):
            source = fresh[(fresh + lag >= 0) & (fresh + lag < count)]
            same = x[source + lag] == y[source]
            if len(source) < 8 or (rate := same.mean()) < 0.7 + 0.3 * chance - 0.05:
                continue
            # The Chernoff bound on so many matches by chance.
            miss = max(1 - rate, 1e-9)
            surprise = len(source) * (
                rate * np.log(rate / chance) + miss * np.log(miss / (1 - chance))
            )
            if surprise > 18 and miss < 0.5 * np.mean(x[source] != y[source]):
                return name, source[same], source[same] + lag
    return _find_rescaled_lag(y, predictors)


def _find_rescaled_lag(y: np.ndarray, predictors: Mapping[str, np.ndarray]) -> Lag | None:
    """A lag that was centred or scaled before it was saved still has the response's steps."""
    steps, count = np.diff(y), len(y)
    if len(np.unique(np.round(steps / (np.ptp(y) or 1), 6))) < 12:
        return None
    for lag in (side * k for k in range(1, min(_MAX_RESCALED_LAG, count // 4)) for side in (1, -1)):
        source = np.arange(max(0, -lag), min(count, count - lag))
        own = _unit(steps[source[:-1]])
        for name, x in predictors.items():
            if abs(own @ _unit(np.diff(x[source + lag]))) > 0.9999:
                unlagged = abs(_unit(steps) @ _unit(np.diff(x)))
                # Smooth curves match at every lag, and so at none.
                if unlagged < 0.99:
                    return name, source, source + lag
    return None


def _unit(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / (np.linalg.norm(centred) or 1.0)
