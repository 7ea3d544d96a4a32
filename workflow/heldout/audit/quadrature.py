"""Sum or integrate many densities at once, when one call gives a value of each.

Each density has its own nodes, on a scale t that is linear near the observed value and
logarithmic far from it, so neither location nor scale need be known. Between nodes the log density
is taken as a parabola; the intervals where the two possible parabolas disagree most are halved.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

TOLERANCE = 2e-3
_FIRST_NODES = np.array([-14.0, -11, -8, -6, -4.5, -3.5, -2.5, -1.5, -0.7, 0])
_NODES_A_ROUND = 8
_MAX_NODES = 260
_FLOOR = -700.0
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(4)


@dataclass(frozen=True)
class Axis:
    """Each density's support, and the map between y and t. Arrays are (densities, 1)."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray  # on the unbounded scale
    scale: np.ndarray
    whole_numbers: bool

    @classmethod
    def around(
        cls, y: np.ndarray, low: np.ndarray, high: np.ndarray, whole_numbers: bool
    ) -> "Axis":
        y, low, high = (np.asarray(a, float)[:, None] for a in (y, low, high))
        if whole_numbers:
            return cls(low, high, y, np.ones_like(y), True)
        free = cls(low, high, y, y, False).unbounded(y)
        inside = free[np.isfinite(free)]
        typical, spread = (np.median(inside), np.std(inside)) if len(inside) else (0.0, 1.0)
        scale = np.full_like(y, 0.05 * (spread or abs(typical) or 1.0))
        return cls(low, high, np.where(np.isfinite(free), free, typical), scale, False)

    @property
    def _sides(self) -> tuple[bool, bool]:
        if self.whole_numbers:
            return False, False
        return bool(np.isfinite(self.low).all()), bool(np.isfinite(self.high).all())

    def unbounded(self, y: np.ndarray) -> np.ndarray:
        below, above = self._sides
        if not (below or above):
            return y
        free = np.log(y - self.low) if below else np.zeros_like(y)
        return free - np.log(self.high - y) if above else free

    def t(self, y: np.ndarray) -> np.ndarray:
        return np.arcsinh((self.unbounded(y) - self.centre) / self.scale)

    def y(self, t: np.ndarray) -> np.ndarray:
        u = self.centre + self.scale * np.sinh(t)
        if self.whole_numbers:
            return np.clip(np.round(u), np.maximum(self.low, -1e9), np.minimum(self.high, 1e9))
        below, above = self._sides
        if below and above:
            return self.low + (self.high - self.low) / (1 + np.exp(-np.clip(u, -30, 30)))
        if not (below or above):
            return u
        edge = self.low if below else self.high
        distance = np.maximum(np.exp(np.clip(u if below else -u, -60, 60)), 1e-13 * np.abs(edge))
        return edge + distance if below else edge - distance

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """log dy/dt."""
        below, above = self._sides
        slope = np.log(self.scale * np.cosh(self.t(y)))
        slope = (
            slope + (np.log(y - self.low) if below else 0) + (np.log(self.high - y) if above else 0)
        )
        return slope - (np.log(self.high - self.low) if below and above else 0)


@dataclass(frozen=True)
class Integral:
    mass: np.ndarray
    error: np.ndarray
    nodes: np.ndarray  # (densities, nodes), rising
    log_density: np.ndarray  # NaN where it could not be had
    below: np.ndarray  # the mass up to each node


def integrate(
    log_density: Callable[[np.ndarray], np.ndarray], axis: Axis, extra: np.ndarray | float = 0.0
) -> Integral:
    """Stop once each mass, with its `extra`, is known to be one or known not to be."""
    with np.errstate(all="ignore"):
        new = axis.y(np.concatenate([_FIRST_NODES, -_FIRST_NODES[-2::-1]])[None])
        nodes = values = np.empty((len(new), 0))
        while True:
            distinct, back = np.unique(new, axis=1, return_inverse=True)
            found = np.column_stack([log_density(column) for column in distinct.T])[:, back.ravel()]
            nodes, values = np.hstack([nodes, new]), np.hstack([values, found])
            order = np.argsort(nodes, axis=1)
            nodes, values = (np.take_along_axis(a, order, 1) for a in (nodes, values))
            pieces, errors = _pieces(axis, nodes, values)
            mass, error = pieces.sum(axis=1), errors.sum(axis=1)
            off = np.abs(mass + extra - 1)
            right = (off < TOLERANCE) & (error < 10 * TOLERANCE)
            # On coarse nodes the error can be understated several times over.
            far_off = (off > TOLERANCE + 12 * error) | (pieces.max(axis=1) > 1e3)
            wrong = far_off & (nodes.shape[1] > 50)
            if (right | wrong).all() or nodes.shape[1] >= _MAX_NODES:
                error = np.where(wrong, 0, error)
                return Integral(mass + extra, error, nodes, values, np.cumsum(pieces, axis=1))
            worst = np.argsort(-errors[:, 1:], axis=1)[:, :_NODES_A_ROUND]
            left, right_end = (np.take_along_axis(nodes, worst + side, 1) for side in (0, 1))
            new = axis.y((axis.t(left) + axis.t(right_end)) / 2)
            if axis.whole_numbers:
                new = np.minimum(np.maximum(new, left + 1), np.maximum(right_end - 1, left))


def _pieces(axis: Axis, nodes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mass from each node's predecessor up to the node, and its likely error."""
    values = np.clip(np.nan_to_num(values, nan=_FLOOR), _FLOOR, 50)
    t, g = axis.t(nodes), values + axis.log_slope(nodes)
    width = np.diff(t)
    slope = np.diff(g) / width
    curvature = np.nan_to_num(np.diff(slope) / (t[:, 2:] - t[:, :-2]), posinf=0, neginf=0)
    pad = 0.5 * axis.whole_numbers  # the nodes themselves are added exactly
    start, stop = axis.t(nodes[:, :-1] + pad), axis.t(nodes[:, 1:] - pad)
    length = np.maximum(stop - start, 0)
    ceiling = np.maximum(g[:, :-1], g[:, 1:]) + 5

    def area(bend: np.ndarray | float) -> np.ndarray:
        total = np.zeros_like(length)
        for point, weight in zip(_POINTS, _WEIGHTS, strict=True):
            x = start + length * (point + 1) / 2 - t[:, :-1]
            total += (
                weight
                / 2
                * np.exp(np.minimum(g[:, :-1] + slope * x + bend * x * (x - width), ceiling))
            )
        return np.where(length > 0, total * length, 0)

    left = np.hstack([curvature[:, :1], curvature])
    right = np.hstack([curvature, curvature[:, -1:]])
    gentler = np.where(np.abs(left) < np.abs(right), left, right)
    between = area(np.where(left * right > 0, 2 * left * right / (left + right), gentler))
    errors = (
        np.abs(area(left) - area(right)) / 2
        + 0.05 * np.abs(between - area(0.0))
        + 1e-4 * between * width
    )
    first = np.zeros((len(nodes), 1))
    pieces = np.hstack([first, between])
    if axis.whole_numbers:
        pieces += np.exp(values) * np.hstack([first + 1, np.diff(nodes) > 0])
    return pieces, np.hstack([first, errors])
