"""Random statements that fill `out`, made twice over: as Stan text and as Python."""

import random

import numpy as np

N = 4
DATA = "vector[4] x; matrix[4, 4] M; array[4] int g;"
VECTORS = ("u", "v", "out")
FUNCTIONS = {
    "sin": np.sin,
    "sum": np.sum,
    "reverse": np.flip,
    "rows": len,
    "size": len,
    "rep_vector": lambda value, count: np.full(count, float(value)),
}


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
        plain = ["element"] * 3 + ["if"] if rows else ["for"] * 3 + ["vector", "block", "scale"]
        kind = self.pick(plain, ["scalar", "size", "local", "for", "while", "if", "jump", "vector"])
        sign, name = self.rng.choice(["=", "+=", "-="]), self.rng.choice(VECTORS)
        (a, x), (e, f) = self.real(rows), self.element(name, rows)
        self.count += 1
        new = f"n{self.count}"
        if kind == "vector":
            a, x = self.vector()
            return f"{name} {sign} {a};", [f"{name} {sign} 1.0 * ({x})"]
        if kind == "scale":
            # Factors that can be had only whole, so that the statement stays a vector one.
            sign, factor = self.rng.choice(
                [
                    ("/=", "3 + sin(sum(p * x))"),
                    (".*=", "reverse(p * x)"),
                    ("./=", "reverse(p + x)"),
                ]
            )
            return f"{name} {sign} {factor};", [f"{name} {sign.lstrip('.')} {factor}"]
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


def python_result(python, p):
    """`out` at the parameter `p`."""
    scope = data() | FUNCTIONS | {"np": np, "p": p}
    with np.errstate(all="ignore"):
        exec(python, scope)
    return scope["out"]
