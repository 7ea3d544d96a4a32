"""The audit refuses each kind of wrong log_lik, with the points and the cause, and no sound one."""

import numpy as np
import pytest

from heldout.cmdstan.messages import quote
from heldout.core.errors import HeldoutError
from variants import COUNT, REAL, SUMMARIES

N = 20
_rng = np.random.default_rng(3)
X = _rng.normal(size=N).round(3)
TABLE = {
    "x": X,
    "y": (np.abs(0.5 + 0.4 * X + _rng.normal(size=N)) + 0.3).round(3),
    "w": np.where(np.isin(np.arange(N), [2, 10]), 2.0, 1.0),
    "cens": (np.arange(N) % 5 == 1).astype(int),
}
CENSORED = [1, 6, 11, 16]
COUNTS = TABLE | {"y": 1 + _rng.poisson(np.exp(0.3 + 0.4 * X))}
ZEROS = TABLE | {"y": TABLE["y"] * (1 - TABLE["cens"])}
ALL = "points 1, 2, 3, 4, 5, 6, 7, 8 and"
DIFFERS = f"differs from the model's own terms at {ALL}"
LEFT_OUT = "misses a truncation.*line .*leaves out.*prior_lines"

# These integrate again and again, in search of the limits of the support.
SLOW = {
    *("padded with a number", "kernel in both", "truncated by hand", "late entry"),
    *("truncated in log_lik only", "truncated elsewhere"),
}


def named(cases):
    return [
        pytest.param(*case, id=case[1], marks=[pytest.mark.slow] * (case[1] in SLOW))
        for case in cases
    ]


WRONG = [
    (REAL, "other family", f"not the term that the model adds for {ALL}.*another family"),
    (REAL, "other family at one point", "not the term that the model adds for points 7:"),
    (REAL, "wrong index", "adds for points 2, 3, 4.*index"),
    (REAL, "wrong response index", "counts points 2 more than once"),
    (REAL, "counted twice", "adds for points 5:.*twice"),
    (REAL, "missed weight", "adds for points 3, 11:.*reads `w`.*`weights: NAME`"),
    (REAL, "carried weight", "not a normalised density of `y` at points 3, 11:.*weight"),
    (REAL, "missed constant", f"{ALL}.*integrates to 2.50.*constant"),
    (REAL, "missed T", f"{DIFFERS}.*misses a truncation"),
    (REAL, "missed truncation by hand", LEFT_OUT),
    (REAL, "missed truncation in a function", f"{DIFFERS}.*has a truncation"),
    (REAL, "truncated in log_lik only", f"{DIFFERS}.*Only one of the two"),
    (REAL, "truncated elsewhere", f"{DIFFERS}.*different limits"),
    (REAL, "missed late entry", LEFT_OUT),
    (REAL, "missed truncation, added", LEFT_OUT),
    (REAL, "prior in log_lik", f"{DIFFERS}.*a prior's term"),
    (REAL, "cure with the wrong share", "not a normalised density"),
    (REAL, "placeholder", "is -inf in the full fit at points 1[.]"),
    (COUNT, "missed truncation by a density", LEFT_OUT),
    (COUNT, "missed truncation behind a probit link", LEFT_OUT),
    (COUNT, "off by one", DIFFERS),
    (COUNT, "off by one in both", f"not a normalised density of `y` at {ALL}"),
    (REAL, "uniform", "the response bounds `sigma` .seen at points.*`lower=max.y.`"),
    (REAL, "pareto", "the response bounds `sigma` .seen at points"),
    (REAL, "shifted lognormal", "the response bounds `sigma` .seen at points"),
    (REAL, "lag", r"\(points 1\) comes back as a lagged predictor.*scheme: future"),
    (REAL, "log inside", f"not a normalised density of `y` at {ALL}.*Jacobian"),
    (REAL, "not a number", "is NaN in the full fit at points 4[.]"),
    (REAL, "infinite", "is -inf in the full fit at points 4[.]"),
    (REAL, "huge", r"is -1e\+12 in the full fit at points 4[.]"),
    (REAL, "throws", f"is NaN in the full fit at {ALL}"),
    (REAL, "padded with a number", "entries 20 of `log_lik` do not depend.*set them to 0"),
    (COUNT, "forgotten exposure", "adds for points 3, 11:.*reads `w`"),
    (COUNT, "missed constant", "points 1, .*constant"),
    (COUNT, "kernel in both", f"not a normalised density of `y` at {ALL}.*constant"),
    (COUNT, "missed T", f"{DIFFERS}.*misses a truncation"),
    (COUNT, "missed truncation by hand", LEFT_OUT),
]


@pytest.mark.parametrize(("family", "variant", "message"), named(WRONG))
def test_a_wrong_log_lik_is_refused_even_on_trust(bench, family, variant, message):
    table = TABLE if family is REAL else COUNTS
    with pytest.raises(HeldoutError, match=message):
        family.audit(bench, variant, table, trust_log_lik=True, response="y")


SOUND = [
    (REAL, "normal", TABLE, []),
    (REAL, "kernel in the model", TABLE, []),
    (REAL, "truncated", TABLE, []),
    (REAL, "truncated by hand", TABLE, []),
    (REAL, "log inside with Jacobian", TABLE, []),
    (REAL, "censored", TABLE, CENSORED),
    (REAL, "censored at a limit", TABLE, CENSORED),
    (REAL, "late entry", TABLE | {"w": np.linspace(0, 0.29, N)}, CENSORED),
    (REAL, "survival", TABLE, CENSORED),
    (REAL, "cure", TABLE, CENSORED),
    (REAL, "tobit", ZEROS, CENSORED),
    (REAL, "point mass", ZEROS, CENSORED),
    (COUNT, "written out", COUNTS, []),
    (COUNT, "written out", COUNTS | {"y": _rng.poisson(5000 * np.exp(0.1 * X))}, []),
    (COUNT, "logistic written out", COUNTS | {"y": TABLE["cens"]}, []),
    (COUNT, "zero-truncated", COUNTS, []),
    (COUNT, "zero-inflated", COUNTS | {"y": COUNTS["y"] - 1}, []),
    (COUNT, "censored", COUNTS, CENSORED),
]


@pytest.mark.parametrize(("family", "variant", "table", "probabilities"), named(SOUND))
def test_a_sound_log_lik_is_accepted(bench, family, variant, table, probabilities):
    findings = family.audit(bench, variant, table, response="y").findings
    assert findings.factorises and not findings.trusted
    assert findings.discrete == (family is COUNT)
    assert findings.probabilities == probabilities


def test_a_lag_is_accepted_when_the_future_is_held_out(bench):
    future = {"scheme": "future", "min_train": 10}
    findings = REAL.audit(bench, "lag", TABLE, cv=future).findings
    assert findings.entangled and findings.factorises and not findings.trusted


def test_a_lag_is_refused_when_the_future_is_in_another_order(bench):
    future = {"scheme": "future", "min_train": 10, "order_by": "x"}
    with pytest.raises(HeldoutError, match=r"cv\.order_by"):
        REAL.audit(bench, "lag", TABLE, cv=future)


def test_a_log_lik_that_throws_is_refused_in_stans_words(bench):
    console = "Exception: normal_lpdf: Scale is -1 (in 'program', line 2, column 4 to column 9)"
    messages = quote(console, "model {\n  y ~ normal(0, s);\n}")
    with pytest.raises(HeldoutError, match=r"Stan: .*Scale is -1 \(at `y ~ normal\(0, s\);`\)"):
        bench.audit(REAL.sample(bench, "throws", TABLE), messages)


def test_padding_is_left_out(bench):
    model = REAL.audit(bench, "padded", TABLE)
    assert [unit.label for unit in model.scheme.units] == list(range(1, N))


@pytest.mark.parametrize("declared", [{}, {"censored": "cens"}])
def test_censored_rows_take_no_jacobian(bench, declared):
    model = REAL.audit(bench, "censored", TABLE, inputs={"y": "log(y)"}, **declared)
    expected = np.where(TABLE["cens"], 0, -np.log(TABLE["y"]))
    np.testing.assert_allclose(model.log_jacobian, expected, atol=1e-12)


@pytest.mark.parametrize(("variant", "slope"), [("poisson", 1), ("normal", 2)])
def test_whole_numbers_take_a_jacobian_only_under_a_density(bench, variant, slope):
    model = COUNT.audit(bench, variant, COUNTS, inputs={"y": "2 * y"})
    np.testing.assert_allclose(model.log_jacobian, np.log(slope), atol=1e-12)


def test_a_sufficient_statistic_is_the_likelihood(bench):
    inputs = {"sigma": 1, "width": 5}
    assert SUMMARIES.audit(bench, "sufficient statistic", TABLE, inputs=inputs).findings.factorises


def test_a_placeholder_before_the_first_forecast_is_left_out(bench):
    model = REAL.audit(bench, "placeholder", TABLE, cv={"scheme": "future", "min_train": 10})
    assert model.findings.point == [-1, *range(1, N)]
    assert [unit.label for unit in model.scheme.units] == list(range(11, N + 1))


def test_an_infinite_entry_that_is_forecast_is_refused(bench):
    with pytest.raises(HeldoutError, match=r"is -inf in the full fit at points 4[.]"):
        REAL.audit(bench, "infinite", TABLE, cv={"scheme": "future", "min_train": 3})


def test_rows_that_predict_each_other_are_refused_though_held_out_together(bench):
    table, cv = TABLE | {"pair": np.arange(N) // 2}, {"scheme": "group", "by": "pair"}
    with pytest.raises(HeldoutError, match="the response predicts itself at points 1:"):
        REAL.audit(bench, "peers", table, cv=cv)


def test_trust_hides_no_fault_that_another_response_shows(bench):
    settings = {"response": ["y", "x"], "trust_log_lik": True}
    assert REAL.audit(bench, "normal", TABLE, **settings).findings.trusted
    with pytest.raises(HeldoutError, match=r"`response: y` it has a fault.*integrates to 2\.50"):
        REAL.audit(bench, "missed constant", TABLE, **settings)


@pytest.mark.parametrize(
    ("variant", "compared", "normalised"),
    [
        ("normal", "own terms at 12", "Stan's own densities"),
        ("kernel in the model", "own terms, up to constants, at 12", "Stan's own densities"),
        ("censored", "own terms at 12", "16 of the entries integrate to one"),
    ],
)
def test_the_note_says_what_was_tested(bench, variant, compared, normalised):
    note = REAL.audit(bench, variant, TABLE).findings.notes[0]
    assert compared in note and normalised in note


def test_a_measurement_and_a_choice_are_tested_together(bench):
    settings = {"response": ["y", "cens"], "trust_log_lik": True}
    assert not REAL.audit(bench, "choice", TABLE, **settings).findings.trusted


@pytest.mark.slow
def test_a_choice_that_is_not_predicted_can_be_trusted_but_hides_no_fault(bench):
    settings = {"response": ["y", "cens"], "trust_log_lik": True}
    assert REAL.audit(bench, "censored", TABLE, **settings).findings.trusted
    with pytest.raises(HeldoutError, match="with `response: y` it has a fault"):
        REAL.audit(bench, "choice with the wrong shares", TABLE, **settings)
