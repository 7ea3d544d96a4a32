"""Whether held-out predictions are as uncertain as they should be."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

_MAX_BINS = 40  # as fine as the figure can show
_SIMULATIONS = 4000  # sets the band's coverage to about 0.3 percentage points


@dataclass(frozen=True)
class PitCurve:
    """The ECDF of PIT values minus the uniform's, and a 95% band for the whole curve."""

    grid: np.ndarray
    excess: np.ndarray
    band: np.ndarray

    @property
    def inside(self) -> bool:
        # The statistic is discrete, so a curve can lie on the band but for rounding.
        return bool(np.all(np.abs(self.excess) <= self.band + 1e-12))


def pit_curve(pit: pd.Series) -> PitCurve | None:
    values = np.sort(pit.dropna().to_numpy())
    n = len(values)
    if n < 2:
        return None
    grid = np.linspace(0, 1, min(n, _MAX_BINS) + 1)
    excess = np.searchsorted(values, grid, side="right") / n - grid
    # A PIT of 0 means only that no replicate fell below the value.
    excess[[0, -1]] = 0
    return PitCurve(grid, excess, _critical_value(n, len(grid) - 1) * _spread(grid, n))


def coverage(predictions: pd.DataFrame, suffix: str) -> float:
    """The share of observed values inside their interval; `suffix` is "" or "_cv"."""
    lower, upper = f"lower{suffix}", f"upper{suffix}"
    rows = predictions.dropna(subset=["observed", lower, upper])
    return rows["observed"].between(rows[lower], rows[upper]).mean()


def _spread(grid: np.ndarray, n: int) -> np.ndarray:
    return np.sqrt(grid * (1 - grid) / n)


@cache
def _critical_value(n: int, bins: int) -> float:
    """How many standard deviations 95% of uniform samples stay within, all along the grid."""
    inner = np.linspace(0, 1, bins + 1)[1:-1]
    counts = np.random.default_rng(0).multinomial(n, np.full(bins, 1 / bins), _SIMULATIONS)
    excess = counts.cumsum(axis=1)[:, :-1] / n - inner
    return float(np.quantile(np.abs(excess / _spread(inner, n)).max(axis=1), 0.95, method="higher"))
