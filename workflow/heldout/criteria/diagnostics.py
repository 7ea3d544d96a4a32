"""R-hat and effective sample size (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021).

Each function takes (..., chains, draws) and returns one value per series. A constant series has
R-hat 1 and an effective size equal to its size. A series that holds NaN, or has fewer than four
draws a chain, gives NaN. Infinite values have ranks, so only `split_rhat` and `ess_mean` give NaN
for them.
"""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heldout.criteria.blocks import Floats, per_series, pooled

MIN_DRAWS = 4  # each half of a chain needs two for a variance
# Well-mixed chains need only the first few lags, which cost less than a Fourier transform.
_DIRECT_LAGS = 12


def rhat(x: ArrayLike) -> Floats:
    """The larger of the rank-normalised split R-hat and its folded form."""
    return _diagnose(_rank_rhat, x, relative_to_size=False)


def split_rhat(x: ArrayLike) -> Floats:
    """The split R-hat of the values themselves."""
    return _diagnose(lambda block: _rhat(_split(block)), x, relative_to_size=False)


def ess_mean(x: ArrayLike) -> Floats:
    """The effective sample size of the mean."""
    return _diagnose(lambda block: _ess(_split(block)), x, relative_to_size=True)


def ess_bulk(x: ArrayLike) -> Floats:
    """The effective sample size of the rank-normalised values."""
    return _diagnose(lambda block: _ess(_normal_scores(_split(block))), x, relative_to_size=True)


def ess_tail(x: ArrayLike) -> Floats:
    """The smaller of the effective sample sizes of the 5% and 95% quantiles."""
    return _diagnose(_tail_ess, x, relative_to_size=True)


def autocovariance(centred: Floats) -> Floats:
    """Autocovariances at every lag along the last axis, each divided by the length."""
    n = centred.shape[-1]
    padded = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, padded)[..., :n] / n


def _diagnose(
    statistic: Callable[[Floats], Floats], x: ArrayLike, *, relative_to_size: bool
) -> Floats:
    def guarded(block: Floats) -> Floats:
        _, chains, draws = block.shape
        if draws < MIN_DRAWS:
            return np.full(len(block), np.nan)
        low, high = pooled(block).min(axis=1), pooled(block).max(axis=1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            result = statistic(block)
        result[low == high] = chains * draws if relative_to_size else 1
        result[np.isnan(low)] = np.nan
        return result

    return per_series(guarded, x)


def _split(block: Floats) -> Floats:
    points, chains, draws = block.shape
    half = draws // 2
    if draws % 2:
        block = np.delete(block, half, axis=2)
    return block.reshape(points, 2 * chains, half)


def _centre(block: Floats) -> tuple[Floats, Floats]:
    """Deviations from each chain's mean, exactly zero for a constant chain, and the means."""
    centred = block - block[..., :1]
    offset = centred.mean(axis=2, keepdims=True)
    centred -= offset
    return centred, (block[..., :1] - block[:, :1, :1] + offset)[..., 0]


def _rhat(block: Floats) -> Floats:
    n = block.shape[2]
    centred, means = _centre(block)
    within = np.vecdot(centred, centred).mean(axis=1) / (n - 1)
    between = means.var(axis=1, ddof=1)
    return np.where((within == 0) & (between == 0), 1.0, np.sqrt(between / within + (n - 1) / n))


def _rank_rhat(block: Floats) -> Floats:
    halves = _split(block)
    ordered = np.sort(pooled(halves), axis=1)
    middle = ordered.shape[1] // 2
    median = ordered[:, middle - 1 : middle + 1].mean(axis=1)[:, None, None]
    folded = np.where(halves == median, 0.0, np.abs(halves - median))
    return np.maximum(_rhat(_normal_scores(halves)), _rhat(_normal_scores(folded)))


@lru_cache(maxsize=16)
def _blom_scores(size: int) -> Floats:
    """Normal scores (Blom 1958) of the ranks 1, 1.5, 2, ..., size: ties share their mean rank."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((k / 2 + 0.625) / (size + 0.25)) for k in range(2 * size - 1)])


def _normal_scores(block: Floats) -> Floats:
    values = pooled(block)
    points, size = values.shape
    order = (values.argsort(axis=1) + size * np.arange(points)[:, None]).ravel()
    ordered = values.ravel()[order]
    begins = np.ones(ordered.size, dtype=bool)
    begins[1:] = ordered[1:] != ordered[:-1]
    begins[::size] = True
    scores = np.empty(ordered.size)
    table = _blom_scores(size)
    if begins.all():
        scores[order.reshape(points, size)] = table[::2]
    else:
        first = np.flatnonzero(begins)
        ties = np.diff(first, append=ordered.size)
        scores[order] = np.repeat(table[2 * (first % size) + ties - 1], ties)
    return scores.reshape(block.shape)


def _tail_ess(block: Floats) -> Floats:
    ordered = np.sort(pooled(block), axis=1)
    # No draw lies between an interpolated quantile and the draw below it.
    quantiles = (ordered[:, int(p * (ordered.shape[1] - 1)), None, None] for p in (0.05, 0.95))
    low, high = (_ess((_split(block) <= q).astype(np.float64)) for q in quantiles)
    return np.minimum(low, high)


def _ess(block: Floats) -> Floats:
    _, chains, n = block.shape
    centred, means = _centre(block)
    between = means.var(axis=1, ddof=1)
    lags = range(min(_DIRECT_LAGS, n))
    products = [np.vecdot(centred[..., t:], centred[..., : n - t]) for t in lags]
    covariance = np.stack(products, axis=-1).mean(axis=1) / n
    time, ended = _autocorrelation_time(covariance, between, n)
    if not ended.all():
        slow = ~ended
        every_lag = autocovariance(centred[slow]).mean(axis=1)
        time[slow], _ = _autocorrelation_time(every_lag, between[slow], n)
    size = chains * n
    # Antithetic chains can give a time near zero, so it is bounded as in Stan.
    effective = size / np.maximum(time, 1 / np.log10(size))
    return np.where(covariance[:, 0] + between == 0, size, effective)


def _autocorrelation_time(
    covariance: Floats, between: Floats, n: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Geyer's (1992) initial monotone sequence, and whether it ended within the lags given."""
    variance = covariance[:, :1]
    rho = 1 - (variance * n / (n - 1) - covariance) / (variance + between[:, None])
    rho[:, 0] = 1
    pair_limit = max(1, (n - 1) // 2)
    count = min(pair_limit, rho.shape[1] // 2)
    even = rho[:, 0 : 2 * count : 2]
    pairs = even + rho[:, 1 : 2 * count : 2]
    stops = ~(pairs > 0)
    stops[:, -1] |= count == pair_limit
    last = stops.argmax(axis=1)
    rows = np.arange(len(rho))
    monotone = np.minimum.accumulate(pairs, axis=1)
    total = np.where(np.arange(count) < last[:, None], monotone, 0).sum(axis=1)
    final = even[rows, last]
    final = np.where(pairs[rows, last] >= 0, final, np.maximum(final, 0))
    time = np.where(np.isnan(pairs[:, 0]), np.nan, 2 * total - 1 + final)
    return time, stops[rows, last]
