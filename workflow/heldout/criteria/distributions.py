"""One face for probability vectors and for SciPy's old and new distributions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.criteria.blocks import Floats

_MAX_ATOMS = 1_000_000  # a longer sum costs more than the quadrature
_SUM_TOLERANCE = 1e-6  # lets in probabilities that were rounded or held in single precision


@dataclass(frozen=True)
class Distribution:
    discrete: bool
    low: float
    high: float
    log_density: Callable[[Floats], Floats]
    landmarks: list[tuple[float, float]]  # a centre and a width for each place that holds mass
    atoms: Floats | None = None  # every possible value, where they are few enough to list
    gaps: bool = False  # whether a density of 0 between low and high is real, not an underflow
    vector: bool = False


def as_distribution(value: Any, name: str) -> Distribution:
    """`name` is the argument's name, for messages. A vector is a distribution on 0, 1, 2, ..."""
    if hasattr(value, "logpdf") or hasattr(value, "logpmf"):
        return _from_scipy(value, name)
    probabilities = as_probabilities(value, name)
    total = probabilities.sum()
    if abs(total - 1) > _SUM_TOLERANCE:
        raise HeldoutError(f"{name} sums to {total:.8g}, not 1. Divide it by its sum.")
    with np.errstate(divide="ignore"):
        logs = np.append(np.log(probabilities / total), -np.inf)
    size = probabilities.size

    def log_mass(x: Floats) -> Floats:
        return logs[np.where((x >= 0) & (x < size) & (x == np.floor(x)), x, size).astype(np.intp)]

    atoms = np.arange(float(size))
    return Distribution(True, 0, size - 1, log_mass, [(0, 1)], atoms, gaps=True, vector=True)


def as_probabilities(value: Any, name: str) -> Floats:
    """A vector of numbers from 0 to 1."""
    try:
        values = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not values.size:
        raise HeldoutError(f"{name} must be a vector of probabilities, such as [0.2, 0.8].")
    wrong = np.flatnonzero(~((values >= 0) & (values <= 1 + 1e-12)))
    if wrong.size:
        raise HeldoutError(
            f"{name}[{wrong[0]}] is {values[wrong[0]]:g}. A probability lies from 0 to 1."
        )
    return values


def moved_to_zero(p: Any, q: Any) -> tuple[Any, Any]:
    """Two valid continuous distributions, moved by the location of p if both are frozen.

    That changes no expectation here, and doubles are too coarse for a narrow peak far from zero.
    """
    if not (hasattr(p, "dist") and hasattr(q, "dist")):
        return p, q

    def arguments(frozen: Any) -> dict[str, Any]:
        shapes = (frozen.dist.shapes or "").replace(",", " ").split()
        given = zip([*shapes, "loc", "scale"], frozen.args, strict=False)
        return {"loc": 0.0, **dict(given), **frozen.kwds}

    def moved(frozen: Any) -> Any:
        given = arguments(frozen)
        return frozen.dist(**{**given, "loc": given["loc"] - arguments(p)["loc"]})

    return moved(p), moved(q)


def _from_scipy(value: Any, name: str) -> Distribution:
    from scipy import stats

    try:
        low, high = (float(np.asarray(end).reshape(())) for end in value.support())
    except (AttributeError, TypeError, ValueError):
        raise HeldoutError(
            f"{name} must be one univariate distribution with its parameters given, such as "
            "scipy.stats.binom(10, 0.5)."
        ) from None
    if not low <= high:
        raise HeldoutError(f"{name} has parameters that SciPy rejects, such as a negative scale.")
    family = getattr(value, "dist", value)
    # SciPy does not export the base class of its new discrete distributions.
    bases = {base.__name__ for base in type(family).__mro__}
    if bases & {"rv_discrete", "DiscreteDistribution"}:
        return _discrete(value, family, low, high)
    landmarks = [_median_and_width(part) for part in getattr(value, "components", [value])]
    log_density = value.logpdf
    if isinstance(family, type(stats.laplace)):
        log_density = _laplace(landmarks[0][0], 0.5 / float(value.pdf(landmarks[0][0])))
    gaps = bool(bases & {"rv_histogram", "Mixture"})
    return Distribution(False, low, high, log_density, landmarks, gaps=gaps)


def _discrete(value: Any, family: Any, low: float, high: float) -> Distribution:
    if hasattr(family, "xk"):
        atoms = family.xk + (low - family.xk[0])
        return Distribution(True, low, high, value.logpmf, [(low, 1)], atoms, gaps=True)
    # SciPy finds a discrete median by summing terms, which a heavy tail makes endless.
    mean = float(value.mean())
    start = next((end for end in (low, high) if math.isfinite(end)), None)
    if start is None:
        start = float(value.median())
    centre = start + round(mean - start) if math.isfinite(mean) else start
    if value.logpmf(centre) == 0 and value.logpmf([centre - 1, centre + 1]).max() == -np.inf:
        low = high = centre
    atoms = np.arange(low, high + 0.5, dtype=np.float64) if high - low < _MAX_ATOMS else None
    return Distribution(True, low, high, value.logpmf, [(centre, 1), (start, 1)], atoms)


def _median_and_width(value: Any) -> tuple[float, float]:
    quantile = value.icdf if hasattr(value, "icdf") else value.ppf
    lower, median, upper = map(float, quantile(np.array([0.25, 0.5, 0.75])))
    return median, max(min(median - lower, upper - median), float(np.spacing(abs(median))))


def _laplace(centre: float, scale: float) -> Callable[[Floats], Floats]:
    """SciPy takes the log of this density after it has underflowed."""
    return lambda x: -np.abs(x - centre) / scale - math.log(2 * scale)
