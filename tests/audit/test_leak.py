"""What summaries of the response leak, by each route, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from heldout.core.errors import HeldoutError
from variants import SUMMARIES

NORMAL = stats.norm.ppf((np.arange(30) + 0.5) / 30)
OUTLIER = np.append(NORMAL, 6.0)
SHUFFLED = np.random.default_rng(1).permutation(OUTLIER)
FUTURE = {"scheme": "future", "min_train": 8}


def _splits(y, cv=None):
    """Each scored value with its training values."""
    if cv:
        return [(y[i], y[:i]) for i in range(cv["min_train"], len(y))]
    return [(y[i], np.delete(y, i)) for i in range(len(y))]


def _predictive(value, training, centre, width, sigma):
    """Of a normal with known `sigma`, and a normal prior on its mean."""
    variance = 1 / (len(training) / sigma**2 + 1 / width**2)
    mean = variance * (training.sum() / sigma**2 + centre / width**2)
    return stats.norm.logpdf(value, mean, np.sqrt(sigma**2 + variance))


def _leak(y, prior_and_noise, cv=None):
    """The elpd with summaries of all of y, less that with summaries of the training values."""
    return sum(
        _predictive(value, rest, *prior_and_noise(y))
        - _predictive(value, rest, *prior_and_noise(rest))
        for value, rest in _splits(y, cv)
    )


def _leak_of_the_sd(y, width):
    a = np.linspace(-4, 4, 8001)
    total = 0.0
    for value, rest in _splits(y):
        log_lik = stats.norm.logpdf(rest[:, None], 0, np.exp(a)).sum(axis=0)
        for sign, seen in ((1, y), (-1, rest)):
            weight = np.exp(log_lik + stats.norm.logpdf(a, np.log(seen.std(ddof=1)), width))
            total += sign * np.log(np.average(stats.norm.pdf(value, 0, np.exp(a)), weights=weight))
    return total


def _check(audit, expected):
    try:
        leak, refused = audit().findings.leak, False
    except HeldoutError as error:
        leak, refused = float(str(error).partition("leaks about ")[2].split()[0]), True
    assert leak == pytest.approx(expected, rel=0.2, abs=0.1)
    assert refused == (expected > 1)


def _audit(bench, variant, y, cv=None, **inputs):
    table = {"x": 0 * y, "w": y}
    return lambda: SUMMARIES.audit(bench, variant, table, inputs={"y": "w"} | inputs, cv=cv)


@pytest.mark.parametrize(
    ("y", "sigma", "width"),
    [
        (NORMAL, 1, 2.5),
        (NORMAL, 0.8, 0.07),
        (NORMAL, 0.8, 0.001),
        (OUTLIER, 1, 0.15),
        (OUTLIER, 1, 0.4),
        (stats.norm.ppf((np.arange(300) + 0.5) / 300), 0.8, 0.02),
    ],
)
def test_a_prior_on_the_mean(bench, y, sigma, width):
    expected = _leak(y, lambda seen: (seen.mean(), width, sigma))
    _check(_audit(bench, "prior on the mean", y, sigma=sigma, width=width), expected)


@pytest.mark.parametrize(("y", "width"), [(NORMAL, 0.05), (OUTLIER, 0.4), (OUTLIER, 0.2)])
def test_a_prior_on_the_sd(bench, y, width):
    _check(_audit(bench, "prior on the sd", y, sigma=1, width=width), _leak_of_the_sd(y, width))


def test_mere_centring_leaks_nothing(bench):
    model = _audit(bench, "centred", NORMAL, sigma=1, width=10)()
    assert model.findings.leak == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("cv", [None, FUTURE])
def test_a_summary_among_the_inputs(bench, cv):
    audit = _audit(bench, "prior from the inputs", SHUFFLED, cv, sigma="mean(w)", width=0.1)
    _check(audit, _leak(SHUFFLED, lambda seen: (seen.mean(), 0.1, 1), cv))


@pytest.mark.parametrize(("y", "cv"), [(NORMAL, None), (SHUFFLED, None), (SHUFFLED, FUTURE)])
def test_a_response_that_is_scaled_among_the_inputs(bench, y, cv):
    table, inputs = {"x": 0 * y, "w": y}, {"y": "scale(w)", "sigma": 0, "width": 1}
    expected = _leak(y, lambda seen: (seen.mean(), seen.std(ddof=1), seen.std(ddof=1)), cv)
    _check(
        lambda: SUMMARIES.audit(bench, "prior from the inputs", table, inputs=inputs, cv=cv),
        expected,
    )


@pytest.mark.parametrize("lost", [0, 1], ids=["numpy", "R"])
def test_a_response_that_was_scaled_before_it_went_into_json(bench, lost):
    y, keys = SHUFFLED, {"as_json": True, "table": "rows.csv"}
    pd.DataFrame({"w": y}).to_csv("rows.csv", index=False)
    data = {"x": 0 * y, "y": ((y - y.mean()) / y.std(ddof=lost)).round(4), "sigma": 0, "width": 1}
    _check(
        lambda: SUMMARIES.audit(bench, "prior from the inputs", data, **keys),
        _leak(y, lambda seen: (seen.mean(), seen.std(ddof=lost), seen.std(ddof=lost))),
    )


LOOP = """
data { int N; vector[N] y; vector[2] prior; real share; }
transformed data {
  real total = 0;
  for (value in y) total += value;
}
parameters { real a; }
model { a ~ normal(prior[1] + share * total / N, prior[2]); y ~ normal(a, 1); }
"""


@pytest.mark.parametrize("width", [0.01, 0.4])
@pytest.mark.parametrize(("centre", "share"), [(0, 1), ("mean(y)", 0)], ids=["loop", "list"])
def test_a_loop_over_the_response_and_a_summary_in_a_list(bench, centre, share, width):
    prepared = bench.prepare(
        LOOP, {"y": OUTLIER}, inputs={"prior": [centre, width], "share": share}
    )
    expected = _leak(OUTLIER, lambda seen: (seen.mean(), width, 1))
    _check(lambda: bench.audit(bench.sample(prepared)), expected)
