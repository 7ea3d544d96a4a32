"""Held-out scores that are means over the response's values, with their standard errors."""

from dataclasses import dataclass

import numpy as np

from heldout.criteria.blocks import Floats
from heldout.criteria.totals import standard_error


@dataclass(frozen=True)
class MeanScore:
    value: float
    parts: Floats  # what each unit adds to its error; values of one unit are not independent

    def error(self, lags: int | None) -> float:
        return standard_error(self.parts, lags)

    def minus(self, other: "MeanScore") -> "MeanScore":
        """The paired difference."""
        return MeanScore(self.value - other.value, self.parts - other.parts)


def mean_score(values: Floats, unit: np.ndarray) -> MeanScore:
    """`unit` numbers each value's unit from 0."""
    mean = float(values.mean())
    with np.errstate(invalid="ignore"):
        return MeanScore(mean, np.bincount(unit, values - mean) / len(values))


def r_squared(squared_errors: Floats, observed: Floats, unit: np.ndarray) -> MeanScore:
    """1 − MSE / the mean squared deviation of the response, with an error by the delta method."""
    error = mean_score(squared_errors, unit)
    spread = mean_score((observed - observed.mean()) ** 2, unit)
    if np.ptp(observed) == 0:
        return MeanScore(np.nan, error.parts * np.nan)
    ratio = max(error.value, 0) / spread.value
    return MeanScore(1 - ratio, (ratio * spread.parts - error.parts) / spread.value)


def hits(probability: Floats, observed: Floats) -> Floats:
    """Whether the likelier outcome came. A tie is half a hit."""
    return (1 + np.sign(probability - 0.5) * (2 * observed - 1)) / 2
