"""Cells that pad an array are never points, and are never fitted."""

import numpy as np
import pytest

from heldout.core.errors import HeldoutError
from panels import COLUMNS, GROUP, PADDED, RAGGED, ROWS, X, Y
from projects import PROGRAMS

PANEL = (PROGRAMS / "panel.stan").read_text()
MEAN = "beta[1] + beta[2] * x[s, t] + beta[3] * u[s]"
slow = pytest.mark.slow


def audited(bench, program=PANEL, inputs=PADDED, columns=COLUMNS, **keys):
    prepared = bench.prepare(program, columns, inputs=inputs, **keys)
    return bench.audit(bench.sample(prepared, prepared.plan.fold_program))


def with_log_lik(declaration, body):
    return f"{PANEL} generated quantities {{ {declaration}; for (s in 1:S) {{ {body} }} }}"


def assert_scores(model, rows_of_units, x=X):
    """Each unit's entries add up to the density of these rows."""
    beta = model.draws["beta"][:, 0, 0]
    by_row = -0.5 * (Y - x @ beta) ** 2 - 0.5 * np.log(2 * np.pi)
    found = [model.likelihood.of_fit(unit.scored)[0] for unit in model.scheme.units]
    np.testing.assert_allclose(found, [by_row[rows].sum() for rows in rows_of_units], rtol=1e-4)
    assert model.scored_rows == [tuple(rows + 1) for rows in rows_of_units]
    assert not model.findings.trusted


def test_a_derived_likelihood_has_a_point_for_each_row(bench):
    model = audited(bench)
    assert_scores(model, ROWS[:, None])
    assert model.findings.point.count(-1) == 4 * 5 - len(ROWS)


def test_padding_that_is_fitted_is_refused(bench):
    with pytest.raises(HeldoutError, match=r"fits the padding of `y`.*\{sizes: subject\}"):
        audited(bench, inputs=PADDED | {"length": [5, 5, 5, 5]})


@slow
@pytest.mark.parametrize(
    ("declaration", "place", "last"),
    [("matrix[S, T] log_lik", "s, t", "T"), ("array[T, S] real log_lik", "t, s", "length[s]")],
)
def test_an_own_log_lik_may_hold_anything_at_the_padding(bench, declaration, place, last):
    body = f"for (t in 1:{last}) log_lik[{place}] = normal_lpdf(y[s, t] | {MEAN}, 1);"
    assert_scores(audited(bench, with_log_lik(declaration, body)), ROWS[:, None])


@slow
def test_an_entry_for_each_group_makes_groups_the_points(bench):
    body = f"for (t in 1:length[s]) log_lik[s] += normal_lpdf(y[s, t] | {MEAN}, 1);"
    model = audited(bench, with_log_lik("vector[S] log_lik = rep_vector(0, S)", body))
    assert_scores(model, [ROWS[name == GROUP] for name in np.unique(GROUP)])
    assert model.task.description == "predicting each subject from all the others"


@slow
def test_a_value_that_marks_padding_must_be_given(bench):
    program = PANEL.replace("1 : length[s])", "1 : T) if (y[s, t] != -99)")
    with pytest.raises(HeldoutError, match="give that as `fill`"):
        audited(bench, program)
    marked = PADDED | {"y": PADDED["y"] | {"fill": -99}}
    assert_scores(audited(bench, program, marked), ROWS[:, None])


@slow
def test_forecasts_of_padded_series_follow_order_by(bench):
    program = PANEL.replace("x[s, t]", "(t > 1 ? y[s, t - 1] : 0)")
    inputs = PADDED | {"length": {"sizes": "subject", "order_by": "time"}}
    cv = {"scheme": "future", "order_by": "time", "min_train": 6}
    lagged, in_time = X.copy(), np.argsort(COLUMNS["time"])
    for rows in (in_time[GROUP[in_time] == name] for name in set(GROUP)):
        lagged[rows, 1] = [0, *Y[rows[:-1]]]
    assert_scores(audited(bench, program, inputs, cv=cv), in_time[6:, None], lagged)
    with pytest.raises(HeldoutError, match="help to predict earlier"):
        audited(bench, program, cv=cv)


@slow
def test_a_summary_of_the_response_leaks_as_much_in_any_arrangement(bench):
    centred = {"y": "y - mean(y)"}
    inputs = centred | {"X": [1, "x", "u"], "sigma": 1, "prior_scale": 5}
    flat = audited(bench, PROGRAMS / "regression.stan", inputs).findings.leak
    padded = PADDED | {"y": {"pad": centred["y"], "by": "subject"}}
    for program, inputs in ((PANEL, padded), (PROGRAMS / "ragged.stan", RAGGED | centred)):
        assert abs(flat) > 0.002
        assert audited(bench, program, inputs).findings.leak == pytest.approx(flat, rel=0.3)


@slow
def test_a_learners_first_choice_is_not_taken_for_a_censored_one(bench):
    program = (PROGRAMS.parents[1] / "examples/bandit/delta_rule.stan").read_text()
    columns = {"subject": GROUP, "choice": 1 + (Y > 0), "reward": np.sign(X[:, 1])}
    inputs = {"Tsubj": {"sizes": "subject"}, "choice": {"pad": "choice", "by": "subject"}}
    inputs["outcome"] = {"pad": "reward", "by": "subject"}
    model = audited(bench, program.replace("inv_logit", "Phi_approx"), inputs, columns)
    assert len(model.scheme.units) == 4 and not model.findings.probabilities


def test_each_groups_least_response_may_bound_a_parameter(bench):
    program = PANEL.replace("vector[3] beta;", "vector[3] beta; vector<upper=u>[S] shift;")
    program = program.replace(f"normal({MEAN}, 1)", "pareto_type_2(shift[s], exp(beta[1]), 3)")
    inputs = PADDED | {"u": {"summary": "min(y)", "by": "subject"}}
    plan = bench.prepare(program, COLUMNS | {"y": np.exp(Y)}, inputs=inputs).plan
    assert plan.roles.bounded == ["shift"] and list(plan.bounds.given) == ["u"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"u": {"summary": "mean(y)", "by": "subject"}}, r"`u` is computed from the response"),
        ({"u": {"summary": "sum(y > 0)", "by": "subject"}}, r"`u` is computed from the response"),
        ({"u": {"value": "usual", "by": "subject"}}, "each group's mean of the response"),
        ({"u": {"value": "scale(usual)", "by": "subject"}}, "each group's mean of the response"),
        ({"x": {"pad": "usual", "by": "subject"}}, "each group's mean of the response"),
        ({"x": {"pad": "y > 0", "by": "subject"}}, r"`x` is computed from the response"),
        ({"length": {"sizes": "subject", "order_by": "y"}}, "computed from the response"),
    ],
)
def test_group_values_may_not_give_the_response_away(bench, inputs, message):
    usual = [Y[name == GROUP].mean().round(3) for name in GROUP]
    with pytest.raises(HeldoutError, match=message):
        bench.prepare(PANEL, COLUMNS | {"usual": usual}, inputs=PADDED | inputs)


def test_the_lengths_are_not_suggested_as_the_response(bench):
    program = """
    data { int S; int T; array[S] int length; array[S, T] int pumps; }
    transformed data {
      array[S, T, 3] int pumped;
      for (s in 1:S) for (t in 1:length[s]) for (k in 1:3) {
        if (k <= pumps[s, t]) pumped[s, t, k] = 1; else pumped[s, t, k] = 0;
      }
    }
    parameters { real a; }
    model {
      for (s in 1:S) for (t in 1:length[s]) for (k in 1:pumps[s, t] + 1)
        pumped[s, t, k] ~ bernoulli_logit(a);
    }"""
    inputs = {"length": {"sizes": "subject"}, "pumps": {"pad": "y > 0", "by": "subject"}}
    with pytest.raises(HeldoutError, match="Set `response: pumps`"):
        bench.prepare(program, COLUMNS, inputs=inputs)
