"""An axis: its range, scale and ticks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from heldout.report.text import significant

_MAX_TICKS = 6
_MARGIN = 0.05  # of the range, so that no dot sits on the edge
# If four fifths of the values lie in less than this share of the range, they cannot be told apart.
_CROWDED_SHARE = 0.2
_MIN_FOR_SKEW = 20  # fewer dots can be told apart on any scale


@dataclass(frozen=True)
class Scale:
    """`asinh` is linear within `width` of zero and logarithmic beyond, so it can show zeros."""

    kind: Literal["linear", "sqrt", "asinh"] = "linear"
    width: float = 1

    def forward(self, values: ArrayLike) -> np.ndarray:
        x = np.asarray(values, float)
        if self.kind == "sqrt":
            return np.sign(x) * np.sqrt(np.abs(x))
        return np.arcsinh(x / self.width) if self.kind == "asinh" else x

    def inverse(self, values: ArrayLike) -> np.ndarray:
        x = np.asarray(values, float)
        if self.kind == "sqrt":
            return np.sign(x) * x**2
        return self.width * np.sinh(x) if self.kind == "asinh" else x


LINEAR, SQUARE_ROOT = Scale(), Scale("sqrt")


@dataclass(frozen=True)
class Axis:
    """`low` is at the left or the bottom. An axis without ticks is not drawn."""

    label: str
    low: float
    high: float
    ticks: Mapping[float, str]
    scale: Scale = LINEAR

    def share(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis the values are, from 0 to 1."""
        low, high = self.scale.forward([self.low, self.high])
        return (self.scale.forward(values) - low) / (high - low)


def axis_for(label: str, *values: ArrayLike, scale: Scale = LINEAR, whole: bool = False) -> Axis:
    """An axis that holds all the finite values. If `whole`, so are its ticks."""
    joined = np.concatenate([np.ravel(part) for part in values]).astype(float)
    placed = scale.forward(joined[np.isfinite(joined)])
    first, last = (placed.min(), placed.max()) if placed.size else (0.0, 1.0)
    # Values that differ only by rounding are one value.
    apart = last - first > 1e-12 * abs(last)
    margin = _MARGIN * (last - first) if apart else max(_MARGIN * abs(last), 0.5)
    low, high = scale.inverse([first - margin, last + margin]).tolist()
    ticks = _even_ticks(low, high, whole) if scale == LINEAR else _spread_ticks(low, high, scale)
    return Axis(label, low, high, _labelled(ticks), scale)


def fitting_scale(values: ArrayLike) -> Scale:
    """Linear, unless a few large values would press all the others against zero."""
    sizes = np.abs(np.asarray(values, float))
    sizes = sizes[np.isfinite(sizes)]
    if sizes.size < _MIN_FOR_SKEW or np.quantile(sizes, 0.8) >= _CROWDED_SHARE * sizes.max():
        return LINEAR
    return Scale("asinh", 10.0 ** math.floor(math.log10(np.median(sizes[sizes > 0]))))


def _even_ticks(low: float, high: float, whole: bool) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / _MAX_TICKS))
    step = next(m * power for m in (1, 2, 5, 10, 20) if (high - low) / (m * power) < _MAX_TICKS)
    step = max(step, 1) if whole else step
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _spread_ticks(low: float, high: float, scale: Scale) -> list[float]:
    """Zero, then round numbers, the roundest first, wherever there is room for them."""
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    powers = range(top, math.floor(math.log10(scale.width)) - 1, -1)
    rounds = [sign * m * 10.0**p for m in (1, 5, 2) for p in powers for sign in (1, -1)]
    room = float(np.ptp(scale.forward([low, high]))) / (_MAX_TICKS + 1)
    ticks: list[float] = []
    for tick in (0.0, *rounds):
        if low <= tick <= high and (abs(scale.forward(ticks) - scale.forward(tick)) > room).all():
            ticks.append(tick)
    return sorted(ticks)


def _labelled(ticks: list[float]) -> dict[float, str]:
    """With enough digits to tell them apart."""
    for digits in (6, 9, 15):
        labels = {tick: significant(tick, digits) for tick in ticks}
        if len(set(labels.values())) == len(ticks):
            return labels
    return {tick: f"{tick:.15g}".replace("-", "−") for tick in ticks}
