"""Interactions and polynomials."""

from pathlib import Path

import numpy as np
import pytest

from heldout.data.expressions import evaluate_columns
from heldout.data.interpreter import Interpreter
from heldout.data.table import Table

X = np.array([1.0, 2, 3, 4, 5, 9])
G, H = np.array(list("abcabc"), object), np.array(list("uuvvww"), object)
TABLE = Table(Path("t.csv"), {"x": X, "g": G, "h": H, "year": 2000 + X}, np.arange(1, 7))


def columns(text):
    return np.array(evaluate_columns(text, TABLE))


def test_interactions_are_the_products_of_all_pairs_in_the_order_of_r():
    np.testing.assert_array_equal(columns("x * dummies(g)"), [X * (G == "b"), X * (G == "c")])
    both = [2 * (g == G) * (h == H) for h in "vw" for g in "bc"]
    np.testing.assert_array_equal(columns("2 * dummies(g) * dummies(h)"), both)
    np.testing.assert_array_equal(columns("powers(x, 2) * x"), [X**2, X**3])


def test_orthogonal_polynomials_are_those_of_a_qr_decomposition():
    q, r = np.linalg.qr(np.vander(X - X.mean(), 5, increasing=True))
    expected = (q * np.sign(np.diag(r))).T[1:]
    np.testing.assert_allclose(columns("poly(x, 4)"), expected, atol=1e-10)
    np.testing.assert_allclose(columns("poly(year, 4)"), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("log(x) * dummies(g)", ["log(x) * g = b", "log(x) * g = c"]),
        ("x / 2 * dummies(g) * (x - 1)", ["x / 2 * g = b * (x - 1)", "x / 2 * g = c * (x - 1)"]),
        ('x * dummies(levels(h, "w", "v", "u"))', ["x * h = v", "x * h = u"]),
        ("dummies(x > 3)", ["(x > 3) = 1"]),
        ("poly(sqrt(x), 1)", ["poly(sqrt(x)), degree 1"]),
    ],
)
def test_each_column_is_named_by_all_that_it_is_made_of(text, headings):
    assert list(Interpreter(text, TABLE).result().headings) == headings
