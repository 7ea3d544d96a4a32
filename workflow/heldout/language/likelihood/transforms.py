"""The slope and the inverse of an expression in one value of the response."""

from heldout.language import syntax as s
from heldout.language.likelihood.algebra import (
    ONE,
    ZERO,
    bare,
    binary,
    call,
    expression,
    negated,
    substitute,
)

VALUE = s.Name("@y")  # the value of the response that a form is a function of
UNKNOWN = s.Name("?")  # a value or an index that cannot be written down where it is needed
OPAQUE = s.Call("?", (VALUE,))  # an unknown function of the value

# Each function's derivative at x, and the x at which it gives v.
_FUNCTIONS = {
    "log": ("inv(x)", "exp(v)"),
    "log10": ("inv(x * log(10))", "10 ^ v"),
    "log2": ("inv(x * log(2))", "exp2(v)"),
    "log1p": ("inv(1 + x)", "expm1(v)"),
    "log1m": ("-inv(1 - x)", "-expm1(v)"),
    "exp": ("exp(x)", "log(v)"),
    "expm1": ("exp(x)", "log1p(v)"),
    "sqrt": ("0.5 * inv_sqrt(x)", "square(v)"),
    "cbrt": ("inv(3 * square(cbrt(x)))", "v ^ 3"),
    "square": ("2 * x", "sqrt(v)"),
    "inv": ("-inv_square(x)", "inv(v)"),
    "inv_sqrt": ("-0.5 * x ^ -1.5", "inv_square(v)"),
    "logit": ("inv(x * (1 - x))", "inv_logit(v)"),
    "inv_logit": ("inv_logit(x) * inv_logit(-x)", "logit(v)"),
    "inv_Phi": ("exp(-std_normal_lpdf(inv_Phi(x) | ))", "Phi(v)"),
    "asin": ("inv_sqrt(1 - square(x))", "sin(v)"),
    "asinh": ("inv_sqrt(1 + square(x))", "sinh(v)"),
    "atanh": ("inv(1 - square(x))", "tanh(v)"),
    "tanh": ("1 - square(tanh(x))", "atanh(v)"),
}


def varies(node: s.Node) -> bool:
    return VALUE.name in s.names(node)


def is_known(node: s.Node) -> bool:
    return UNKNOWN.name not in s.names(node) and all(c.function != "?" for c in s.calls(node))


def _is_one(node: s.Node) -> bool:
    return isinstance(node, s.Literal) and node.text in ("1", "1.0")


def _times(a: s.Node, b: s.Node) -> s.Node:
    if ZERO in (a, b):
        return ZERO
    return (ONE if _is_one(b) else b) if _is_one(a) else a if _is_one(b) else binary(a, "*", b)


def _plus(a: s.Node, sign: int, b: s.Node) -> s.Node:
    if ZERO in (a, b):
        return a if b == ZERO else b if sign > 0 else negated(b)
    return binary(a, "+" if sign > 0 else "-", b)


def slope(form: s.Node) -> s.Node:
    """The derivative by `VALUE`. It holds `UNKNOWN` where there is no rule.

    >>> print(slope(expression("(log(y) - m) / sd", y=VALUE)))
    inv(@y) * inv(sd)
    """
    if not varies(form):
        return ZERO
    match bare(form):
        case s.Name():
            return ONE
        case s.Prefix("-" | "+" as operator, x):
            return _plus(ZERO, 1 if operator == "+" else -1, slope(x))
        case s.Binary(a, "+" | "-" as operator, b):
            return _plus(slope(a), 1 if operator == "+" else -1, slope(b))
        case s.Binary(a, "*" | ".*", b):
            return _plus(_times(slope(a), b), 1, _times(a, slope(b)))
        case s.Binary(a, "/" | "./", b):
            falling = _times(_times(a, slope(b)), call("inv_square", b))
            return _plus(_times(slope(a), call("inv", b)), -1, falling)
        case s.Binary(x, "^" | ".^", power) | s.Call("pow", (x, power)) if not varies(power):
            return _times(expression("p * x ^ (p - 1)", x=x, p=power), slope(x))
        case s.Call(function, (x,)) if function in _FUNCTIONS:
            return _times(expression(_FUNCTIONS[function][0], x=x), slope(x))
    return UNKNOWN


def log_jacobian(form: s.Node, value: s.Node) -> s.Node:
    """log |dform / dvalue|."""
    match derivative := bare(substitute(slope(form), {VALUE.name: value})):
        case s.Literal("1") | s.Prefix("-", s.Literal("1")):
            return ZERO
        case s.Call("inv", (x,)):
            return negated(call("log", call("abs", x)))
    return call("log", call("abs", derivative))


def inverse(form: s.Node, v: s.Node) -> s.Node | None:
    """The value at which the form gives `v`, if the value stands in it once.

    >>> print(inverse(expression("(log(y) - m) / sd", y=VALUE), s.Name("z")))
    exp(z * sd + m)
    """
    match bare(form):
        case s.Name():
            return v
        case s.Prefix("-", x):
            return inverse(x, negated(v))
        case s.Binary(x, "^" | ".^", power) | s.Call("pow", (x, power)) if not varies(power):
            return inverse(x, call("pow", v, call("inv", power)))
        case s.Binary(a, operator, b) if varies(a) != varies(b):
            undo = {"+": "-", "-": "+", "*": "/", "/": "*"}.get(operator := operator.lstrip("."))
            if undo and varies(a):
                return inverse(a, binary(v, undo, b))
            if undo:
                return inverse(
                    b, binary(v, undo, a) if operator in "+*" else binary(a, operator, v)
                )
        case s.Call(function, (x,)) if function in _FUNCTIONS:
            return inverse(x, expression(_FUNCTIONS[function][1], v=v))
    return None


def either(first: s.Node, second: s.Node) -> s.Node:
    """What can be said of a value that has one form or the other."""
    if first == second:
        return first
    common = slope(first)
    if common == slope(second) and not varies(common) and is_known(common):
        return binary(_times(common, VALUE), "+", UNKNOWN)
    return OPAQUE
