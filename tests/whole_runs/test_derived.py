"""Whole runs of programs that have no log_lik, against closed forms."""

import html
import json
import subprocess

import numpy as np
import pytest
from scipy import stats

from closed_forms import regression_loo, regression_predictive
from heldout.cmdstan.compile import compile_program
from projects import Project

N = 10
ROWS = np.arange(N)
RNG = np.random.default_rng(5)
x = RNG.normal(size=N).round(3)
X = np.column_stack([np.ones(N), x])
y = np.exp(1 + 0.5 * x + RNG.normal(size=N)).round(3)
LOGGED = """data { int N; vector[N] x; vector<lower=0>[N] y; }
transformed data { vector[N] log_y = log(y); }
parameters { real a; real b; }
model {
  [a, b] ~ normal(0, 5);
  log_y ~ normal(a + b * x, 1);
}"""


def run(folder, program, columns, **keys):
    project = Project(folder).write(columns, models={"m": {"stan": "m.stan", **keys}})
    (project.folder / "m.stan").write_text(program)
    project.run()
    return project


def assert_matches(project, truth):
    table = project.pointwise("m")
    assert (table["status"] == "ok").all()
    assert (np.abs(table["elpd_exact"] - truth) < 4.5 * table["mcse_exact"] + 2e-4).all()


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    return run(tmp_path_factory.mktemp("logged"), LOGGED, {"x": x, "y": y})


def test_a_response_that_the_program_logs_is_scored_on_its_own_scale(logged):
    assert (x < y).all() and x.min() < 0  # so the audit may mistake `x` for where `y` ends
    assert_matches(logged, regression_loo(X, np.log(y)) - np.log(y))
    assert "log_lik" not in logged.record("m")["program"]


def test_aic_needs_no_log_lik(logged):
    residual = np.log(y) - X @ np.linalg.lstsq(X, np.log(y))[0]
    deviance = -2 * (stats.norm.logpdf(residual) - np.log(y)).sum()
    assert logged.criteria("m")["aic"] == pytest.approx(deviance + 4, abs=1e-4)


def test_held_out_predictions_are_on_the_scale_of_the_data(logged):
    held_out = [regression_predictive(X, np.log(y), ROWS[i != ROWS], [i]) for i in ROWS]
    pit = [
        stats.norm.cdf(np.log(y[i]), d.mean[0], d.cov[0, 0] ** 0.5) for i, d in enumerate(held_out)
    ]
    # A share of 1,000 or more draws has a standard error of 0.016 at most.
    np.testing.assert_allclose(logged.table("predictions")["pit"], pit, atol=0.06)


def test_check_and_the_report_give_the_same_account(logged):
    printed = logged.heldout("check").stdout
    assert "Likelihood of y, with a Jacobian added:\n    line 6: log_y ~ normal(" in printed
    assert "Prior:\n    line 5: [a, b] ~ normal(0, 5);" in printed
    block = logged.record("m")["derived"]["stan"]
    assert block.startswith("generated quantities {") and block not in printed
    assert block in logged.heldout("check", "--show-stan").stdout
    page = html.unescape((logged.results / "report.html").read_text("utf-8"))
    assert block in page and "likelihood of y, with a Jacobian added" in page


def test_a_supplied_fit_needs_no_log_lik(logged, toolchain, tmp_path):
    executable = compile_program(toolchain, logged.record("m")["program"])
    (tmp_path / "given.json").write_text(json.dumps({"N": N, "x": list(x), "y": list(y)}))
    arguments = "sample num_chains=4 data file=given.json random seed=1 output file=chain.csv"
    subprocess.run([executable, *arguments.split()], cwd=tmp_path, check=True, capture_output=True)
    project = run(tmp_path, LOGGED, {"x": x, "y": y}, fit="chain*.csv")
    assert project.record("m")["fit"]["supplied"]
    assert_matches(project, regression_loo(X, np.log(y)) - np.log(y))


@pytest.mark.slow
def test_censored_rows_are_scored_by_their_tails_and_have_no_error(tmp_path):
    program = """data { int N; vector<lower=0>[N] y; array[N] int late; }
    parameters { real<lower=0> rate; }
    model {
      rate ~ gamma(2, 2);
      for (n in 1 : N) {
        if (late[n]) target += exponential_lccdf(y[n] | rate);
        else y[n] ~ exponential(rate);
      }
    }"""
    late = ROWS % 3 == 0
    others = stats.lomax(2 + (~late).sum() - ~late, scale=2 + y.sum() - y)
    project = run(tmp_path, program, {"y": y, "late": late.astype(int)})
    assert_matches(project, np.where(late, others.logsf(y), others.logpdf(y)))
    assert "censored" in project.record("m")["absent"]["mse_cv"]


@pytest.mark.slow
def test_censored_values_in_an_array_of_their_own(tmp_path):
    program = """data { vector<lower=0>[4] seen; vector<lower=0>[6] late; }
    parameters { real<lower=0> rate; }
    model {
      rate ~ gamma(2, 2);
      seen ~ exponential(rate);
      target += exponential_lccdf(late | rate);
    }"""
    (tmp_path / "data.json").write_text(json.dumps({"seen": list(y[:4]), "late": list(y[4:])}))
    project = run(tmp_path, program, None, data="data.json", response=["seen", "late"])
    others = stats.lomax(2 + 4 - (ROWS < 4), scale=2 + y.sum() - y)
    by_row = np.argsort([*range(4), *range(6)], kind="stable")
    assert_matches(project, np.where(ROWS < 4, others.logpdf(y), others.logsf(y))[by_row])


@pytest.mark.slow
def test_a_row_that_is_known_only_within_an_interval(tmp_path):
    program = """data { int N; vector<lower=0>[N] y; vector[N] top; array[N] int vague; }
    parameters { real<lower=0> rate; }
    model {
      rate ~ gamma(2, 2);
      for (n in 1 : N) {
        if (vague[n]) {
          target += log_diff_exp(exponential_lcdf(top[n] | rate), exponential_lcdf(y[n] | rate));
        } else y[n] ~ exponential(rate);
      }
    }"""
    columns = {"y": y, "top": y + 3, "vague": (ROWS == 0).astype(int)}
    first = run(tmp_path, program, columns, response="y").pointwise("m").iloc[0]
    others = stats.lomax(2 + N - 1, scale=2 + y[1:].sum())
    truth = np.log(others.cdf(y[0] + 3) - others.cdf(y[0]))
    assert first["elpd_exact"] == pytest.approx(truth, abs=4.5 * first["mcse_exact"] + 2e-4)


@pytest.mark.slow
def test_one_multivariate_normal_is_scored_by_its_conditionals(tmp_path):
    program = """data { int N; array[N] real x; vector[N] y; }
    transformed data { matrix[N, N] K = add_diag(gp_exp_quad_cov(x, 1.0, 1.0), 0.5); }
    parameters { real a; }
    model { a ~ normal(0, 5); y ~ multi_normal(rep_vector(a, N), K); }"""
    values = np.log(y)
    precision = np.linalg.inv(np.exp(-(np.subtract.outer(x, x) ** 2) / 2) + 0.5 * np.eye(N) + 25)
    sd = np.diag(precision) ** -0.5
    truth = stats.norm.logpdf(precision @ values * sd**2, scale=sd)
    assert_matches(run(tmp_path, program, {"x": x, "y": values}), truth)


@pytest.mark.slow
def test_two_responses_of_a_row_are_scored_jointly(tmp_path):
    program = """data { int N; vector[N] x; vector[N] y; }
    transformed data { array[N] vector[2] both; for (n in 1 : N) both[n] = [x[n], y[n]]'; }
    parameters { vector[2] mu; }
    model { mu ~ normal(0, 5); both ~ multi_normal(mu, [[1, 0.5], [0.5, 2]]); }"""
    both, noise = np.column_stack([x, np.log(y)]), np.array([[1, 0.5], [0.5, 2]])
    spread = np.linalg.inv(np.eye(2) / 25 + (N - 1) * np.linalg.inv(noise))
    means = (both.sum(axis=0) - both) @ np.linalg.inv(noise) @ spread
    truth = stats.multivariate_normal(cov=spread + noise).logpdf(both - means)
    assert_matches(run(tmp_path, program, {"x": x, "y": both[:, 1]}, response=["x", "y"]), truth)
