"""Each example teaches what its page says."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import betaln

from browser import assert_page_is_sound
from closed_forms import regression_loo, regression_predictive, regression_score
from heldout.cli.main import EXAMPLES as NAMES
from projects import PROGRAMS

EXAMPLES = Path(__file__).parents[2] / "examples"
POLYNOMIALS = {"sigma": 0.5, "prior_scale": 10}
FACTORS = {"intercept": "", "a_only": "a", "a_and_b": "ab", "all_four": "abcd"}
COIN_PRIORS = {"fair": 5000, "learned": 1}


def script(path):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / path)))


def data_of(example):
    return pd.read_csv(EXAMPLES / example / "data.csv")


def run(project, example):
    """The example's criteria, from a run whose every fit and fold is sound."""
    done = project.heldout("init", "--example", example)
    assert done.returncode == 0, done.stdout
    assert "Warning" not in project.run()
    pointwise = project.table("pointwise")
    assert set(pointwise["status"]) == {"ok"} and set(pointwise["method"]) == {"refit"}
    assert_page_is_sound(project.results / "report.html")
    return project.table("criteria").set_index("model")


def assert_within_monte_carlo_error(criteria, expected):
    assert (criteria["mcse_exact"] <= 0.1).all()
    errors = (criteria["elpd_exact"] - pd.Series(expected)) / criteria["mcse_exact"]
    assert (errors.abs() < 4).all(), errors


def test_every_example_is_offered_and_has_a_page():
    projects = {path.name for path in EXAMPLES.iterdir() if path.is_dir()} - {"notebook"}
    assert projects == set(NAMES) - {"stackloss"}
    assert {path.stem for path in (EXAMPLES.parent / "docs/examples").glob("*.md")} == set(NAMES)


@pytest.mark.parametrize("example", ["overfitting", "known-truth"])
def test_the_regression_program_is_the_one_that_the_closed_forms_describe(example):
    ours, theirs = (folder / "regression.stan" for folder in (EXAMPLES / example, PROGRAMS))
    assert ours.read_text() == theirs.read_text()


@pytest.mark.slow
def test_stackloss_row_21_strains_the_normal_model(project):
    run(project, "stackloss")
    normal, student = (project.pointwise(m).set_index("unit") for m in ("normal", "student_t"))
    assert normal["pareto_k"].idxmax() == (normal["lppd"] - normal["elpd_exact"]).idxmax() == 21
    assert normal.at[21, "pareto_k"] > 0.7 > student["pareto_k"].max()
    assert "cannot be told apart" in (project.results / "report.html").read_text("utf-8")


def polynomial_scores():
    data = data_of("overfitting")
    rows, y, scores = np.arange(len(data)), data["y"].to_numpy(), {}
    for degree in range(7):
        X = np.vander(data["x"], degree + 1)
        scores[f"degree_{degree}"] = {
            "lppd": sum(regression_score(X, y, rows, [i], **POLYNOMIALS) for i in rows),
            "mse": np.mean((y - regression_predictive(X, y, rows, rows, **POLYNOMIALS).mean) ** 2),
            "elpd_exact": regression_loo(X, y, **POLYNOMIALS).sum(),
        }
    return pd.DataFrame(scores).T


def assert_overfits(table):
    assert (np.diff(table["lppd"]) > 0).all() and (np.diff(table["mse"]) < 0).all()
    assert table["elpd_exact"].idxmax() == "degree_2"


def test_overfitting_in_closed_form():
    table = polynomial_scores()
    assert_overfits(table)
    assert (np.diff(table["elpd_exact"])[2:] < 0).all()


@pytest.mark.slow
def test_overfitting_in_the_pipeline(project):
    criteria, expected = run(project, "overfitting"), polynomial_scores()
    assert_within_monte_carlo_error(criteria, expected["elpd_exact"])
    assert_overfits(criteria.loc[expected.index])


@pytest.fixture(scope="module")
def study():
    return script("known-truth/study.py")


@pytest.fixture(scope="module")
def models(study):
    return study.read_models(EXAMPLES / "known-truth/config.yaml")


def factor_design(data, name):
    return np.column_stack([np.ones(len(data)), data[list(FACTORS[name])]])


def factor_loo():
    data = data_of("known-truth")
    return {name: regression_loo(factor_design(data, name), data["y"]).sum() for name in FACTORS}


def test_the_studys_closed_forms_are_the_textbook_ones(study, models):
    data = data_of("known-truth")
    table, rows = study.this_data(models, data), np.arange(len(data))
    assert table["closed_loo"].to_dict() == pytest.approx(factor_loo())
    for name in FACTORS:
        X, y = factor_design(data, name), data["y"].to_numpy()
        lppd = sum(regression_score(X, y, rows, [i]) for i in rows)
        squares = y @ y - y @ X @ np.linalg.solve(X.T @ X, X.T @ y)
        aic = squares + len(y) * np.log(2 * np.pi) + 2 * X.shape[1]
        assert list(table.loc[name, ["closed_lppd", "closed_aic"]]) == pytest.approx([lppd, aic])


def test_the_true_elpd_is_the_score_on_new_rows(study, models):
    data, rng = data_of("known-truth"), np.random.default_rng(0)
    new = pd.DataFrame(rng.choice([-1, 1], (200_000, 4)), columns=list("abcd"))
    y = rng.normal(1 + new["a"] + 0.5 * new["b"])
    for model in models.values():
        fit = study.Fit(model, data)
        scores = len(data) * stats.norm.logpdf(y, *fit.predictive(model.design(new)))
        assert fit.true_elpd() == pytest.approx(scores.mean(), abs=4 * stats.sem(scores))


def test_the_highest_elpd_is_the_lowest_divergence(study, models):
    table = study.this_data(models, data_of("known-truth"))
    entropy = np.log(2 * np.pi * np.e) / 2
    assert_allclose(table["true_elpd"], -30 * (entropy + table["kl_divergence"]), rtol=1e-6)
    assert table["true_elpd"].idxmax() == table["kl_divergence"].idxmin() == "a_and_b"


def test_only_lppd_is_biased_for_a_model_that_holds_the_truth(study, models):
    scores = study.replicate(
        {name: models[name] for name in ("a_and_b", "all_four")}, data_sets=200
    )
    table = study.errors(scores)
    for (criterion, name), row in table.iterrows():
        # In-sample optimism is about one nat a parameter, less a little for the wider predictive.
        expected = 0.9 * len(models[name].X) if criterion == "LPPD" else 0
        assert row["bias"] == pytest.approx(expected, abs=4 * row["se_bias"])
        # Each of 30 log scores has a variance near 1/2.
        assert row["spread"] == pytest.approx(np.sqrt(15), rel=0.25)
    chosen = table["chosen"].xs("all_four", level="model")
    assert chosen["LPPD"] > 0.6 and (chosen.drop("LPPD") < 0.25).all()


@pytest.mark.slow
def test_known_truth_in_the_pipeline(project):
    assert_within_monte_carlo_error(run(project, "known-truth"), factor_loo())
    table = project.table("truth/this_data")
    assert_allclose(table["aic"], table["closed_aic"], atol=1e-4)
    # With these draws, the Monte Carlo error of LPPD is 0.03 or less.
    assert_allclose(table["lppd"], table["closed_lppd"], atol=0.12)
    errors = project.table("truth/errors").set_index(["criterion", "model"])
    assert errors["chosen"].unstack().idxmax(axis=1).to_dict() == {
        "LPPD": "all_four",
        **dict.fromkeys(["AIC", "WAIC", "PSIS-LOO", "Exact LOO"], "a_and_b"),
    }
    assert "KL divergence" in (project.results / "truth/study.svg").read_text("utf-8")


def coin_loo():
    """Each round's probability, as a ratio of marginal likelihoods."""
    heads = data_of("coin")["heads"].to_numpy()
    orders = stats.binom.logpmf(heads, 10, 0.5) + 10 * np.log(2)
    scores = {}
    for name, prior in COIN_PRIORS.items():
        a, b = prior + heads.sum(), prior + (10 - heads).sum()
        scores[name] = (orders + betaln(a, b) - betaln(a - heads, b - 10 + heads)).sum()
    return scores


def test_the_coins_binomial_values():
    table = script("coin/scores.py").against_the_truth()
    assert_allclose(table["expected_log_score"], [-2.0549, -1.8536], atol=5e-5)
    assert_allclose(table["kl_divergence"], [6 * np.log(1.2) + 4 * np.log(0.8), 0], atol=1e-12)


def test_the_coins_closed_forms():
    closed_forms, heads = script("coin/scores.py").closed_forms, data_of("coin")["heads"].to_numpy()
    config = yaml.safe_load((EXAMPLES / "coin/config.yaml").read_text("utf-8"))
    found = {name: closed_forms(heads, **m["inputs"]) for name, m in config["models"].items()}
    assert {name: row["closed_loo"] for name, row in found.items()} == pytest.approx(coin_loo())
    assert 30 * -2.0549 < found["fair"]["true_elpd"] < found["learned"]["true_elpd"] < 30 * -1.8536


@pytest.mark.slow
def test_coin_in_the_pipeline(project):
    assert_within_monte_carlo_error(run(project, "coin"), coin_loo())
    text = (project.results / "scores.txt").read_text()
    assert all(value in text for value in ("-2.0549", "-1.8536", f"{coin_loo()['learned']:.3f}"))


def win_stay_scores(trials):
    """Each subject's log probability given the others, from the counts of stays and switches."""
    before = trials.groupby("subject").shift().dropna()
    stays = trials["choice"][before.index] == before["choice"]
    counts = pd.crosstab(trials["subject"], [before["reward"], stays]).to_numpy().reshape(-1, 2, 2)
    everyone = 1 + counts.sum(axis=0)
    others = everyone - counts
    ratios = betaln(*everyone.T) - betaln(others[..., 0], others[..., 1])
    return ratios.sum(axis=1) + np.log(0.5)


@pytest.mark.slow
def test_bandit_runs_from_its_long_table(project):
    criteria, trials = run(project, "bandit"), pd.read_csv(EXAMPLES / "bandit/trials.csv")
    table = project.pointwise("win_stay")
    assert table["unit"].tolist() == sorted(set(trials["subject"]))
    errors = (table["elpd_exact"] - win_stay_scores(trials)).abs()
    assert (errors < 4.5 * table["mcse_exact"] + 2e-4).all()
    assert criteria.at["delta_rule", "elpd_exact"] > criteria.at["win_stay", "elpd_exact"] + 10
