"""Slicing and narrowing leave the wanted entries as they were.

Random programs are made twice over, as Stan text and as Python. Python runs the original; a small
interpreter of the syntax tree runs the rewritten one.
"""

import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.language import syntax as s
from heldout.language.flow import needed_for
from heldout.language.narrowing import narrow
from heldout.language.parser import parse_program, parse_statements
from random_programs import DATA, FUNCTIONS, N, Writer, data, python_result

TYPES = {
    name: node.type for name, node in s.declarations(parse_statements(f"real p; {DATA}")).items()
}


def product(a, b):
    """A NaN among the factors would spoil the other's gradient, though no wanted value shows it."""
    assert not (np.isnan(a).any() or np.isnan(b).any())
    return a * b


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    ".*": product,
    "/": lambda a, b: product(a, 1 / b),
    "./": lambda a, b: product(a, 1 / b),
    "%": operator.mod,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
    "&&": lambda a, b: a and b,
    "*": lambda a, b: a @ b if np.ndim(a) and np.ndim(b) else product(a, b),
}


def value(node, scope):
    match node:
        case s.Literal(text):
            return float(text) if "." in text else int(text)
        case s.Name(name):
            return scope[name]
        case s.Range(low, high):
            return np.arange(value(low, scope), value(high, scope) + 1)
        case s.Index(base, (index,)):
            return value(base, scope)[value(index, scope) - 1]
        case s.Brackets("()", (inner,)):
            return value(inner, scope)
        case s.Prefix("-", inner):
            return -value(inner, scope)
        case s.Call(function, arguments):
            return FUNCTIONS[function](*(value(a, scope) for a in arguments))
    return OPERATORS[node.operator](value(node.left, scope), value(node.right, scope))


def execute(body, scope):
    """Returns the jump that ended the body, if any."""
    for node in body:
        jump = None
        match node:
            case s.Declare(kind, name, start):
                empty = np.full([value(size, scope) for size in kind.sizes], math.nan)
                scope[name] = 1 * value(start, scope) if start else empty
            case s.Assign(left, sign, right):
                new = 1 * value(right, scope)
                new = new if sign == "=" else OPERATORS[sign[:-1]](value(left, scope), new)
                if isinstance(left, s.Name):
                    assert left.name in scope
                    scope[left.name] = new
                else:
                    scope[left.base.name][value(left.indices[0], scope) - 1] = new
            case s.Command(keyword):
                jump = keyword
            case s.Block(inner):
                jump = execute(inner, scope)
            case s.If(condition, inner, otherwise):
                jump = execute(inner if value(condition, scope) else otherwise, scope)
            case s.While(condition, inner):
                while value(condition, scope):
                    execute(inner, scope)
            case s.For(name, over, inner):
                for counter in value(over, scope):
                    scope[name] = counter
                    if execute(inner, scope) == "break":
                        break
        if jump:
            return jump
    return None


def rewritten(text):
    return narrow(needed_for(parse_statements(text), ["out"]), "out", TYPES, "wanted")


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.sets(st.integers(1, N), min_size=1, max_size=2))
def test_wanted_entries_keep_their_values(seed, rows):
    stan, python = Writer(seed).program()
    wanted = np.array(sorted(rows))
    scope = data() | {"wanted": wanted, "wanted_has": np.isin(np.arange(1, N + 1), wanted)}
    with np.errstate(all="ignore"):
        # Through its text, as stanc will read it.
        execute(parse_statements(s.braces(rewritten(stan))), scope)
    expected = python_result(python, scope["p"])[wanted - 1]
    np.testing.assert_allclose(scope["out"][wanted - 1], expected, 1e-7, 1e-9, err_msg=stan)


def test_the_random_programs_reach_each_kind_of_rewriting():
    used = [s.names(*rewritten(Writer(seed).program()[0])) for seed in range(100)]
    kinds = [("wanted" in names, "wanted_has" in names) for names in used]
    assert set(kinds) == {(True, False), (False, True), (False, False)}


@pytest.mark.parametrize(
    "text",
    [
        "vector[4] out; out[1] = p; for (n in 2 : 4) out[n] = out[n - 1] + x[n];",
        "vector[4] out; for (n in 1 : 4) out[n] = x[n]; out -= mean(out);",
        "row_vector[4] out; for (n in 1 : 4) out[n] = x[n]; out *= M;",
        "vector[4] out; real t = 0; for (n in 1 : 4) { t += x[n]; out[n] = t; }",
        "vector[4] out; for (n in 1 : 4) { if (x[n] > 0) break; out[n] = p; }",
    ],
)
def test_loops_whose_iterations_are_linked_skip_no_rows(text):
    assert "wanted" not in s.names(*rewritten(text))


def test_slicing_drops_what_is_not_needed():
    text = "vector[4] out; vector[4] r; for (n in 1 : 4) { r[n] = normal_rng(0, 1); out[n] = p; }"
    expected = "vector[4] out; for (n in 1 : 4) { out[n] = p; }"
    assert needed_for(parse_statements(text), ["out"]) == parse_statements(expected)


@pytest.mark.parametrize(
    "statement",
    [
        "real z = - a ^ 2 .* b' \\ c %/% 2;",
        "z[ : , 1 : , : n] = a ? b : c ? 1e-3 : .5;",
        "(z, t.1) = f(t.2.1, {1, 2}, [[1, 2], [3, 4]]);",
        "y ~ normal(0, 1) T[, U];",
        "{a, b} ~ std_normal();",
        "{a, b}[1] ~ std_normal();",
        "{{a}, {b}}[1, 1] + 1 ~ std_normal();",
        "{ if (a) { } } [a, b] ~ std_normal();",
        "tuple(real,) t = (a,);",
        "tuple(tuple(real,), int) t = (((a),), 1);",
        "if (a) { } else if (b) { } else { z = 1; }",
        "array[2] tuple(real<lower=0>, vector<lower=a - 1, upper=b>[3]) t;",
        'print("a; } b");',
    ],
)
def test_printing_gives_back_the_text(statement):
    printed = str(parse_program(f"model {{ {statement} }}"))
    assert printed.split() == f"model {{ {statement} }}".split()
