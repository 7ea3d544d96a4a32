"""A coefficient is named after its input only where the text leaves no doubt."""

import pytest

from heldout.language.coefficients import coefficient_inputs
from heldout.language.parser import parse_program

PROGRAM = """
data { int N, K; matrix[N, K] X; vector[N] x, w, y; array[N] int g; real c; }
transformed data { vector[N] centred = x - mean(x); }
parameters { real a, b, s; vector[K] beta; vector[N] u; }
model { vector[N] mu; for (n in 1:N) { %s } }
"""
INPUTS = {"X": ["age", "log(dose)"], "x": ["height"], "w": ["weight / 10"], "y": ["iq"]}
BOTH = {"beta.1": "age", "beta.2": "log(dose)"}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("mu = a + X * beta;", BOTH),
        ("mu[n] = X[n] * beta;", BOTH),
        ("mu[n] = beta' * X[n, :]';", BOTH),
        ("mu[n] = dot_product(beta, X[n]);", BOTH),
        ("for (k in 1:K) mu[n] += X[n, k] * beta[k];", BOTH),
        ("y ~ normal_id_glm(X, a, beta, s);", BOTH),
        ("target += poisson_log_glm_lpmf(g | X, a, beta);", BOTH),
        ("g ~ binomial_logit_glm(g, X, a, beta);", BOTH),
        ("g ~ ordered_logistic_glm(X, beta, u);", BOTH),
        ("mu = a + b * x + beta[2] * w;", {"b": "height", "beta.2": "weight / 10"}),
        ("mu[n] = b * x[n] * w[n];", {"b": "height * (weight / 10)"}),
        ("mu[n] = b * (x[n] - c);", {"b": "height - c"}),
        ("mu = b * x / 100;", {"b": "height / 100"}),
        ("mu[n] = b * y[n - 1];", {"b": "iq[n - 1]"}),
        ("mu = b * centred + a * X[:, 2];", {"b": "centred", "a": "log(dose)"}),
        ("mu = b * x + b * w;", {}),
        ("mu = x / b + s * u + a * c;", {}),
        ("mu = a * b * x;", {}),
        ("mu = X[:, 2:K] * beta;", {}),
        ("mu = X * beta[{2, 1}];", {}),
        ("mu = X * beta * c;", {}),
        ("target += X'[1] * u;", {}),
        ("for (k in 2:K) mu[n] += X[n, k] * beta[k];", {}),
        ("target += sum(X' * u) + sum(u' * X);", {}),
    ],
)
def test_inputs(statement, expected):
    assert coefficient_inputs(parse_program(PROGRAM % statement), INPUTS) == expected
