import numpy as np
import xarray as xr

from heldout.cmdstan.draws import Draws
from heldout.results.posterior import write_posterior

COLUMNS = [
    *("lp__", "treedepth__", "divergent__", "draw", "pair:1", "pair:2", "unconstrained__.1"),
    *(f"beta.{i}.{j}" for j in (1, 2, 3) for i in (1, 2)),
    *(f"{name}.{i}" for name in ("log_lik", "y_rep") for i in (1, 2, 3)),
]


def test_groups_names_dimensions_and_values(tmp_path):
    values = np.random.default_rng(0).normal(size=(len(COLUMNS), 2, 5))
    values[1], values[2] = 3, values[2] > 0
    column = dict(zip(COLUMNS, values, strict=True))
    write_posterior(
        tmp_path / "fit.nc",
        Draws(COLUMNS, values, 0.0),
        log_lik="log_lik",
        predictive="y_rep",
        observed={"y": [1, 0, 4]},
        units=[("é", np.array([2, 0])), ("b", np.array([1]))],
        log_jacobian=np.array([1.0, 10.0, 100.0]),
    )
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert {name: list(group.data_vars) for name, group in tree.children.items()} == {
            "sample_stats": ["lp", "tree_depth", "diverging"],
            "posterior": ["draw_", "pair", "beta"],
            "posterior_predictive": ["y_rep"],
            "log_likelihood": ["log_lik"],
            "observed_data": ["y"],
        }
        beta, log_lik = tree["posterior/beta"], tree["log_likelihood/log_lik"]
        assert beta.sizes == {"chain": 2, "draw": 5, "beta_dim_0": 2, "beta_dim_1": 3}
        np.testing.assert_array_equal(beta[..., 0, 2], column["beta.1.3"])
        np.testing.assert_array_equal(tree["posterior/pair"][..., 1], column["pair:2"])
        np.testing.assert_allclose(
            log_lik.sel(unit="é"), column["log_lik.1"] + column["log_lik.3"] + 101, rtol=1e-14
        )
        assert [stat.dtype.kind for stat in tree["sample_stats"].values()] == ["f", "i", "b"]
        assert tree["observed_data/y"].values.tolist() == [1, 0, 4]
