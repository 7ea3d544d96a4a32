"""Slicing and narrowing leave the wanted entries as they were.

Random programs are made twice over, as Stan text and as Python. Python runs the original; a small
interpreter of the syntax tree runs the rewritten one.
"""

import math
import operator
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.language import syntax as s
from heldout.language.flow import needed_for
from heldout.language.narrowing import narrow
from heldout.language.parser import parse_program, parse_statements

N = 4
DATA = "real p; vector[4] x; matrix[4, 4] M; array[4] int g;"
TYPES = {name: node.type for name, node in s.declarations(parse_statements(DATA)).items()}
VECTORS = ("u", "v", "out")


def data():
    rng = np.random.default_rng(0)
    values = {"p": 0.7, "x": rng.normal(size=N), "M": rng.normal(size=(N, N))}
    return values | {"g": np.array([2, 4, 2, 1])}


class Writer:
    """Each method gives Stan text and the Python that means the same."""

    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0
        self.mischief = self.rng.choice([0.05, 0.2, 0.5])

    def pick(self, plain, awkward):
        return self.rng.choice(awkward if self.rng.random() < self.mischief else plain)

    def index(self, rows):
        if not rows:
            return ("2", "2")
        n = self.rng.choice(rows)
        awkward = [("1", "1"), (f"g[{n}]", f"g[{n} - 1]"), (f"5 - {n}", f"5 - {n}")]
        return self.pick([(rows[0], rows[0])], [*awkward, (n, n)])

    def element(self, name, rows):
        stan, python = self.index(rows)
        return f"{name}[{stan}]", f"{name}[{python} - 1]"

    def real(self, rows, depth=2):
        if depth and self.rng.random() < 0.6:
            (a, x), (b, y) = self.real(rows, depth - 1), self.real(rows, depth - 1)
            form = self.rng.choice(["{} + {}", "{} - {}", "{} * {}", "sin({} - {})", "-({} + {})"])
            return form.format(a, b), form.format(x, y)
        name = self.rng.choice(("x", *VECTORS))
        whole = [(text, text) for text in ("t", f"sum({name})", f"rows({name})", "k")]
        return self.pick([self.element(name, rows), ("p", "p")], [*whole, ("size(x[1 : k])", "k")])

    def vector(self, depth=2):
        name = self.rng.choice(("x", *VECTORS))
        if not depth or self.rng.random() < 0.3:
            return self.pick(
                [(name, name), ("rep_vector(p, 4)", "np.full(4, p)")],
                [(f"{name}[g]", f"{name}[g - 1]"), (f"M * {name}", f"M @ {name}")],
            )
        (a, x), (b, y), (c, z) = self.vector(depth - 1), self.vector(depth - 1), self.real([], 0)
        return self.pick(
            [(f"{a} - {b}", f"{x} - {y}"), (f"({a}) .* ({b})", f"({x}) * ({y})")],
            [(f"{c} * sin({a})", f"{z} * sin({x})"), (f"{a} + {c}", f"{x} + {z}")],
        )

    def statement(self, rows, depth, in_for):
        plain = ["element"] * 3 + ["if"] if rows else ["for"] * 3 + ["vector", "block"]
        kind = self.pick(plain, ["scalar", "size", "local", "for", "while", "if", "jump", "vector"])
        sign, name = self.rng.choice(["=", "+=", "-="]), self.rng.choice(VECTORS)
        (a, x), (e, f) = self.real(rows), self.element(name, rows)
        self.count += 1
        new = f"n{self.count}"
        if kind == "vector":
            a, x = self.vector()
            return f"{name} {sign} {a};", [f"{name} {sign} 1.0 * ({x})"]
        if kind == "scalar":
            return f"t {sign} {a};", [f"t {sign} {x}"]
        if kind == "size":
            return "k = k % 4 + 1;", ["k = k % 4 + 1"]
        if kind == "local":
            return f"{{ vector[k] {new}; {e} = rows({new}); }}", [f"{f} = k"]
        if kind == "jump" and in_for:
            jump = self.rng.choice(["break", "continue"])
            return f"if ({a} > 0.123) {jump};", [f"if {x} > 0.123: {jump}"]
        if kind in ("element", "jump") or not depth:
            return f"{e} {sign} {a};", [f"{f} {sign} {x}"]
        inner = [*rows, new] if kind in ("for", "while") else rows
        in_for = kind == "for" or (in_for and kind != "while")
        body, lines = self.body(inner, depth - 1, in_for)
        if kind == "for":
            low, high = self.pick([(1, 4)], [(2, 4), (1, "k"), (3, 2)])
            head = f"for {new} in range({low}, {high} + 1):"
            return f"for ({new} in {low} : {high}) {body}", [head, *lines]
        if kind == "while":
            stan = f"{{ int {new} = 0; while ({new} < 3) {{ {new} += 1; {body} }} }}"
            return stan, [f"for {new} in (1, 2, 3):", *lines]
        if kind == "block":
            return body, ["if True:", *lines]
        other, more = self.body(rows, depth - 1, in_for)
        return f"if ({a} > 0.123) {body} else {other}", [f"if {x} > 0.123:", *lines, "else:", *more]

    def body(self, rows, depth, in_for, most=3):
        parts = [self.statement(rows, depth, in_for) for _ in range(self.rng.randint(1, most))]
        lines = [f" {line}" for _, python in parts for line in python]
        return "{" + " ".join(stan for stan, _ in parts) + "}", lines

    def program(self):
        body, lines = self.body([], 3, False, most=5)
        stan = "real t = p; int k = 2; vector[4] u = x; vector[4] v = p * x; vector[4] out = u - v;"
        python = ["t = p; k = 2; u = 1 * x; v = p * x; out = u - v", "if True:", *lines]
        return stan + body[1:-1], "\n".join(python)


FUNCTIONS = {
    "sin": np.sin,
    "sum": np.sum,
    "rows": len,
    "size": len,
    "rep_vector": lambda value, count: np.full(count, float(value)),
}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    ".*": operator.mul,
    "%": operator.mod,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
    "&&": lambda a, b: a and b,
    "*": lambda a, b: a @ b if np.ndim(a) and np.ndim(b) else a * b,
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
                new = new if sign == "=" else OPERATORS[sign[0]](value(left, scope), new)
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
    original = data() | FUNCTIONS | {"np": np}
    scope = data() | {"wanted": wanted, "wanted_has": np.isin(np.arange(1, N + 1), wanted)}
    with np.errstate(all="ignore"):
        exec(python, original)
        # Through its text, as stanc will read it.
        execute(parse_statements(s.braces(rewritten(stan))), scope)
    expected = original["out"][wanted - 1]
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
