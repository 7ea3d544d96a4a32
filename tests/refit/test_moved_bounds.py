"""Where the response bounds a parameter, every unit's score is the one that quadrature gives."""

import numpy as np
import pytest
from scipy import integrate, stats

from heldout.core.errors import HeldoutError
from heldout.fit.estimates import estimate_from_fit
from projects import PROGRAMS
from refits import assert_exact, audited, scored
from shifted_times import EVERYONE, SUBJECTS, TIMES, exact_scores

BY_SUBJECT = PROGRAMS / "shifted_old.stan"
BLOCKS = [1, 2, 3, 1, 2, 3, 1, 2, 3, 1]


@pytest.mark.parametrize(
    ("cv", "subjects", "moved"),
    [
        ({"scheme": "kfold", "k": 4}, SUBJECTS, None),
        ({"scheme": "group", "by": "block"}, EVERYONE, {2}),
        ({"scheme": "future", "min_train": 1, "horizon": 2}, EVERYONE, {0, 1}),
        ({"refit": "unreliable"}, SUBJECTS, {2, 7}),
    ],
    ids=["kfold", "group", "future", "unreliable"],
)
def test_each_scheme_takes_the_bound_from_its_training_rows(bench, cv, subjects, moved):
    columns = {"t": TIMES, "subject": subjects, "block": BLOCKS}
    model = audited(bench, BY_SUBJECT, columns, cv=cv, inputs={"S": int(subjects.max())})
    units = model.scheme.units
    moved = moved or {u for u in range(10) if units[u].out in (units[2].out, units[7].out)}
    assert model.moved_units == moved
    assert set(np.flatnonzero(np.isinf(estimate_from_fit(model).pareto_k))) == moved
    scores = scored(bench, model)
    assert {scores.units[u].method for u in moved} == {"refit"}
    assert_exact(scores, exact_scores(model.scheme, subjects))


def test_a_subject_without_training_rows_has_no_bound(bench):
    columns, cv = {"t": TIMES, "subject": SUBJECTS}, {"scheme": "group", "by": "subject"}
    with pytest.raises(HeldoutError, match=r"without points 1, 2, 3, 4, 5 no training row.*loo"):
        audited(bench, BY_SUBJECT, columns, cv=cv, inputs={"S": 2})


def program(data, parameters, model, transformed="", generated=""):
    return f"""
    data {{ int N; vector[N] t; {data} }}
    parameters {{ real mu; {parameters} }}
    transformed parameters {{ {transformed} }}
    model {{ mu ~ normal(-1, 0.5); {model} }}
    generated quantities {{ {generated} }}"""


GIVEN = program(
    "int S; array[N] int subject; vector[S] least;",
    "vector<lower=0, upper=1>[S] share;",
    "share ~ beta(3, 2); t - shift[subject] ~ lognormal(mu, 0.5);",
    "vector[S] shift = share .* least;",
    """vector[N] log_lik;
    for (n in 1 : N) log_lik[n] = lognormal_lpdf(t[n] - shift[subject[n]] | mu, 0.5);""",
)


def test_data_that_hold_each_subjects_extreme_are_recognised(bench):
    data = {"N": 10, "t": TIMES, "S": 2, "subject": SUBJECTS, "least": [0.31, 0.74]}
    (least,) = bench.prepare(GIVEN, data, as_json=True, response="t").plan.bounds.given.values()
    assert least.of({"t": np.arange(10.0)[::-1]}).tolist() == [5, 0]
    assert (
        bench.prepare(GIVEN, data | {"least": [0.3, 0.7]}, as_json=True, response="t").plan.bounds
        is None
    )
    with pytest.raises(HeldoutError, match=r"`least` repeats values of `t`.*`transformed data`"):
        bench.prepare(GIVEN, data | {"least": [0.31, 0.90]}, as_json=True, response="t")


@pytest.mark.slow
def test_data_may_give_the_bound_and_the_prior_may_scale_with_it(bench):
    keys = {"inputs": {"least": [0.31, 0.74]}, "response": "t"}
    model = audited(bench, GIVEN, {"t": TIMES, "subject": SUBJECTS}, **keys)
    exact = exact_scores(model.scheme, SUBJECTS, stats.beta(3, 2).logpdf)
    assert_exact(scored(bench, model), exact)


@pytest.mark.slow
def test_an_expression_may_give_the_bound(bench):
    model = "shift ~ uniform(0, top); t - shift ~ lognormal(mu, 0.5);"
    text = program("real top;", "real<lower=0, upper=top> shift;", model)
    model = audited(bench, text, {"t": TIMES}, inputs={"top": "min(t) - 0.05"})
    assert_exact(scored(bench, model), exact_scores(model.scheme, margin=0.05))


@pytest.mark.slow
def test_a_unit_of_several_rows_is_scored_jointly(bench):
    text = program(
        "",
        "real<lower=0, upper=min(t)> shift;",
        "shift ~ uniform(0, min(t)); t - shift ~ lognormal(mu, 0.5);",
    )
    columns, by_block = {"t": TIMES, "block": BLOCKS}, {"scheme": "group", "by": "block"}
    exact = exact_scores(bench.prepare(text, columns, cv=by_block).scheme)
    assert_exact(scored(bench, audited(bench, text, columns, units="block")), exact)


@pytest.mark.slow
def test_both_ends_may_be_bounds(bench):
    """With flat priors on the ends, the evidence of n rows is range^(2 - n) / (n-1)(n-2)."""
    text = """
    data { int N; vector[N] t; }
    parameters { real<upper=min(t)> low; real<lower=max(t)> high; }
    model { t ~ uniform(low, high); }"""
    times = np.append(TIMES, 6.0)

    def log_evidence(t):
        return (2 - len(t)) * np.log(np.ptp(t)) - np.log((len(t) - 1) * (len(t) - 2))

    exact = [log_evidence(times) - log_evidence(np.delete(times, i)) for i in range(len(times))]
    model = audited(bench, text, {"t": times})
    assert model.moved_units == {2, 10}
    assert_exact(scored(bench, model), exact)


@pytest.mark.slow
def test_a_truncation_may_start_at_the_bounded_parameter(bench):
    text = """
    data { int N; vector[N] t; }
    parameters { real<lower=0, upper=min(t)> start; }
    model { for (n in 1 : N) t[n] ~ exponential(2) T[start, ]; }"""

    def log_evidence(t):
        return np.log(integrate.quad(lambda at: np.prod(2 * np.exp(2 * (at - t))), 0, t.min())[0])

    exact = [log_evidence(TIMES) - log_evidence(np.delete(TIMES, i)) for i in range(len(TIMES))]
    assert_exact(scored(bench, audited(bench, text, {"t": TIMES})), exact)


@pytest.mark.slow
def test_a_bound_that_leaves_rows_impossible_is_refused(bench):
    text = program("", "real<lower=0, upper=max(t)> shift;", "t - shift ~ lognormal(mu, 0.5);")
    with pytest.raises(HeldoutError, match="impossible even within that bound"):
        audited(bench, text, {"t": TIMES})


@pytest.mark.slow
def test_a_diffusion_model_scores_each_time_with_its_choice(bench):
    text = """
    data { int N; vector[N] t; array[N] int upper_end; }
    parameters { real<lower=0, upper=min(t)> shift; }
    model {
      for (n in 1 : N) t[n] ~ wiener(1.5, shift, 0.5, upper_end[n] ? 0.8 : -0.8);
    }"""
    columns = {"t": TIMES, "upper_end": np.array([1, 1, 1, 0, 1, 0, 1, 1, 0, 1])}
    with pytest.raises(HeldoutError, match=r"set `response: \[t, upper_end\]`"):
        audited(bench, text, columns)

    def log_evidence(rows):
        """By Feller's series for the first passage of a Wiener process."""
        t, drift = TIMES[rows, None], np.where(columns["upper_end"], -0.8, 0.8)[rows, None]
        k = np.arange(1, 400)[:, None, None]
        shifts = (np.arange(500) + 0.5) / 500 * t.min()
        series = k * np.exp(-((k * np.pi / 1.5) ** 2) * (t - shifts) / 2) * np.sin(k * np.pi / 2)
        scale = np.pi / 1.5**2 * np.exp(-drift * 0.75 - drift**2 * (t - shifts) / 2)
        return np.log((scale * series.sum(axis=0)).prod(axis=0).mean() * t.min())

    rows = np.arange(len(TIMES))
    exact = [log_evidence(rows) - log_evidence(np.delete(rows, i)) for i in rows]
    assert_exact(scored(bench, audited(bench, text, columns, response=["t", "upper_end"])), exact)
