"""The Python API and ArviZ, on the results of a real run."""

import arviz as az
import cmdstanpy
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import lognorm, norm

import heldout
from closed_forms import regression_loo, regression_predictive
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.stanc import read_source
from projects import PROGRAMS, Project

X = np.column_stack([np.ones(12), np.linspace(-1, 1, 12).round(2)])
WEIGHT = np.exp(np.random.default_rng(3).normal(X @ [1, 0.5], 0.3)).round(3)
RESPONSE = {"raw": WEIGHT, "logged": np.log(WEIGHT)}
SIGMA = {"raw": 2.5, "logged": 0.4}
CHAINS, DRAWS = 4, 1000
OLD_ARVIZ = az.__version__.startswith("0.")

each_model = pytest.mark.parametrize("name", list(SIGMA))


@pytest.fixture(scope="module")
def cmdstanpy_fit(toolchain, tmp_path_factory):
    text = read_source(toolchain.stanc, PROGRAMS / "regression.stan").text
    model = cmdstanpy.CmdStanModel(exe_file=compile_program(toolchain, text))
    data = {"N": 12, "K": 2, "X": X, "y": WEIGHT, "sigma": SIGMA["raw"], "prior_scale": 5}
    output = tmp_path_factory.mktemp("fit")
    return model.sample(data, chains=CHAINS, seed=2, sig_figs=17, output_dir=output)


@pytest.fixture(scope="module")
def folder(cmdstanpy_fit, tmp_path_factory):
    """The pipeline samples one model, and is handed the other's fit so that the draws are equal."""
    project = Project(tmp_path_factory.mktemp("api"))
    models = {
        name: {
            "stan": "regression.stan",
            "inputs": {"y": y, "X": [1, "x"], "sigma": SIGMA[name], "prior_scale": 5},
        }
        for name, y in {"raw": "weight", "logged": "log(weight)"}.items()
    }
    models["raw"]["fit"] = list(map(str, cmdstanpy_fit.csv_files))
    project.write({"weight": WEIGHT, "x": X[:, 1]}, models=models, seed=1).run()
    return project.results


@pytest.fixture(scope="module")
def results(folder):
    return heldout.load(folder)


def rows_of(table, name):
    return table[table["model"] == name]


def assert_scores_equal(draws, table):
    loo, waic = heldout.psis_loo(draws), heldout.waic(draws)
    assert_allclose(heldout.lppd(draws).pointwise, table["lppd"], atol=1e-9)
    assert_allclose(waic.pointwise, table["elpd_waic"], atol=1e-9)
    assert_allclose(loo.pointwise, table["elpd_psis"], atol=1e-9)
    assert_allclose(loo.pareto_k, table["pareto_k"], atol=1e-7)


def test_load_gives_the_tables_as_they_were_written(folder, results):
    for name in ("criteria", "pointwise", "comparison", "predictions", "observations"):
        written = pd.read_csv(folder / f"{name}.csv")
        pd.testing.assert_frame_equal(getattr(results, name), written, check_dtype=False)
    assert list(results.posteriors) == list(results.run["models"]) == ["raw", "logged"]
    assert_array_equal(results.observations["weight"], WEIGHT)


@each_model
def test_the_loaded_elpd_is_the_closed_form_on_the_scale_of_the_outcome(results, name):
    jacobian = -np.log(WEIGHT).sum() if name == "logged" else 0
    expected = regression_loo(X, RESPONSE[name], sigma=SIGMA[name]).sum() + jacobian
    row = results.criteria.set_index("model").loc[name]
    assert abs(row["elpd_exact"] - expected) < 4 * row["mcse_exact"] < 0.41


@each_model
def test_arviz_opens_the_posterior(folder, results, name):
    opened = az.from_netcdf(folder / "models" / name / "posterior.nc")
    assert type(opened) is type(results.posteriors[name])
    sampled = {"chain": CHAINS, "draw": DRAWS}
    layout = {
        "posterior": {"beta": {"beta_dim_0": 2}, "mu": {"mu_dim_0": 12}},
        "posterior_predictive": {"y": {"unit": 12}},
        "log_likelihood": {"y": {"unit": 12}},
    }
    for group, variables in layout.items():
        assert set(opened[group].data_vars) == set(variables)
        for variable, sizes in variables.items():
            array = opened[group][variable]
            assert list(array.sizes.items()) == list((sampled | sizes).items())
            assert_array_equal(array, results.posteriors[name][group][variable])
    diverging = opened["sample_stats"]["diverging"]
    assert diverging.dtype == bool and diverging.shape == (CHAINS, DRAWS)
    assert_allclose(opened["observed_data"]["y"], RESPONSE[name])
    assert list(map(int, opened["log_likelihood"]["unit"].values)) == list(range(1, 13))
    assert opened["posterior"]["beta_dim_0"].values.tolist() == ["1", "x"]


@each_model
def test_the_groups_belong_to_the_same_draws(results, name):
    fit, sigma = results.posteriors[name], SIGMA[name]
    mu = fit["posterior"]["beta"].values @ X.T
    assert_allclose(fit["posterior"]["mu"], mu, atol=1e-12)
    density = norm(mu, sigma) if name == "raw" else lognorm(sigma, scale=np.exp(mu))
    assert_allclose(fit["log_likelihood"]["y"], density.logpdf(WEIGHT), atol=1e-9)
    # Replicates paired with other draws would have about 8% more spread.
    noise = (fit["posterior_predictive"]["y"].values - mu) / sigma
    assert noise.std() == pytest.approx(1, abs=4 / np.sqrt(2 * noise.size))


@each_model
def test_arviz_loo_agrees(results, name):
    loo = az.loo(results.posteriors[name], pointwise=True)
    theirs = loo.loo_i if OLD_ARVIZ else loo.elpd_i
    # ArviZ takes one r_eff for all points, so it smooths a tail of another length.
    assert_allclose(theirs, rows_of(results.pointwise, name)["elpd_psis"], atol=0.005)


@each_model
def test_scores_of_the_loaded_posterior_are_the_pipelines(results, name):
    fit, row = results.posteriors[name], results.criteria.set_index("model").loc[name]
    assert_scores_equal(fit, rows_of(results.pointwise, name))
    loo = heldout.psis_loo(fit)
    found = [loo.total, loo.se, loo.p, heldout.waic(fit).waic]
    assert found == pytest.approx(list(row[["elpd_psis", "se_psis", "p_psis", "waic"]]))
    assert heldout.mse(fit, RESPONSE[name]).total == pytest.approx(row["mse"])


@pytest.mark.parametrize("method", ["psis", "waic"])
def test_compare_is_the_pipelines(results, cmdstanpy_fit, method):
    columns = ["model", "rank", "elpd", "se", "elpd_diff", "se_diff", "z", "p_worse", "weight"]
    written = results.comparison[results.comparison["method"] == method].reset_index()
    for models in (results.posteriors, {**results.posteriors, "raw": cmdstanpy_fit}):
        found = heldout.compare(models, method=method)[columns]
        pd.testing.assert_frame_equal(found, written[columns], check_dtype=False, atol=1e-6)


def test_scores_of_a_cmdstanpy_fit_are_the_pipelines(results, cmdstanpy_fit):
    assert_scores_equal(cmdstanpy_fit, rows_of(results.pointwise, "raw"))
    mse = rows_of(results.criteria, "raw")["mse"].item()
    assert heldout.mse(cmdstanpy_fit, WEIGHT).total == pytest.approx(mse)


@each_model
def test_arviz_pairs_each_value_with_its_replicates_and_likelihood(results, name):
    fit, y, rows = results.posteriors[name], RESPONSE[name], np.arange(12)
    pit = az.loo_pit(fit, y="y") if OLD_ARVIZ else az.loo_pit(fit)["y"]
    held_out = (regression_predictive(X, y, rows != i, [i], SIGMA[name]) for i in rows)
    # A proportion among 1,000 effective draws or more has a standard error under 0.016.
    assert_allclose(
        pit, [each.cdf(value) for each, value in zip(held_out, y, strict=True)], atol=0.05
    )


def test_arviz_summarises_and_plots_unaided(results):
    fit = results.posteriors["raw"]
    assert az.summary(fit, var_names=["beta"]).index.tolist() == ["beta[1]", "beta[x]"]
    if OLD_ARVIZ:
        assert az.plot_ppc(fit, num_pp_samples=5).lines and az.plot_loo_pit(fit, y="y").lines
    else:
        assert "y" in az.plot_ppc_dist(fit, num_samples=5).data and "y" in az.plot_loo_pit(fit).data
    plt.close("all")


def test_arviz_compares_the_exact_scores(results):
    theirs = az.compare(results.to_arviz(), **({} if OLD_ARVIZ else {"round_to": "none"}))
    ours = results.compare()
    assert theirs.index.tolist() == ours["model"].tolist()
    assert_allclose(theirs["elpd_loo" if OLD_ARVIZ else "elpd"], ours["elpd"])
    assert_allclose(abs(theirs["elpd_diff"]), -ours["elpd_diff"])
    # ArviZ 0 divides a variance by n.
    assert_allclose(theirs["dse"], ours["se_diff"] * (11 / 12) ** (OLD_ARVIZ / 2))
    assert az.plot_compare(theirs) and "elpd_loo" in str(results.to_arviz("raw")["raw"])
    plt.close("all")
