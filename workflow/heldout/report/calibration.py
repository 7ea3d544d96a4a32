"""Whether held-out predictions are as uncertain as they should be."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from heldout.report.view import RunView

_MAX_BINS = 40  # as fine as the figure can show
_SIMULATIONS = 4000  # sets the band's coverage to about 0.3 percentage points
_MAX_RELIABILITY_BINS, _MIN_IN_BIN = 10, 10  # with fewer values, a share says nothing
_Z_95 = 1.96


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


def censored(predictions: pd.DataFrame) -> pd.Series:
    """A censored value has a prediction, but no PIT."""
    return predictions["mean_cv"].notna() & predictions["pit"].isna()


def model_curve(predictions: pd.DataFrame) -> PitCurve | None:
    """The values that escape censoring are not a fair sample, so their PIT is not uniform."""
    return None if censored(predictions).any() else pit_curve(predictions["pit"])


def miscalibrated(results: RunView) -> list[str]:
    """The models whose curve leaves its band. For the rows of groups the band is too narrow."""
    if results.scheme.whole_groups:
        return []
    curves = {name: model_curve(table) for name, table in results.predictions.items()}
    return [name for name, curve in curves.items() if curve and not curve.inside]


def reliability_bins(predictions: pd.DataFrame) -> pd.DataFrame:
    """For bins of like held-out probability: its mean, and the share of ones with 95% limits."""
    rows = predictions.dropna(subset=["observed", "mean_cv"]).sort_values("mean_cv", kind="stable")
    count = int(np.clip(len(rows) // _MIN_IN_BIN, 1, _MAX_RELIABILITY_BINS))
    edges = np.quantile(rows["mean_cv"], np.arange(1, count) / count)
    bins = rows.groupby(np.searchsorted(edges, rows["mean_cv"]))
    share, n, z = bins["observed"].mean(), bins.size(), _Z_95
    # Wilson's interval, which stays within 0 and 1 and has a width even there.
    middle = (share + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    limits = {"lower": (middle - half).clip(0, share), "upper": (middle + half).clip(share, 1)}
    return pd.DataFrame({"predicted": bins["mean_cv"].mean(), "share": share, **limits})


def coverage(predictions: pd.DataFrame, suffix: str) -> float:
    """The share of observed values inside their interval; `suffix` is "" or "_cv"."""
    if censored(predictions).any():
        return np.nan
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
