"""The distribution of units' own effects given all other parameters, with and without the units.

The effects of different units are independent given the rest. So one evaluation of the fold
program moves those of every unit at once, and its gradient tells of each apart. Effects are on the
unconstrained scale, as arrays of (draws, units, effects).
"""

from dataclasses import dataclass

import numpy as np

from heldout.cmdstan.evaluator import Evaluator
from heldout.fit.coordinates import Coordinates

_STEP = 1e-3  # of an effect's posterior sd, for the curvature by differences
_POSTERIOR_STEPS, _PRIOR_STEPS = 4, 8  # of Newton's method; a rough mode only adds noise
_MAX_MOVE = 3  # posterior sds, in one step towards the posterior's mode
_MIN_POSTERIOR_PRECISION = 0.1  # given the rest, an effect is seldom wider than over all draws
_MIN_PRIOR_PRECISION = 1e-10  # a flatter prior is taken for improper
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class NotIntegrable(Exception):
    """Stan rejects some values of the effects, or its target is not the smooth one assumed."""


@dataclass(frozen=True)
class Layout:
    """Arrays are (units, effects). A unit with fewer effects than the most is padded with -1."""

    coordinate: np.ndarray
    centre: np.ndarray  # the full posterior's mean
    spread: np.ndarray  # and sd

    @property
    def used(self) -> np.ndarray:
        return self.coordinate >= 0

    def of(self, units: np.ndarray) -> "Layout":
        return Layout(self.coordinate[units], self.centre[units], self.spread[units])


@dataclass(frozen=True)
class Normal:
    """Of each unit's effects at each draw, in posterior sds from the full posterior's mean."""

    mean: np.ndarray
    precisions: np.ndarray  # along the axes
    axes: np.ndarray  # (draws, units, effects, axes)

    def standardised(self, effects: np.ndarray) -> np.ndarray:
        along = np.einsum("...ea,...e->...a", self.axes, effects - self.mean)
        return along * np.sqrt(self.precisions)

    def effects(self, standardised: np.ndarray) -> np.ndarray:
        along = standardised / np.sqrt(self.precisions)
        return self.mean + np.einsum("...ea,...a->...e", self.axes, along)

    @property
    def log_scale(self) -> np.ndarray:
        return -np.log(self.precisions).sum(axis=-1) / 2

    @property
    def covariance(self) -> np.ndarray:
        return (self.axes / self.precisions[..., None, :]) @ np.swapaxes(self.axes, -1, -2)


class Conditionals:
    def __init__(
        self,
        evaluator: Evaluator,
        coordinates: Coordinates,
        layout: Layout,
        entries: list[np.ndarray],
        names: list[str],
        draws: np.ndarray,
    ) -> None:
        """`entries` are each unit's, and `draws` the parameters as (draws, names)."""
        self.evaluator, self.coordinates, self.layout = evaluator, coordinates, layout
        self.names, self.draws = names, draws
        self.entries = np.concatenate(entries).tolist()
        self.starts = np.cumsum([0, *map(len, entries)])[:-1]
        self.used, self.chosen = layout.used, layout.coordinate[layout.used]
        self.drawn = np.zeros((len(draws), *self.used.shape))
        positions = coordinates.positions(draws, self.chosen)
        self.drawn[:, self.used] = (positions - layout.centre[self.used]) / layout.spread[self.used]

    def _move(self, effects: np.ndarray) -> None:
        """`effects` may hold several sets, along a first axis."""
        positions = (self.layout.centre + self.layout.spread * effects)[..., self.used]
        positions = positions.reshape(-1, len(self.chosen))
        draws = np.tile(self.draws, (len(positions) // len(self.draws), 1))
        moved = self.coordinates.moved(draws, self.chosen, positions)
        if not np.isfinite(moved).all():
            raise NotIntegrable
        self.evaluator.at(self.names, moved)

    def target(self, effects: np.ndarray, held_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """The log density of each draw, and its gradient in the effects."""
        self._move(effects)
        values = self.evaluator.log_prob(self.evaluator.holding(self.entries * held_out), True)
        if values is None or not np.isfinite(values).all():
            raise NotIntegrable
        values, gradient = values.reshape(*effects.shape[:-2], -1), np.zeros(effects.shape)
        gradient[..., self.used] = values[..., 1 + self.chosen] * self.layout.spread[self.used]
        return values[..., 0], gradient

    def log_lik(self, effects: np.ndarray) -> np.ndarray:
        """(..., draws, units)."""
        self._move(effects)
        values = self.evaluator.log_lik(self.entries, {})
        if np.isnan(values).any():
            raise NotIntegrable
        return np.add.reduceat(values, self.starts, axis=1).reshape(effects.shape[:-1])

    def _curvature(self, at: np.ndarray, held_out: bool, least: float) -> tuple[Normal, np.ndarray]:
        """The normal of this curvature, centred here, and the gradient."""
        size = at.shape[-1]
        steps = np.vstack([np.zeros(size), _STEP * np.eye(size)])[:, None, None]
        gradient, *nearby = self.target(at + steps, held_out)[1]
        hessian = np.stack([gradient - other for other in nearby], axis=-1) / _STEP
        hessian = (hessian + np.swapaxes(hessian, -1, -2)) / 2
        precisions, axes = np.linalg.eigh(hessian + np.eye(size) * ~self.used[..., None])
        return Normal(at, np.maximum(np.abs(precisions), least), axes), gradient

    def posterior(self) -> Normal:
        """Laplace's approximation. It reads nothing of the effects that were drawn."""
        mode = np.zeros(self.drawn.shape)
        for _ in range(_POSTERIOR_STEPS):
            near, gradient = self._curvature(mode, False, _MIN_POSTERIOR_PRECISION)
            mode = mode + np.clip(_newton(near, gradient), -_MAX_MOVE, _MAX_MOVE)
        return Normal(mode, near.precisions, near.axes)

    def normal_prior(self, start: np.ndarray) -> Normal:
        """The effects' prior, if that is normal."""
        near, gradient = self._curvature(start, True, _MIN_PRIOR_PRECISION)
        if (near.precisions <= _MIN_PRIOR_PRECISION).any():
            raise NotIntegrable
        return Normal(start + _newton(near, gradient), near.precisions, near.axes)

    def approximate_prior(self, mode: np.ndarray) -> Normal:
        for _ in range(_PRIOR_STEPS):
            near, gradient = self._curvature(mode, True, _MIN_PRIOR_PRECISION)
            step = _newton(near, gradient)
            # Where the curvature nearly vanishes, a step may promise no more than one nat.
            mode = mode + step / (1 + (step * gradient).sum(axis=-1, keepdims=True))
        return Normal(mode, near.precisions, near.axes)

    def log_prior(self, start: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Each unit's, less that at `start`: its gradient, integrated along the line between."""
        line = effects - start
        slopes = (self.target(start + (node + 1) / 2 * line, True)[1] for node in _NODES)
        return np.tensordot(_WEIGHTS / 2, [(slope * line).sum(axis=-1) for slope in slopes], 1)


def _newton(near: Normal, gradient: np.ndarray) -> np.ndarray:
    return np.einsum("...ef,...f->...e", near.covariance, gradient)
