"""Evaluate the simple Stan expressions that sizes and bounds are made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from heldout.language import syntax


def stan_value(node: syntax.Node, values: Mapping[str, Any]) -> Any | None:
    """The value as a Python number or nested list, or None if it is beyond this evaluator.

    >>> stan_value(syntax.Binary(syntax.Name("N"), "/", syntax.Literal("2")), {"N": 7})
    3
    """
    try:
        with np.errstate(all="raise"):
            return _value(node, values).tolist()
    except (LookupError, ArithmeticError, TypeError, ValueError):
        return None


def declared_size(declared: syntax.Declare, values: Mapping[str, Any]) -> int | None:
    """How many elements a variable has, or None if that is beyond this evaluator."""
    sizes = [stan_value(size, values) for size in declared.type.shape]
    return None if None in sizes else int(math.prod(sizes))  # type: ignore[arg-type]


def _whole(*arrays: np.ndarray) -> bool:
    return all(array.dtype.kind in "ib" for array in arrays)


def _divide(a: np.ndarray, b: np.ndarray) -> Any:
    """Stan divides integers as C does, rounding towards zero."""
    return (a - np.fmod(a, b)) // b if _whole(a, b) else a / b


def _by_scalar(operation: Callable[..., Any]) -> Callable[..., Any]:
    def applied(a: np.ndarray, b: np.ndarray) -> Any:
        if a.ndim and b.ndim:
            raise ValueError("matrix algebra")
        return operation(a, b)

    return applied


_BINARY: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": _by_scalar(np.multiply),
    "/": _by_scalar(_divide),
    "%/%": _divide,
    "%": np.fmod,
    "^": _by_scalar(np.float_power),
    ".*": np.multiply,
    "./": np.divide,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&&": np.logical_and,
    "||": np.logical_or,
}
_PREFIX: dict[str, Callable[..., Any]] = {"-": np.negative, "+": np.positive, "!": np.logical_not}
# By name and number of arguments. A plain list does not say whether it is a vector, a row vector
# or a matrix, on which rows(), cols() and size() depend, so they take only the clear cases.
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("pi", 0): lambda: math.pi,
    ("e", 0): lambda: math.e,
    ("positive_infinity", 0): lambda: math.inf,
    ("negative_infinity", 0): lambda: -math.inf,
    ("min", 1): np.min,
    ("max", 1): np.max,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("fmin", 2): np.fmin,
    ("fmax", 2): np.fmax,
    ("sum", 1): np.sum,
    ("mean", 1): lambda x: np.sum(x) / x.size,
    ("abs", 1): np.abs,
    ("sqrt", 1): np.sqrt,
    ("log", 1): np.log,
    ("exp", 1): np.exp,
    ("log1p", 1): np.log1p,
    ("log10", 1): np.log10,
    ("square", 1): lambda x: np.square(x, dtype=float),
    ("logit", 1): lambda x: np.log(x / (1 - x)),
    ("pow", 2): np.float_power,
    ("log2", 1): np.log2,
    ("log1m", 1): lambda x: np.log1p(-x),
    ("expm1", 1): np.expm1,
    ("cbrt", 1): np.cbrt,
    ("inv", 1): lambda x: 1 / x,
    ("inv_logit", 1): lambda x: 1 / (1 + np.exp(-x)),
    ("asin", 1): np.arcsin,
    ("asinh", 1): np.arcsinh,
    ("atanh", 1): np.arctanh,
    ("floor", 1): lambda x: np.floor(x.astype(float)),
    ("ceil", 1): lambda x: np.ceil(x.astype(float)),
    ("round", 1): lambda x: np.trunc(x + np.copysign(0.5, x)),  # halves go away from zero
    ("to_int", 1): lambda x: x.astype(int),
    ("step", 1): lambda x: (x >= 0).astype(float),
    ("int_step", 1): lambda x: x > 0,
    ("to_array_1d", 1): lambda x: {1: x}[x.ndim],
    ("append_array", 2): lambda x, y: np.concatenate([x, y]),
    ("to_vector", 1): lambda x: {1: x.astype(float)}[x.ndim],
    ("rep_vector", 2): lambda x, n: np.full(int(n), float(x)),
    ("rep_array", 2): lambda x, n: np.repeat(x[None], n, axis=0),
    ("choose", 2): lambda n, k: math.comb(n.item(), k.item()),
    ("num_elements", 1): np.size,
    ("size", 1): lambda x: {0: 1, 1: x.size}[x.ndim],
    ("rows", 1): lambda x: {1: len(x), 2: len(x)}[x.ndim],
    ("cols", 1): lambda x: {2: x.shape[-1]}[x.ndim],
}


def _value(node: syntax.Node, values: Mapping[str, Any]) -> np.ndarray:
    def of(child: syntax.Node) -> np.ndarray:
        return _value(child, values)

    result: Any
    match node:
        case syntax.Literal(text):
            result = int(text) if text.replace("_", "").isdecimal() else float(text)
        case syntax.Name(name):
            result = values[name]
        case syntax.Brackets("()", (inner,)):
            result = of(inner)
        case syntax.Brackets("{}", items):
            result = [of(item) for item in items]
        case syntax.Prefix(operator, operand):
            result = _PREFIX[operator](of(operand))
        case syntax.Binary(left, operator, right):
            result = _BINARY[operator](of(left), of(right))
        case syntax.Ternary(condition, then, otherwise):
            result = of(then if of(condition) else otherwise)
        case syntax.Call(function, arguments):
            result = _FUNCTIONS[function, len(arguments)](*map(of, arguments))
        case syntax.Index(base, indices):
            result, axis = of(base), 0
            for index in indices:
                if isinstance(index, syntax.Range):
                    low = int(of(index.low)) if index.low else 1
                    high = int(of(index.high)) if index.high else result.shape[axis]
                    positions = np.arange(low, high + 1)
                else:
                    positions = of(index)
                if np.any(positions < 1):
                    raise IndexError
                result = np.take(result, positions - 1, axis=axis)
                axis += positions.ndim
        case _:
            raise TypeError
    array = np.asarray(result)
    if array.dtype.kind not in "ibf":
        raise TypeError
    return array.astype(int) if array.dtype.kind == "b" else array


def values_after(
    body: syntax.Body, values: Mapping[str, Any], wanted: Sequence[str]
) -> dict[str, Any] | None:
    """The wanted variables once the statements have run, or None if they are beyond this evaluator.

    >>> from heldout.language.parser import parse_statements
    >>> body = parse_statements("array[2] int d; for (i in 1 : 2) d[i] = 3 * i - k;")
    >>> values_after(body, {"k": 1}, ["d"])
    {'d': [2, 5]}
    """
    try:
        state = {name: np.asarray(values[name]) for name in syntax.names(*body) & values.keys()}
        with np.errstate(all="raise"):
            _run(body, state)
        return {name: state[name].tolist() for name in wanted}
    except (LookupError, ArithmeticError, TypeError, ValueError):
        return None


def _run(body: syntax.Body, state: dict[str, np.ndarray]) -> None:
    for node in body:
        match node:
            case syntax.Declare(kind, name, value):
                shape = [int(_value(size, state)) for size in kind.shape]
                state[name] = np.full(shape, 0 if kind.base == "int" else np.nan)
                if value:
                    state[name][...] = _value(value, state)
            case syntax.Assign(left, operator, value):
                value = value if operator == "=" else syntax.Binary(left, operator[:-1], value)
                _place(left, state)[...] = _value(value, state)
            case syntax.Block(inner):
                _run(inner, state)
            case syntax.If(condition, then, otherwise):
                _run(then if _value(condition, state) else otherwise, state)
            case syntax.For(counter, syntax.Range(low, high), inner) if low and high:
                for turn in range(int(_value(low, state)), int(_value(high, state)) + 1):
                    state[counter] = np.asarray(turn)
                    _run(inner, state)
            case _:
                raise TypeError


def _place(left: syntax.Node, state: Mapping[str, np.ndarray]) -> np.ndarray:
    """A view of what an assignment writes."""
    if isinstance(left, syntax.Name):
        return state[left.name]
    if not isinstance(left, syntax.Index):
        raise TypeError
    picks: list[Any] = [
        slice(
            int(_value(index.low, state)) - 1 if index.low else 0,
            int(_value(index.high, state)) if index.high else None,
        )
        if isinstance(index, syntax.Range)
        else int(_value(index, state)) - 1
        for index in left.indices
    ]
    return _place(left.base, state)[(*picks, ...)]
