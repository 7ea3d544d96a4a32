"""The whole pipeline against closed forms, within the Monte Carlo error that it reports."""

import json

import numpy as np
import pytest
from scipy import stats

from closed_forms import (
    normal_crps,
    regression_loo,
    regression_posterior,
    regression_predictive,
    regression_score,
)
from projects import Project

N = 12
ROWS = np.arange(N)
RNG = np.random.default_rng(7)
x = np.round(np.linspace(-1, 1, N) + RNG.normal(0, 0.1, N), 3)
x[-1] = 3.0
y = np.round(1 + 2 * x + RNG.normal(size=N), 3)
y[-1] += 14  # an outlier with leverage: its fold is many standard deviations from the full fit
X = np.column_stack([np.ones(N), x])
GROUPS = np.array(list("abcd") * 3)
COLUMNS = {"y": y, "x": x, "g": GROUPS, "id": ROWS + 1}


def regression(*predictors):
    return {
        "stan": "regression.stan",
        "inputs": {"X": [1, *predictors], "sigma": 1, "prior_scale": 5},
    }


def assert_matches(project, model, truth):
    table, totals = project.pointwise(model), project.criteria(model)
    assert (table["status"] == "ok").all()
    assert totals["n"] == len(truth)
    # Where control variates leave almost nothing, what they leave is far from normal.
    assert (np.abs(table["elpd_exact"] - truth) < 4.5 * table["mcse_exact"] + 2e-4).all()
    assert abs(totals["elpd_exact"] - np.sum(truth)) < 4 * totals["mcse_exact"]
    assert totals["mcse_exact"] <= project.record(model)["refits"]["wanted_mcse"] <= 0.25


@pytest.fixture(scope="module")
def loo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("loo"))
    project.write(COLUMNS, models={"line": regression("x"), "flat": regression()}).run()
    return project


def test_loo_with_an_outlier(loo):
    assert_matches(loo, "line", regression_loo(X, y))
    assert_matches(loo, "flat", regression_loo(X[:, :1], y))
    assert (loo.pointwise("line")["method"] == "refit").all()


def test_the_outlier_defeats_psis_and_a_plain_refit(loo):
    outlier, truth = loo.pointwise("line").iloc[-1], regression_loo(X, y)[-1]
    assert outlier["pareto_k"] > 0.7
    assert outlier["elpd_psis"] > truth + 2 and outlier["elpd_plain"] < truth - 1
    refits = loo.record("line")["refits"]
    assert refits["intermediate"] > 0 and refits["controlled"] and not refits["unbridged"]


def test_lppd_and_waic(loo):
    table, fitted = loo.pointwise("flat"), regression_predictive(X[:, :1], y, ROWS, ROWS)
    variance, residual = np.diag(fitted.cov) - 1, y - fitted.mean
    lppd = stats.norm.logpdf(residual, scale=np.sqrt(1 + variance))
    p_waic = variance**2 / 2 + residual**2 * variance
    np.testing.assert_allclose(table["lppd"][:-1], lppd[:-1], atol=0.15)
    np.testing.assert_allclose(table["p_waic"], p_waic, rtol=0.2)
    np.testing.assert_allclose(table["elpd_waic"], table["lppd"] - table["p_waic"])


def test_parameters_are_summarised_and_named_after_their_inputs(loo):
    table = loo.table("parameters").query("model == 'line' and not derived")
    mean, sd = regression_posterior(X, y)
    assert list(table["parameter"]) == ["beta[1]", "beta[2]"] and list(table["input"]) == ["1", "x"]
    error = sd / np.sqrt(table[["ess_bulk", "ess_tail"]].min(axis=1))
    assert (abs(table["mean"] - mean) < 4 * error).all() and (
        abs(table["sd"] - sd) < 4 * error
    ).all()
    assert (abs(table["upper"] - mean - 1.645 * sd) < 4 * 2.1 * error).all()


def test_each_row_moves_the_coefficients_as_far_as_it_should(loo):
    mean, sd = regression_posterior(X, y)
    truth = (
        np.array([regression_posterior(X[i != ROWS], y[i != ROWS])[0] - mean for i in ROWS]) / sd
    )
    table = loo.table("influence").query("model == 'line'")
    assert table.groupby("parameter")["unit"].first().to_dict() == {"beta[1]": N, "beta[2]": N}
    # Four Monte Carlo errors of a mean, and of the sd that it is measured in.
    shift = table.pivot(index="unit", columns="parameter", values="shift")
    np.testing.assert_allclose(shift, truth, rtol=0.08, atol=0.15)


def test_scores_of_the_held_out_predictions(loo):
    truth = {}
    for name, design in (("line", X), ("flat", X[:, :1])):
        folds = [regression_predictive(design, y, ROWS[i != ROWS], [i]) for i in ROWS]
        mean, variance = np.array([(fold.mean[0], fold.cov[0, 0]) for fold in folds]).T
        truth[name] = {
            "crps_cv": normal_crps(y, mean, np.sqrt(variance)),
            "mae_cv": abs(y - mean),
            "r2_cv": 1 - (y - mean) ** 2 / y.var(),
        }
    # A fold's mean is known to about 0.06, and a mean over the folds to about 0.02.
    for row in loo.table("differences").query("criterion != 'mse_cv'").itertuples():
        own, best = (truth[name][row.criterion] for name in (row.model, row.best))
        assert row.value == loo.criteria(row.model)[row.criterion]
        assert (row.value, row.diff) == pytest.approx((own.mean(), (own - best).mean()), abs=0.08)
        if row.criterion != "r2_cv":
            assert row.se_diff == pytest.approx(stats.sem(own - best), abs=0.04)
    assert len(loo.table("differences")) == 8


def test_aic_and_bic_are_at_the_least_squares_fit(loo):
    residual = y - X @ np.linalg.lstsq(X, y)[0]
    deviance = -2 * stats.norm.logpdf(residual).sum()
    assert loo.criteria("line")["aic"] == pytest.approx(deviance + 4, abs=1e-4)
    assert loo.criteria("line")["bic"] == pytest.approx(deviance + 2 * np.log(N), abs=1e-4)


def test_held_out_predictions_stay_right_where_psis_fails(loo):
    table = loo.table("predictions").query("model == 'line'")
    held_out = [regression_predictive(X, y, ROWS[i != ROWS], [i]) for i in ROWS]
    mean, sd = np.array([(d.mean[0], np.sqrt(d.cov[0, 0])) for d in held_out]).T
    np.testing.assert_allclose((table["mean_cv"] - mean) / sd, 0, atol=0.12)
    np.testing.assert_allclose((table["upper_cv"] - mean) / sd, 1.645, atol=0.25)
    np.testing.assert_allclose(table["pit"], stats.norm.cdf(y, mean, sd), atol=0.05)
    fitted = regression_predictive(X, y, ROWS, ROWS).mean
    assert loo.criteria("line")["mse_cv"] == pytest.approx(np.mean((y - mean) ** 2), rel=0.03)
    assert loo.criteria("line")["mse"] == pytest.approx(np.mean((y - fitted) ** 2), rel=0.03)


def test_the_comparison_is_paired(loo):
    difference = regression_loo(X[:, :1], y) - regression_loo(X, y)
    worse = loo.table("comparison").query("method == 'exact' and model == 'flat'").iloc[0]
    assert worse["rank"] == 2
    assert worse["elpd_diff"] == pytest.approx(difference.sum(), abs=4 * worse["mcse_diff"])
    assert worse["se_diff"] == pytest.approx(np.sqrt(N * difference.var(ddof=1)), rel=0.01)


def test_beta_binomial(project):
    trials, successes = np.array([10, 12, 8, 15, 30, 9, 11]), np.array([3, 4, 2, 5, 28, 3, 0])
    models = {"coin": {"stan": "beta_binomial.stan"}}
    project.write({"trials": trials, "y": successes}, models=models).run()
    failures = trials - successes
    a, b = 2 + successes.sum() - successes, 3 + failures.sum() - failures
    assert_matches(project, "coin", stats.betabinom.logpmf(successes, trials, a, b))


@pytest.mark.parametrize("cv", [{"scheme": "kfold", "k": N}, {"scheme": "group", "by": "id"}])
def test_folds_of_one_are_loo(project, cv):
    project.write(COLUMNS, cv=cv, models={"line": regression("x")}).run()
    assert_matches(project, "line", regression_loo(X, y))
    assert project.pointwise("line")["unit"].tolist() == list(range(1, N + 1))


def test_k_fold_scores_each_point_alone(project):
    cv = {"scheme": "kfold", "k": 3, "stratify": "g"}
    project.write(COLUMNS, cv=cv, models={"line": regression("x")}).run()
    fold = project.pointwise("line")["fold"].to_numpy()
    assert all(sorted(GROUPS[fold == f]) == list("abcd") for f in (1, 2, 3))
    assert_matches(
        project, "line", [regression_score(X, y, ROWS[fold != fold[i]], [i]) for i in ROWS]
    )


def test_groups_are_scored_jointly(project):
    project.write(
        COLUMNS, cv={"scheme": "group", "by": "g"}, models={"line": regression("x")}
    ).run()
    truth = [regression_score(X, y, ROWS[g != GROUPS], ROWS[g == GROUPS]) for g in "abcd"]
    assert_matches(project, "line", truth)
    assert project.pointwise("line")["unit"].tolist() == list("abcd")
    assert project.criteria("line")["se_exact"] == pytest.approx(
        2 * np.std(truth, ddof=1), rel=0.01
    )


def test_k_fold_by_group_scores_each_group_given_the_other_folds(project):
    cv = {"scheme": "kfold", "k": 2, "by": "g"}
    project.write(COLUMNS, cv=cv, models={"line": regression("x")}).run()
    table = project.pointwise("line")
    fold = table.set_index("unit")["fold"][GROUPS].to_numpy()
    assert sorted(table["fold"]) == [1, 1, 2, 2]
    truth = [
        regression_score(X, y, ROWS[fold != fold[i]], ROWS[GROUPS[i] == GROUPS]) for i in range(4)
    ]
    assert_matches(project, "line", truth)
    said = "all the rows of a new g together from the other 1 of 2 random folds of whole g groups"
    assert said in (project.results / "report.html").read_text("utf-8")


def test_json_of_a_response_and_of_its_log_compare_through_a_table(project):
    models = {}
    for name, response in (("plain", np.exp(y / 10)), ("logged", y / 10)):
        data = {"X": X.tolist(), "y": response.tolist(), "sigma": 1, "prior_scale": 5}
        (project.folder / f"{name}.json").write_text(json.dumps(data))
        models[name] = {"stan": "regression.stan", "data": f"{name}.json"}
    columns, cv = {"weight": np.exp(y / 10), "g": GROUPS}, {"scheme": "group", "by": "g"}
    project.write(columns, data=None, table="data.csv", cv=cv, models=models).run()
    splits = [(ROWS[g != GROUPS], ROWS[g == GROUPS]) for g in "abcd"]
    assert_matches(project, "plain", [regression_score(X, np.exp(y / 10), *s) for s in splits])
    logged = [regression_score(X, y / 10, *s) - y[s[1]].sum() / 10 for s in splits]
    assert_matches(project, "logged", logged)
    assert list(project.table("observations")) == ["unit", "row", "g", "weight"]


def test_the_users_own_folds_among_filtered_rows(project):
    fold, kept = np.array([7, 3, 3, 9, 7, 7, 9, 3, 9, 9, 3, 7]), ROWS[GROUPS != "b"]
    cv, models = {"scheme": "kfold", "folds": "block"}, {"line": regression("x")}
    project.write(COLUMNS | {"block": fold}, cv=cv, filter='g != "b"', models=models).run()
    table = project.pointwise("line")
    assert table["fold"].tolist() == fold[kept].tolist()
    assert table["unit"].tolist() == (kept + 1).tolist()
    truth = [regression_score(X, y, kept[fold[kept] != fold[i]], [i]) for i in kept]
    assert_matches(project, "line", truth)
    page = (project.results / "report.html").read_text("utf-8")
    assert "3 that the column block gives" in page and "which left out 3 rows" in page


@pytest.mark.parametrize("by", [None, pytest.param("g", marks=pytest.mark.slow)])
def test_a_test_set_is_scored_given_the_training_rows_alone(project, by):
    cv = {"scheme": "holdout", "test": 'g == "b" or g == "d"', "by": by}
    project.write(COLUMNS, cv=cv, models={"line": regression("x")}).run()
    units = [ROWS[1::4], ROWS[3::4]] if by else ROWS[1::2, None]
    assert_matches(project, "line", [regression_score(X, y, ROWS[::2], unit) for unit in units])
    assert sorted(project.table("predictions")["row"]) == (ROWS[1::2] + 1).tolist()
    assert "from the 6 rows outside it" in (project.results / "report.html").read_text("utf-8")


@pytest.mark.parametrize("horizon", [1, 3])
def test_forecasts_of_an_autoregression(project, horizon):
    series = [0.0]
    for shock in np.random.default_rng(3).normal(size=19):
        series.append(round(1 + 0.6 * series[-1] + shock, 3))
    cv = {"scheme": "future", "min_train": 6, "horizon": horizon}
    project.write({"y": series}, cv=cv, models={"ar": {"stan": "autoregression.stan"}}).run()
    lagged, later = np.column_stack([np.ones(19), series[:-1]]), series[1:]
    truth = [
        regression_score(lagged, later, np.arange(t), np.arange(t, t + horizon))
        for t in range(5, 20 - horizon)
    ]
    assert_matches(project, "ar", truth)
    assert project.pointwise("ar")["unit"][0] == 7
    assert np.isnan(project.criteria("ar")["elpd_waic"])


def test_forecasts_follow_the_dates_not_the_rows(project):
    order = np.random.default_rng(0).permutation(N)
    columns = {"y": y[order], "x": x[order], "day": [f"{20 + i}/01/2024" for i in order]}
    cv = {"scheme": "future", "min_train": 4, "order_by": "day"}
    project.write(columns, cv=cv, models={"line": regression("x")}).run()
    assert_matches(project, "line", [regression_score(X, y, ROWS[:t], [t]) for t in range(4, N)])


def test_refitting_less_is_never_called_exact(project):
    project.write(COLUMNS, cv={"refit": "none"}, models={"line": regression("x")}).run()
    table = project.pointwise("line")
    high = table["pareto_k"] > 0.7
    assert table["elpd_exact"].isna().all() and high.any() and not high.all()
    assert (table["status"] == np.where(high, "high_k", "ok")).all()
    assert set(project.table("comparison")["method"]) == {"psis", "waic"}

    project.update(cv={"refit": "unreliable"}).run()
    totals = project.criteria("line")
    refitted = project.pointwise("line")["method"] == "refit"
    assert refitted[high].all() and not refitted[table["pareto_k"] < 0.4].any()
    assert set(project.table("comparison")["method"]) == {"psis+refit", "psis", "waic"}
    assert abs(totals["elpd_exact"] - regression_loo(X, y).sum()) < 4 * totals["mcse_exact"] <= 1


def test_rows_that_psis_barely_vouches_for_are_refitted_or_counted(project):
    """Many rows far from the line: importance sampling is noisy, and smoothing it is biased."""
    rng = np.random.default_rng(1)
    columns = {"x": rng.normal(size=60), "y": 5 * rng.normal(size=60)}
    project.write(columns, cv={"refit": "unreliable"}, models={"line": regression("x")}).run()
    truth = regression_loo(np.column_stack([np.ones(60), columns["x"]]), columns["y"])
    table, refits = project.pointwise("line"), project.record("line")["refits"]
    assert_matches(project, "line", truth)
    doubted = (table["method"] == "refit") & (table["pareto_k"] < 0.7)
    assert doubted.any() and (table["method"] == "psis").sum() > 30
    assert project.criteria("line")["mcse_exact"] > abs(refits["bias"]) > 0
    assert "likely bias" in (project.results / "report.html").read_text("utf-8")


def test_a_budget_that_ends_is_reported(project):
    models = {"flat": regression()}
    sampler = {"chains": 1, "iter_warmup": 100, "iter_sampling": 100}
    project.write({"y": y[:6]}, cv={"mcse": 1e-6}, sampler=sampler, models=models)
    assert "budget" in project.run().lower()
    assert not project.record("flat")["refits"]["met"]


LAST_ROW_ALONE = {"x": [0] * 7 + [1], "y": [8.7, 9.4, 9.1, 8.5, 9.6, 9.0, 8.8, 3.1]}


def test_replicates_that_overflow_in_a_fold_cost_only_its_predictions(project):
    models = {"fragile": {"stan": "fragile.stan", "inputs": {"squared": 0, "b_scale": 5}}}
    project.write(LAST_ROW_ALONE, models=models).run()
    design = np.column_stack([np.ones(8), LAST_ROW_ALONE["x"]])
    assert_matches(project, "fragile", regression_loo(design, LAST_ROW_ALONE["y"], sigma=0.5))
    assert project.table("predictions")["mean_cv"].isna().tolist() == [False] * 7 + [True]


@pytest.mark.parametrize("squared", [0, 1], ids=["improper", "second mode"])
def test_a_fold_that_stays_bad_is_no_result(project, squared):
    # The full posterior has all its mass at a > 0; start there, as its user would.
    sampler = {"inits": {"a": 3}} if squared else {}
    models = {
        "fragile": {"stan": "fragile.stan", "inputs": {"squared": squared, "b_scale": squared}}
    }
    project.write(LAST_ROW_ALONE, sampler=sampler, models=models).run()
    table = project.pointwise("fragile")
    assert table["status"].iloc[-1] == "failed" and np.isnan(table["elpd_exact"].iloc[-1])
    assert np.isnan(project.criteria("fragile")["elpd_exact"])
    assert "8" in project.record("fragile")["absent"]["elpd_exact"]
    assert project.table("comparison").query("method == 'exact'")["rank"].isna().all()


def test_a_full_fit_that_has_not_converged_gives_no_confident_verdict(project):
    stuck = {"iter_warmup": 0, "adapt_engaged": False, "step_size": 1e-4, "max_treedepth": 2}
    models = {"line": regression("x") | {"sampler": stuck}, "flat": regression()}
    project.write(COLUMNS, cv={"refit": "none"}, models=models).run()
    comparison = project.table("comparison")
    assert not comparison["clear"].any()
    assert comparison["verdict"].str.contains("not converged").all()
    assert (project.pointwise("line")["status"] == "unconverged").all()
