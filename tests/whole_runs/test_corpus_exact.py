"""Whole runs of the corpus's harder programs, against scores that need no sampling."""

import numpy as np
import pytest
from scipy import stats

from closed_forms import regression_score
from corpus_cases import CASES, CORPUS, RING, TABLE, N
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.process import call
from heldout.cmdstan.stanc import read_source
from heldout.core.files import to_json

pytestmark = pytest.mark.slow
Y, ROWS = TABLE["y"], np.arange(N)
DESIGN = np.column_stack([np.ones(N), TABLE["x"]])


def write(project, name, table=TABLE, **more):
    model = {"stan": str(CORPUS / f"{name}.stan")} | CASES[name].model | more
    return project.write(table, models={"m": model}, cv={"folds_per_job": N})


def assert_scores(project, expected):
    project.run("--cores", "1")
    criteria, points = project.criteria("m"), project.pointwise("m")
    assert criteria["mcse_exact"] < 0.15
    assert abs(criteria["elpd_exact"] - np.sum(expected)) < 4 * criteria["mcse_exact"] + 0.005
    assert (np.abs(points["elpd_exact"] - expected) < 5 * points["mcse_exact"] + 0.002).all()


def conditionals(covariance):
    """log p(y[i] | the rest) for a normal vector with mean 0."""
    precision = np.linalg.inv(covariance)
    own = np.diag(precision)
    return stats.norm.logpdf(Y, Y - precision @ Y / own, own**-0.5)


def on_a_grid(log_lik, log_prior, weights):
    """Leave-one-out scores from (points, grid) values of the likelihood."""
    total = log_prior + weights @ log_lik
    rests = [total - weight * own for weight, own in zip(weights, log_lik, strict=True)]
    pairs = zip(np.exp(log_lik), np.exp(rests), strict=True)
    return np.log([np.average(own, weights=rest) for own, rest in pairs])


MU = np.linspace(-4, 4, 4001)


def test_spatial(project):
    spread = np.linalg.inv(np.eye(N) - 0.5 * RING)
    covariance = spread @ (25 * DESIGN @ DESIGN.T + np.eye(N)) @ spread.T
    assert_scores(write(project, "spatial"), conditionals(covariance))


def test_a_conditional_log_lik_cannot_hold_out_several_points(project):
    write(project, "spatial").update(cv={"scheme": "kfold", "k": 4})
    message = " ".join(project.refusal().split())
    assert "Model 'm'" in message and "right for one held-out point" in message


def test_weights_with_a_support_that_moves(project):
    # The posterior of c is Pareto with shape N, from the largest of the other values.
    y = TABLE["positive"]
    largest = np.array([np.delete(y, i).max() for i in ROWS])
    expected = np.log(N / (N + 1)) + N * np.log(largest) - (N + 1) * np.log(np.maximum(largest, y))
    assert_scores(write(project, "uniform_weights"), expected)


def test_weights_that_are_not_one(project):
    log_lik = stats.norm.logpdf(Y[:, None], MU)
    expected = on_a_grid(log_lik, stats.norm.logpdf(MU, 0, 5), TABLE["weight"])
    assert_scores(write(project, "weighted"), expected)


def subject_scores():
    groups = [TABLE["subject"] == label for label in "abcde"]
    return np.array([regression_score(DESIGN, Y, ROWS[~own], ROWS[own]) for own in groups])


def test_units(project):
    assert_scores(write(project, "subjects"), subject_scores())


def test_an_integrated_log_lik_on_trust(project):
    assert_scores(write(project, "integrated"), conditionals(25 + 2 * np.eye(N)))
    assert project.record("m")["trusted"]


def test_censored_times_on_the_log_scale(project):
    z = Y[:, None] - MU
    log_lik = np.where(
        TABLE["cens"][:, None], stats.norm.logsf(z), stats.norm.logpdf(z) - Y[:, None]
    )
    expected = on_a_grid(log_lik, stats.norm.logpdf(MU, 0, 5), np.ones(N))
    table = {"t": np.exp(Y), "cens": TABLE["cens"]}
    assert_scores(write(project, "censored", table, inputs={"y": "log(t)"}), expected)


def supply_fit(project, toolchain, y):
    """Four chains of the user's program on this response, at six digits."""
    source = read_source(toolchain.stanc, CORPUS / "subjects.stan")
    executable, folder = compile_program(toolchain, source.text), project.folder
    data = {"N": N, "J": 5, "subject": ROWS // 4 + 1, "x": TABLE["x"], "y": y}
    (folder / "own.json").write_text(to_json(data))
    arguments = ["sample", "num_chains=4", "data", f"file={folder}/own.json", "random", "seed=5"]
    arguments += ["output", f"file={folder}/chain.csv", "sig_figs=6"]
    assert call(str(executable), arguments, str(folder))[0] == 0
    return write(project, "subjects", fit="chain_*.csv")


def test_a_supplied_fit(project, toolchain):
    assert_scores(supply_fit(project, toolchain, Y), subject_scores())
    assert project.record("m")["fit"]["supplied"]


def test_a_supplied_fit_of_other_data(project, toolchain):
    message = supply_fit(project, toolchain, Y + 0.3 * (ROWS == 5)).refusal()
    assert "not made from this program and these data" in " ".join(message.split())
    assert "backup" not in message
