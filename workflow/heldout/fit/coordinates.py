"""Which unconstrained coordinate stands for which parameter, learnt from a few draws of both.

CmdStan takes and prints parameters on their own scale, and gradients on the unconstrained one. It
offers no map between the two. Most of the map works element by element, and can be read off.
"""

from dataclasses import dataclass

import numpy as np

_TOLERANCE = 1e-7  # of a parameter's range, within which a form must give its draws
_MIN_DISTINCT = 8  # draws; fewer could be in the same order, and on a curve, by chance
_UNBOUNDED, _ONE_BOUND, _TWO_BOUNDS = range(3)


def _form(kind: np.ndarray | int, u: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        bounded = np.where(kind == _ONE_BOUND, np.exp(u), 1 / (1 + np.exp(-u)))
    return np.where(kind == _UNBOUNDED, u, bounded)


@dataclass(frozen=True)
class Coordinates:
    """For each coordinate u, parameter = shift + scale · form(u)."""

    column: np.ndarray  # among the parameters; -1 if there is no such map, as in a simplex
    kind: np.ndarray
    shift: np.ndarray
    scale: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.column >= 0)

    def positions(self, parameters: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The chosen coordinates, at (draws, parameters)."""
        kind = self.kind[chosen]
        form = (parameters[:, self.column[chosen]] - self.shift[chosen]) / self.scale[chosen]
        # Printing may have rounded a draw onto its bound.
        inside = np.clip(form, 1e-300, np.where(kind == _TWO_BOUNDS, 1 - 1e-16, np.inf))
        logit = np.log(inside) - np.log1p(-np.where(kind == _TWO_BOUNDS, inside, 0))
        return np.where(kind == _UNBOUNDED, form, logit)

    def moved(self, parameters: np.ndarray, chosen: np.ndarray, to: np.ndarray) -> np.ndarray:
        """The parameters, with the chosen coordinates at other positions."""
        moved, form = parameters.copy(), _form(self.kind[chosen], to)
        moved[:, self.column[chosen]] = self.shift[chosen] + self.scale[chosen] * form
        return moved


def learn_coordinates(parameters: np.ndarray, positions: np.ndarray) -> Coordinates:
    """From the same draws on both scales, each as (draws, columns)."""
    size = positions.shape[1]
    column, kind, shift, scale = np.full(size, -1), np.zeros(size, int), *np.zeros((2, size))
    if len(np.unique(positions, axis=0)) < _MIN_DISTINCT:
        return Coordinates(column, kind, shift, scale)
    # A monotone map keeps the draws' order, or reverses it.
    by_order: dict[bytes, list[int]] = {}
    for place, values in enumerate(parameters.T):
        for sign in (1, -1):
            by_order.setdefault(np.argsort(sign * values, kind="stable").tobytes(), []).append(
                place
            )
    for k, u in enumerate(positions.T):
        best = _TOLERANCE
        for place in by_order.get(np.argsort(u, kind="stable").tobytes(), []):
            for tried in (_UNBOUNDED, _ONE_BOUND, _TWO_BOUNDS):
                intercept, slope, error = _line(_form(tried, u), parameters[:, place])
                if error < best:
                    best, column[k], kind[k], shift[k], scale[k] = (
                        error,
                        place,
                        tried,
                        intercept,
                        slope,
                    )
    return Coordinates(column, kind, shift, scale)


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """Least squares, and its largest error as a share of y's range; NaN if either is constant."""
    with np.errstate(all="ignore"):
        centred = x - x.mean()
        slope = centred @ (y - y.mean()) / (centred @ centred)
        intercept = y.mean() - slope * x.mean()
        return intercept, slope, np.abs(intercept + slope * x - y).max() / np.ptp(y)
