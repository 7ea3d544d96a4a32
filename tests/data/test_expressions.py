"""Expressions mean what they mean in R, and their Jacobians match calculus."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from heldout.core.errors import HeldoutError
from heldout.data import maths
from heldout.data.expressions import evaluate, log_jacobian, rowwise_columns, used_columns
from heldout.data.table import Table

X, P = np.array([1.0, 2.0, 6.0]), np.array([0.1, 0.5, 0.9])
TABLE = Table(
    Path("data.csv"),
    {
        "x": X,
        "p": P,
        "z": np.array([-1.0, 0.0, 2.0]),
        "w": np.array([-1.0, 2.0, 3.0]),
        "gap": np.array([1.0, np.nan, 3.0]),
        "dose": np.array(["mid", "low", "high"], dtype=object),
        "Air Flow": np.array([80.0, 62.0, 50.0]),
        "class": np.array([30.0, 4.0, 30.0]),
        "x1": np.array([9.0, 9.0, 9.0]),
        "a-b": np.array([7.0, 8.0, 9.0]),
    },
    np.array([2, 5, 7]),
    None,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", [-1, -4, -36]),
        ("2 * x^2 + 1", [3, 9, 73]),
        ("2^3^2", 512),
        ("x ** -1", [1, 1 / 2, 1 / 6]),
        ("x-1", [0, 1, 5]),
        ("x %% 4 + x %/% 4", [1, 2, 3]),
        ("10 * 1987 %/% 10", 1980),
        ("12 / x %% 4", [12, 6, 6]),
        ("x %/% 2 * 3 %% 2", [0, 1, 3]),
        ("2 * -x %% 4", [6, 4, 4]),
        ("2 * x^2 %/% 5", [0, 0, 14]),
        ("10 * 1987 // 10", 1987),
        ("2 * !z + 1", [2, 0, 0]),
        ("(" * 49 + "x" + " + 1)" * 49, [50, 51, 55]),
        (" | ".join(f"x == {2 * i}" for i in range(60)), [0, 1, 1]),
        ("x > 1 & x < 6 | z == -1", [1, 1, 0]),
        ("!x > 1", [1, 0, 0]),
        ("not x > 1 or z and x > 2", [1, 0, 1]),
        ("1 < x < 6", [0, 1, 0]),
        ("(x > 1) + (x > 2) == TRUE", [0, 1, 0]),
        ('dose == "low"', [0, 1, 0]),
        ("'low' != dose", [1, 0, 1]),
        ("Air Flow", [80, 62, 50]),
        ("air flow", [80, 62, 50]),
        ("Air.Flow / 10 + `a-b`", [15, 14.2, 14]),
        ("a-b", [7, 8, 9]),
        ("class / 2", [15, 2, 15]),
        ("ifelse(z > 0, log(z), 0)", [0, 0, math.log(2)]),
        ("logit(p)", [-math.log(9), 0, math.log(9)]),
        ("inv_logit(1000 * z)", [0, 0.5, 1]),
        ("cos(pi * x)", [-1, 1, 1]),
        ("round(x / 3, 1) + floor(p) + ceil(p)", [1.3, 1.7, 3]),
        ("pmax(z, 0)", [0, 0, 2]),
        ("sd(x)", math.sqrt(7)),
        ("mean(x) + median(x) * max(x) - min(x) / sum(x)", 15 - 1 / 9),
        ("scale(x)", np.array([-2, -1, 3]) / math.sqrt(7)),
        ("index(dose)", [3, 2, 1]),
        ("index(class)", [2, 1, 2]),
        ('levels(dose, "none", "low", "mid", "high")', [3, 2, 4]),
        ("levels(class, 30, 4)", [1, 2, 1]),
    ],
)
def test_values(text, expected):
    result = evaluate(text, TABLE)
    assert result.shape == np.shape(expected)
    assert_allclose(result, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log(z)", r"'log\(z\)'.*rows 2, 5\."),
        ("log(z) > 0", r"row 2\."),
        ("x - mean(1 / z)", r"row 5\."),
        ("9^9^9^9", "inf"),
        ("gap + 1", "'gap'.*row 5.*missing: drop"),
        ("dos", "Did you mean 'dose'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("dose + 1", "is text"),
        ('dose == "Low"', "Did you mean 'low'"),
        ('dose < "mid"', "no order"),
        ('x == "1"', "compared with a number"),
        ("max(x, 0)", "pmax"),
        ('levels(dose, "low", "high")', "'mid' in row 2"),
        ("dummies(dose)", "matrix"),
        ("x + dummies(dose)", "only be multiplied"),
        ("dose * dummies(dose)", "is text"),
        ("poly(x)", "a whole degree"),
        ("powers(x, 1.5)", "a whole degree"),
        ("poly(x, 1e9)", "distinct values"),
        ("x +", "Cannot read"),
        ("log(x,", "Cannot read"),
        ("log(x", "Cannot read"),
        ("x = 1", "=="),
        ("ifelse(x > 1", "quotes around"),
        ("", "Cannot read"),
        ("x[0]", "Cannot read"),
        ("(x, x)", "Cannot read"),
        ("log(*x)", "Cannot read"),
        ("log(x).real", "Cannot read"),
        ("__import__('os')", "no function"),
        ("lambda: 1", "Cannot read"),
        ("-" * 60 + "x", "nests more than"),
        ("(" * 1900 + "x", "Cannot read"),
        ("x+" * 1000 + "x", "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named(text, message):
    with pytest.raises(HeldoutError, match=message):
        evaluate(text, TABLE)


def test_columns_inside_and_outside_summaries():
    text = "scale(X) + mean(gap) * air.flow + pi"
    assert used_columns(text, TABLE) == {"x", "gap", "Air Flow"}
    assert rowwise_columns(text, TABLE) == {"x", "Air Flow"}


@pytest.mark.parametrize(
    ("text", "derivative"),
    [
        ("x", [1, 1, 1]),
        ("log(x)", 1 / X),
        ("3 - x / 100", [0.01] * 3),
        ("1 / x", X**-2),
        ("(x^0.3 - 1) / 0.3", X**-0.7),
        ("2^x", 2**X * math.log(2)),
        ("scale(log(x))", 1 / X / np.std(np.log(X), ddof=1)),
        ("x / max(x) - mean(z)", [1 / 6] * 3),
        ("logit(p)", [1 / 0.09, 4, 1 / 0.09]),
        ("abs(z + 1)", [1, 1, 1]),
        ("sqrt(z + 1)", [np.inf, 0.5, 0.5 / math.sqrt(3)]),
        ("z^3", [3, 0, 12]),
    ],
)
def test_jacobian(text, derivative):
    assert_allclose(np.exp(log_jacobian(text, TABLE)), derivative, rtol=1e-12)


@pytest.mark.parametrize("function", maths.SMOOTH)
def test_each_derivative_matches_a_finite_difference(function):
    above, below = (evaluate(f"{function}(p + {step})", TABLE) for step in (1e-6, -1e-6))
    expected = np.log(np.abs(above - below) / 2e-6)
    assert_allclose(log_jacobian(f"{function}(p)", TABLE), expected, atol=1e-8)
    # The sign matters once the function is one term of a sum.
    expected = np.log(np.abs((above - below) / 2e-6 + 20))
    assert_allclose(log_jacobian(f"{function}(p) + 20 * p", TABLE), expected, atol=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        *("x + z", "floor(x)", "x + floor(x)", "x > 1", "x - x", "mean(x)", "dose", "index(x)"),
        *("abs(w)", "w^2", "1 / w", "tan(x)", "x + sin(2 * pi * x)", "pmax(z, 0)"),
    ],
)
def test_no_jacobian(text):
    assert log_jacobian(text, TABLE) is None
