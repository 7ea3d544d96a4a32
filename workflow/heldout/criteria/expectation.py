"""E_p[f(log p, log q)], by a sum or by adaptive quadrature that checks its own result.

General quadrature misses a narrow peak far from zero, and returns a number for an integral that
diverges. Here the panels start at the distributions' own centres and double in width, the mass
that is found must be one, and the terms must die away towards both ends.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import Legendre

from heldout.core.errors import HeldoutError
from heldout.criteria.blocks import Floats
from heldout.criteria.distributions import Distribution

ScoringRule = Callable[[Floats, Floats], Floats]
# From x to three rows: p; p × score; and p where q's density is 0, which the others leave out.
Integrand = Callable[[Floats], Floats]

_TOLERANCE = 1e-6  # the six digits that the docs promise
_PANEL_TOLERANCE = 1e-12  # so that the errors of all panels together stay within that
_MAX_PANELS = 50_000  # bounds the work on an integrand that never settles
_MAX_LOST_MASS = 1e-9  # where q underflows; times a score of about 700, still within tolerance
_LOWEST_LOG_DENSITY = -690.0  # just above where exp underflows
_NOISY_LOG_DENSITY = -40  # below it, some of SciPy's formulas cancel to noise, seen as a rise
_FARTHEST = 1e150  # its square is still a double

# Lobatto's rule includes the ends of a panel, so no jump can hide beside one.
_LEGENDRE = Legendre.basis(8)
_NODES = np.concatenate([[-1.0], _LEGENDRE.deriv().roots().real, [1.0]])
_WEIGHTS = 2 / (9 * 8 * _LEGENDRE(_NODES) ** 2)


class _Unsupported(Exception):
    """q rules out something that p allows."""


def expectation(p: Distribution, q: Distribution, score: ScoringRule) -> float:
    """The mean under p of a score that is +inf where q rules out what p allows."""
    if (p.low == -math.inf < q.low) or (q.high < math.inf == p.high):
        return math.inf
    integrand = _integrand(p, q, score)
    try:
        if p.atoms is None:
            (mass, total, lost), remainder = _integrate(p, q, integrand)
        else:
            (mass, total, lost), remainder = integrand(p.atoms).sum(axis=1), 0.0
    except _Unsupported:
        return math.inf
    if (q.gaps and lost > _MAX_LOST_MASS) or total > 1e200:
        return math.inf
    if abs(mass - 1) <= _TOLERANCE and lost <= _MAX_LOST_MASS:
        if math.isinf(remainder):
            return remainder
        if abs(remainder) <= _TOLERANCE * max(1, abs(total)):
            return float(total / mass)
    raise HeldoutError(
        "This expectation cannot be computed to six digits: the distributions are too extreme for "
        "SciPy's log densities in double precision. Rescale them, or use a closed form."
    )


def _integrand(p: Distribution, q: Distribution, score: ScoringRule) -> Integrand:
    def terms(x: Floats) -> Floats:
        log_p = p.log_density(x)
        possible = np.isfinite(log_p)
        log_p, at = log_p[possible], x[possible]
        log_q = log_p if q is p else q.log_density(at)
        known = np.isfinite(log_q)
        ruled_out = (at < q.low) | (at > q.high)
        if q.discrete:
            ruled_out |= ~known & (q.gaps | ((at - q.landmarks[0][0]) % 1 != 0))
        if ruled_out.any():
            raise _Unsupported
        density = np.exp(log_p)
        result = np.zeros((3, *x.shape))
        result[:2, possible] = np.where(known, [density, density * score(log_p, log_q)], 0.0)
        result[2, possible] = np.where(known, 0.0, density)
        return result

    return terms


def _interpolated(terms: Integrand, origin: float) -> Integrand:
    """Join the terms of a sum by straight lines: the area under them is the sum."""

    def line(x: Floats) -> Floats:
        left = origin + np.floor(x - origin)
        return terms(left) * (1 - (x - left)) + terms(left + 1) * (x - left)

    return line


def _integrate(p: Distribution, q: Distribution, terms: Integrand) -> tuple[Floats, float]:
    """The three integrals, and an estimate of what the second one misses."""
    centre = p.landmarks[0][0]
    left, right = _shells(p, -1), _shells(p, 1)
    shells = np.concatenate([left[::-1], [centre], right])
    steps = np.concatenate([[0.0], 2.0 ** np.arange(60), -(2.0 ** np.arange(60))])
    marks = [*p.landmarks, *q.landmarks, (q.low, 1), (q.high, 1)]
    cuts = np.concatenate([middle + width * steps for middle, width in marks])
    edges = np.union1d(shells, cuts[(cuts > shells[0]) & (cuts < shells[-1])])
    if p.discrete:
        terms = _interpolated(terms, centre)
    panels, error = _refine(terms, edges, p.discrete)
    sums = np.add.reduceat(panels, np.searchsorted(edges, shells[:-1]), axis=1)
    remainder = error
    for end, outwards in (p.low, sums[:, : left.size][:, ::-1]), (p.high, sums[:, left.size :]):
        if not (p.discrete and math.isfinite(end)):
            beyond = _beyond(outwards)
            remainder += beyond if math.isinf(beyond) else abs(beyond)
    return sums.sum(axis=1), remainder


def _shells(p: Distribution, side: int) -> Floats:
    """Edges from the centre outwards: doubling towards infinity, or halving the gap to an end."""
    centre, width = p.landmarks[0]
    end = p.high if side > 0 else p.low
    if math.isfinite(end):
        if p.discrete:
            return np.array([end + side])
        gaps = (end - centre) * 0.5 ** np.arange(1, 1000)
        return end - gaps[np.abs(gaps) > max(4 * np.spacing(abs(end)), 1e-300)]
    last_mass = max(side * (middle - centre) + 4 * spread for middle, spread in p.landmarks)
    edges, previous = [], math.inf
    while width < _FARTHEST:
        edges.append(centre + side * width)
        if width > last_mass:
            log_density = float(p.log_density(np.array(edges[-1:]))[0])
            if previous < _NOISY_LOG_DENSITY and log_density >= previous:
                return np.array(edges[:-1])
            if not log_density > _LOWEST_LOG_DENSITY:
                break
            previous = log_density
        width *= 2
    return np.array(edges)


def _beyond(shells: Floats) -> float:
    """What lies past the last shell, if the terms go on shrinking at the same rate."""
    mass, terms, lost = shells
    # The outermost shell with any mass may be cut short by underflow.
    whole = np.flatnonzero((mass > 0) & (lost == 0))[:-1]
    if whole.size < 2:
        return 0.0
    before, last = terms[whole[-2:]]
    # A tail so light that it ends within one shell leaves nothing beyond.
    if abs(last) < _PANEL_TOLERANCE or mass[whole[-1]] > _TOLERANCE:
        return 0.0
    ratio = abs(last / before)
    if ratio > 1 - _TOLERANCE:
        return math.copysign(math.inf, last)
    return float(last * ratio**2 / (1 - ratio))


def _refine(terms: Integrand, edges: Floats, discrete: bool) -> tuple[Floats, float]:
    """Each panel's integrals, halving it until the halves agree with the whole; and the error."""

    def rule(low: Floats, high: Floats) -> Floats:
        half = (high - low) / 2
        return terms((low + half)[:, None] + half[:, None] * _NODES) @ _WEIGHTS * half

    low, high, owner = edges[:-1], edges[1:], np.arange(edges.size - 1)
    whole = rule(low, high)
    totals, squared_error = np.zeros(whole.shape), 0.0
    while owner.size:
        middle = low + (np.floor((high - low) / 2) if discrete else (high - low) / 2)
        first, second = rule(low, middle), rule(middle, high)
        both = first + second
        change = np.abs(both - whole)
        unsettled = (change > _PANEL_TOLERANCE * np.maximum(1, 100 * np.abs(both))).any(axis=0)
        split = unsettled & (high - low > 16 * np.spacing(np.abs(middle)))
        split &= owner.size < _MAX_PANELS
        squared_error += float((change[1, unsettled & ~split] ** 2).sum())
        np.add.at(totals.T, owner[~split], both[:, ~split].T)
        low, high = np.append(low[split], middle[split]), np.append(middle[split], high[split])
        whole = np.hstack([first[:, split], second[:, split]])
        owner = np.tile(owner[split], 2)
    return totals, min(math.sqrt(squared_error), 1e300)
