"""What is refused, and what is not, before anything is compiled."""

from dataclasses import replace

import numpy as np
import pytest

from corpus_cases import CORPUS, TABLE
from heldout.core.errors import HeldoutError
from heldout.pipeline import fold_derivation

LOG_LIK = "vector[N] log_lik; for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | a * x[n], 1);"
FIT = "y ~ normal(a * x, 1);"


def program(functions="", derived="", parameters="real a;", model=FIT, generated=LOG_LIK):
    return f"""
    functions {{ {functions} }}
    data {{ int N; vector[N] x; vector[N] y; }}
    transformed data {{ {derived} }}
    parameters {{ {parameters} }}
    model {{ {model} }}
    generated quantities {{ {generated} }}"""


RANDOM = program(generated=LOG_LIK.replace("a * x[n]", "normal_rng(a, 1)"))
REFUSED = {
    "syntax": (program(model="y ~ normal(a, 1)"), r"(?s)stanc rejects m\.stan.*line 6"),
    "declared bound": (program(parameters="real<lower=mean(y)> a;"), "the response bounds `a`"),
    "derived bound": (
        program(derived="real least = y[1];", parameters="real<upper=least> a;"),
        "the response bounds `a`.*`upper=min.y.`",
    ),
    "moving truncation": (program(model=f"{FIT[:-1]} T[a, ];"), "the response bounds `a`"),
    "random": (RANDOM, "`_rng` call.*`weights: NAME`.*refit: none"),
    "data argument": (
        program(
            functions="real f(data real z) { return z; }",
            generated=f"real copy = a; {LOG_LIK.replace('a * x[n]', 'f(copy)')}",
        ),
        r"(?s)cannot be computed in the model block.*`weights: NAME`",
    ),
    "unclear response": (
        program(model="y - x ~ normal(a, 1);", generated="vector[N] log_lik = a * (y - x);"),
        "Add `response: NAME` to the model, one of x, y",
    ),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal(bench, text, message):
    with pytest.raises(HeldoutError, match=message):
        bench.prepare(text, TABLE)


def test_a_random_log_lik_needs_no_division_without_refits(bench):
    assert not bench.prepare(RANDOM, TABLE, cv={"refit": "none"}).plan.divides


@pytest.mark.parametrize(
    ("derived", "stale"),
    [
        ("real c = normal_rng(0, 1); real d = normal_rng(c, 1);", False),
        ("real c = normal_rng(normal_rng(0, 1), 1);", False),
        ("real c = atan2(normal_rng(0, 1), normal_rng(0, 1));", True),
        ("real c = angle_rng();", True),
    ],
)
def test_another_compiler_redoes_a_fit_only_if_it_may_change_the_data(bench, derived, stale):
    angle = "real angle_rng() { return atan2(normal_rng(0, 1), normal_rng(0, 1)); }"
    text = program(functions=angle, derived=derived)
    first = bench.prepare(text, TABLE).plan.keys.fit
    bench.toolchain = replace(bench.toolchain, compile=["other-c++"])
    assert (bench.prepare(text, TABLE).plan.keys.fit != first) == stale


def test_a_misspelt_response_gets_a_suggestion(bench):
    with pytest.raises(HeldoutError, match=r"`response`: the data block has no array `Y`.*y"):
        bench.prepare(program(), TABLE, response="Y")


SERIES = np.random.default_rng(0).normal(size=60).cumsum().round(2)
LAGGED = {"y": SERIES[1:], "x": SERIES[:-1]}
STANDARDISED = LAGGED | {"x": ((SERIES[:-1] - SERIES.mean()) / SERIES.std()).round(4)}


@pytest.mark.parametrize(
    ("table", "inputs"),
    [(LAGGED, {}), (LAGGED, {"x": "x - mean(x)"}), (STANDARDISED, {})],
    ids=["as it is", "centred in inputs", "standardised in the table"],
)
def test_a_column_that_lags_the_response_is_refused_even_on_trust(bench, table, inputs):
    with pytest.raises(HeldoutError, match=r"`x` repeats.*\(points [12], .*scheme: future"):
        bench.prepare(program(), table, inputs=inputs, trust_log_lik=True)


def test_a_lag_column_is_accepted_for_forecasts_and_a_lead_is_not(bench):
    future = {"scheme": "future", "min_train": 50}
    assert len(bench.prepare(program(), LAGGED, cv=future).scheme.units) == 9
    with pytest.raises(HeldoutError, match="repeats the response"):
        bench.prepare(program(), {"y": SERIES[:-1], "x": SERIES[1:]}, cv=future)


@pytest.mark.parametrize(
    "table",
    [
        {"y": SERIES, "x": np.arange(60)},
        {"y": np.arange(60) * 2.0, "x": np.arange(60) + 0.5},
        {"y": np.sort(SERIES > 0) * 1, "x": np.arange(60) % 2},
    ],
    ids=["trend", "straight line", "sorted"],
)
def test_a_predictor_that_only_resembles_a_lag_is_accepted(bench, table):
    assert len(bench.prepare(program(), table).scheme.units) == 60


def test_a_predictor_computed_from_the_response_is_refused(bench):
    with pytest.raises(HeldoutError, match="the input `x` is computed from the response"):
        bench.prepare(program(), TABLE, inputs={"x": "y - mean(y)"})


WORDS = TABLE | {"grade": np.array(["low", "mid", "high"])[TABLE["grade"] - 1]}


@pytest.mark.parametrize("inputs", [{}, {"grade": "index(grade)"}])
def test_an_ordinal_response_needs_its_order(bench, inputs):
    with pytest.raises(HeldoutError, match=r'is ordinal.*levels\(grade, "high", "low", "mid"\)'):
        bench.prepare(CORPUS / "ordinal.stan", WORDS, inputs=inputs)


def test_levels_give_the_order_and_unordered_categories_need_none(bench):
    inputs = {"grade": 'levels(grade, "low", "mid", "high")'}
    ordinal = bench.prepare(CORPUS / "ordinal.stan", WORDS, inputs=inputs)
    np.testing.assert_array_equal(ordinal.data["grade"], TABLE["grade"])
    assert bench.prepare(CORPUS / "simplex.stan", WORDS).data["K"] == 3


def test_terms_that_stanc_rejects_are_not_dropped_in_silence(bench, monkeypatch):
    def prepared():
        return bench.prepare(program(), TABLE).plan

    whole, reject = prepared(), fold_derivation.rejection
    assert whole.terms and not whole.notes
    monkeypatch.setattr(
        fold_derivation,
        "rejection",
        lambda stanc, text: "Ill-typed." if whole.roles.own_terms in text else reject(stanc, text),
    )
    plan = prepared()
    assert plan.terms is None and plan.divides
    assert "not compared" in plan.notes[0] and plan.notes[0].endswith("Ill-typed.")
