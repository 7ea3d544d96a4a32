import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import heldout
from heldout import HeldoutError
from heldout.core.names import folder
from heldout.results.tables import write_table
from heldout.results.version import FORMAT_VERSION

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    import arviz as az

RNG = np.random.default_rng(1)
Y = RNG.normal(1, 1, size=120)
MU = RNG.normal(Y.mean(), 120**-0.5, size=(4, 500))
LOG_LIK = stats.norm.logpdf(Y, MU[..., None])
DIMS = ("chain", "draw", "unit")
NAME = "a/b é"


class Fit:
    """As much of CmdStanMCMC as the API reads."""

    chains = 4

    def stan_variable(self, name):
        return {"log_lik": LOG_LIK.reshape(2000, 120)}[name]


def tree(name="log_lik"):
    coords = {"chain": range(4), "draw": range(500)}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({"mu": (DIMS[:2], MU)}, coords),
            "log_likelihood": xr.Dataset({name: (DIMS, LOG_LIK)}, coords),
        }
    )


@pytest.fixture
def results(tmp_path):
    for name in ("criteria", "pointwise", "comparison", "observations"):
        first = {"comparison": {"method": ["psis"]}, "observations": {"unit": ["1"]}}
        columns = first.get(name, {}) | {"model": [NAME], name: [-0.1]}
        write_table(tmp_path / f"{name}.csv", pd.DataFrame(columns))
    run = {"format_version": FORMAT_VERSION, "models": {NAME: {}, "unfinished": {}}}
    (tmp_path / "run.json").write_text(json.dumps(run))
    (tmp_path / "models" / folder(NAME)).mkdir(parents=True)
    tree().to_netcdf(tmp_path / "models" / folder(NAME) / "posterior.nc", engine="netcdf4")
    return tmp_path


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("heldout", "numpy"),
        ("heldout.criteria.psis, heldout.criteria.compare, heldout.criteria.predictive", "scipy"),
    ],
)
def test_imports_are_light(modules, unwanted):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {unwanted, "pandas", "arviz", "cmdstanpy"} & set(loaded)


def test_every_public_name_resolves():
    assert all(hasattr(heldout, name) and name in dir(heldout) for name in heldout.__all__)
    assert not hasattr(heldout, "loo")


def test_totals_against_closed_forms():
    lppd = stats.norm.logpdf(Y, Y.mean(), np.sqrt(1 + 1 / 120))
    loo = stats.norm.logpdf(Y, (Y.sum() - Y) / 119, np.sqrt(1 + 1 / 119))
    assert float(heldout.lppd(LOG_LIK)) == pytest.approx(lppd.sum(), abs=0.02)
    for estimate in heldout.psis_loo(LOG_LIK), heldout.waic(LOG_LIK):
        assert float(estimate) == pytest.approx(loo.sum(), abs=0.08)
        assert estimate.p == pytest.approx((lppd - loo).sum(), abs=0.08)
        assert estimate.se == pytest.approx(np.sqrt(120) * loo.std(ddof=1), rel=0.003)


def test_every_kind_of_input_gives_the_same_result(results):
    labelled = xr.DataArray(LOG_LIK, dims=DIMS)
    sources = [
        Fit(),
        LOG_LIK.tolist(),
        tree(),
        tree("y"),
        tree()["log_likelihood"],
        xr.DataTree.from_dict({"posterior": xr.Dataset({"log_lik": labelled})}),
        xr.Dataset({"log_lik": labelled}),
        labelled.transpose("unit", "draw", "chain"),
        xr.DataArray(LOG_LIK.reshape(4, 500, 3, 40), dims=(*DIMS, "more")),
        az.from_netcdf(str(results / "models" / folder(NAME) / "posterior.nc")),
    ]
    expected = heldout.psis_loo(LOG_LIK).pareto_k
    for source in sources:
        np.testing.assert_array_equal(heldout.psis_loo(source).pareto_k, expected)
    assert heldout.waic(pd.DataFrame(LOG_LIK.reshape(2000, 120))).total == heldout.waic(Fit()).total


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[0, np.nan, 0], [0, 0, np.inf]], r"NaN or \+inf at points 2, 3 "),
        (np.ma.masked_equal([[0, 9], [0, 0]], 9), "at point 2 "),
        ([0, 0, 0], "draws × points"),
        ([[0, 0]], "two draws"),
        (np.empty((4, 0)), "one point"),
        ([[0], [0, 0]], "rectangular"),
        ("fit.csv", "real numbers"),
        (xr.DataArray(LOG_LIK), "chain and draw"),
        (xr.Dataset({"mu": (DIMS[:2], MU)}), "Variables found: mu"),
    ],
)
def test_bad_draws(source, message):
    with pytest.raises(HeldoutError, match=message):
        heldout.psis_loo(source)


@pytest.mark.parametrize("source", [Fit(), tree()])
def test_a_wrong_variable_name_is_not_replaced(source):
    with pytest.raises(HeldoutError, match="var_name"):
        heldout.lppd(source, var_name="loglik")


def test_mse_is_that_of_the_predictive_mean():
    replicates = np.random.default_rng(2).normal(size=(2, 5, 50_000))
    assert float(heldout.mse(replicates, np.ones(50_000))) == pytest.approx(1, abs=0.01)
    with pytest.raises(HeldoutError, match="observed has 3 values"):
        heldout.mse(replicates, [1, 2, 3])
    with pytest.raises(HeldoutError, match="observed is not finite at point 2"):
        heldout.mse([1, 2], [1, np.nan])


def test_compare_scores_draws_by_the_method_of_the_records():
    table = heldout.compare({"shifted": LOG_LIK - 1, "fit": heldout.waic(Fit())})
    assert table.model.tolist() == ["fit", "shifted"]
    assert table.method.tolist() == ["waic", "waic"]
    assert table.elpd_diff.tolist() == pytest.approx([0, -120])
    assert table.attrs["headline"].startswith("fit predicts best")


def test_high_pareto_k_reaches_the_verdict():
    heavy = LOG_LIK - 1
    heavy[..., :3] -= 2 * np.random.default_rng(2).exponential(size=(4, 500, 3))
    table = heldout.compare({"heavy": heavy, "fit": Fit()})
    assert table.verdict.str.contains("for heavy, Pareto k is too high for 3 of its points").all()
    assert not table["clear"].any()


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"a": LOG_LIK, "b": LOG_LIK[..., 1:]}, "a has 120, b has 119"),
        ({"a": heldout.waic(LOG_LIK), "b": heldout.lppd(LOG_LIK)}, "methods differ"),
        ({"a": heldout.mse([1], [1])}, "cannot be compared by mse"),
        ({"a": LOG_LIK, "b": LOG_LIK * np.nan}, "Model b: log_lik is NaN"),
        ([LOG_LIK], "by name"),
    ],
)
def test_compare_refuses(models, message):
    with pytest.raises(HeldoutError, match=message):
        heldout.compare(models)


def test_load_reads_tables_and_a_posterior_that_arviz_accepts(results):
    loaded = heldout.load(results)
    assert loaded.pointwise.to_dict("list") == {"model": [NAME], "pointwise": [-0.1]}
    assert loaded.predictions.empty
    assert list(loaded.posteriors) == [NAME, "unfinished"]
    theirs = az.loo(loaded.posteriors[NAME], pointwise=True)
    pointwise = theirs.elpd_i if hasattr(theirs, "elpd_i") else theirs.loo_i
    ours = heldout.psis_loo(loaded.posteriors[NAME])
    np.testing.assert_allclose(ours.pointwise, pointwise, atol=5e-4)
    with pytest.raises(HeldoutError, match=r"posterior\.nc does not exist"):
        loaded.posteriors["unfinished"]


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 99}', "Upgrade heldout"), ("{", "damaged")]
)
def test_load_refuses_what_it_cannot_read(results, text, message):
    (results / "run.json").write_text(text)
    with pytest.raises(HeldoutError, match=message):
        heldout.load(results)


def test_load_needs_a_finished_run(tmp_path):
    with pytest.raises(HeldoutError, match="finished run"):
        heldout.load(tmp_path)
