"""Arithmetic on dual numbers, so that one evaluation gives both a value and its derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Map = Callable[..., Any]


@dataclass(frozen=True)
class Value:
    """One number or text, one per row, or (from `dummies`) several per row.

    `slope` is the derivative in the column under study: None where the value does not depend on
    it, and NaN after a step that has none. `levels` are what the codes 1..J stand for, and
    `ordered` says that the user listed them. `column` is the header behind text or codes.
    """

    data: np.ndarray
    slope: Any = None
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    column: str = ""
    headings: tuple[str, ...] = ()  # what each of several columns stands for

    @property
    def is_text(self) -> bool:
        return self.data.dtype == object


def apply(function: Map, partials: tuple[Map, ...], *arguments: Value) -> Value:
    """The chain rule. With no `partials`, the function counts as not differentiable."""
    data = [argument.data for argument in arguments]
    terms = [
        partials[i](*data) * argument.slope if partials else np.nan
        for i, argument in enumerate(arguments)
        if argument.slope is not None
    ]
    return Value(np.asarray(function(*data), dtype=float), sum(terms) if terms else None)


def _logical(test: Map) -> Map:
    """A test that gives 1 or 0, but passes NaN on, so that `log(-1) > 0` is not just false."""
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


def _inv_logit(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def _abs_slope(x: np.ndarray) -> float:
    return 1.0 if np.all(x >= 0) else -1.0 if np.all(x <= 0) else np.nan


def _round(x: np.ndarray, digits: Any = 0.0) -> np.ndarray:
    return np.round(x * 10.0**digits) / 10.0**digits


OPERATORS: dict[str, tuple[Map, tuple[Map, ...]]] = {
    "+": (np.add, (lambda a, b: 1.0, lambda a, b: 1.0)),
    "-": (np.subtract, (lambda a, b: 1.0, lambda a, b: -1.0)),
    "*": (np.multiply, (lambda a, b: b, lambda a, b: a)),
    "/": (np.divide, (lambda a, b: 1 / b, lambda a, b: -a / b / b)),
    "^": (np.power, (lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a))),
    **dict.fromkeys(("%%", "%"), (np.mod, ())),
    **dict.fromkeys(("%/%", "//"), (np.floor_divide, ())),
    "&": (_logical(np.logical_and), ()),
    "|": (_logical(np.logical_or), ()),
    "==": (_logical(np.equal), ()),
    "!=": (_logical(np.not_equal), ()),
    "<": (_logical(np.less), ()),
    "<=": (_logical(np.less_equal), ()),
    ">": (_logical(np.greater), ()),
    ">=": (_logical(np.greater_equal), ()),
}

# Each function of one argument, with its derivative.
SMOOTH: dict[str, tuple[Map, Map]] = {
    "log": (np.log, lambda x: 1 / x),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "log2": (np.log2, lambda x: 1 / (x * np.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, _abs_slope),
    "logit": (lambda x: np.log(x) - np.log1p(-x), lambda x: 1 / (x * (1 - x))),
    "inv_logit": (_inv_logit, lambda x: _inv_logit(x) * _inv_logit(-x)),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: np.cos(x) ** -2),
    "asin": (np.arcsin, lambda x: ((1 - x) * (1 + x)) ** -0.5),
    "acos": (np.arccos, lambda x: -(((1 - x) * (1 + x)) ** -0.5)),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "sinh": (np.sinh, np.cosh),
    "cosh": (np.cosh, np.sinh),
    "tanh": (np.tanh, lambda x: np.cosh(x) ** -2),
    "asinh": (np.arcsinh, lambda x: 1 / np.hypot(1, x)),
    "atanh": (np.arctanh, lambda x: 1 / ((1 - x) * (1 + x))),
}

# Functions with a jump or a kink, and how many arguments each takes.
STEPPED: dict[str, tuple[Map, tuple[int, ...]]] = {
    "floor": (np.floor, (1,)),
    "ceil": (np.ceil, (1,)),
    "ceiling": (np.ceil, (1,)),
    "round": (_round, (1, 2)),
    "pmin": (np.minimum, (2,)),
    "pmax": (np.maximum, (2,)),
    "ifelse": (lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test, a, b)), (3,)),
}

SUMMARIES: dict[str, Map] = {
    "mean": np.mean,
    "sd": lambda x: np.std(x, ddof=1) if x.size > 1 else np.nan,
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "median": np.median,
}
