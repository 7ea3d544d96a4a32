import tracemalloc
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from heldout.cmdstan.draws import Draws
from heldout.results.posterior import write_posterior
from heldout.results.posterior_layout import Layout, select_scored

COLUMNS = [
    *("lp__", "treedepth__", "divergent__", "draw", "pair:1", "pair:2", "unconstrained__.1"),
    *(f"beta.{i}.{j}" for j in (1, 2, 3) for i in (1, 2)),
    *(f"{name}.{i}" for name in ("log_lik", "y_rep") for i in (1, 2, 3)),
]
VALUES = np.random.default_rng(0).normal(size=(len(COLUMNS), 2, 5))
VALUES[1], VALUES[2], VALUES[-3:] = 3, VALUES[2] > 0, (5 * VALUES[-3:]).round()
COLUMN = dict(zip(COLUMNS, VALUES, strict=True))


def layout(units, entries, unit_of_value, y=(1, 0, 4)):
    units, y, rows = np.array(units), np.array(y), np.r_[2, 5 : len(y) + 4]
    chosen = select_scored("count", np.array(unit_of_value), np.arange(len(y)), units, rows)
    return Layout(
        log_lik="log_lik",
        predictive="y_rep",
        replicates_response=True,
        observed={"count": (y, chosen)},
        units=units,
        entries=list(map(np.array, entries)),
        log_jacobian=10.0 ** (np.arange(len(y)) % 3),
        labels={"beta": [[], ["low", "NA", "007"]]},
    )


def written(folder, layout, values=VALUES):
    write_posterior(folder / "fit.nc", Draws(COLUMNS, values, 0.0), layout)
    with xr.open_datatree(folder / "fit.nc") as tree:
        return tree.load()


def test_groups_names_dimensions_and_values(tmp_path):
    tree = written(tmp_path, layout(["é", "b"], [[2, 0], [1]], [0, 1, 0]))
    assert {name: list(group.data_vars) for name, group in tree.children.items()} == {
        "sample_stats": ["lp", "tree_depth", "diverging"],
        "posterior": ["draw_", "pair", "beta"],
        "posterior_predictive": ["count"],
        "log_likelihood": ["count"],
        "observed_data": ["count"],
    }
    beta, log_lik = tree["posterior/beta"], tree["log_likelihood/count"]
    assert beta.sizes == {"chain": 2, "draw": 5, "beta_dim_0": 2, "beta_dim_1": 3}
    assert_array_equal(beta.sel(beta_dim_0=0, beta_dim_1="007"), COLUMN["beta.1.3"])
    assert_array_equal(tree["posterior/pair"][..., 1], COLUMN["pair:2"])
    assert_allclose(log_lik.sel(unit="é"), COLUMN["log_lik.1"] + COLUMN["log_lik.3"] + 101, 1e-14)
    assert [stat.dtype.kind for stat in tree["sample_stats"].values()] == ["f", "i", "b"]
    assert tree["observed_data/count"].to_series().to_dict() == {2: 1, 5: 0, 6: 4}
    assert_array_equal(tree["posterior_predictive/count"].sel(row=6), COLUMN["y_rep.3"])
    assert tree["posterior_predictive/count"].dtype.kind == "i"


def test_the_three_groups_follow_the_order_of_the_units_and_leave_out_padding(tmp_path):
    tree = written(tmp_path, layout([6, 2], [[2], [0]], [1, -1, 0]))
    assert tree["observed_data/count"].values.tolist() == [4, 1]
    assert_array_equal(tree["posterior_predictive/count"][..., 0], COLUMN["y_rep.3"])
    assert_allclose(tree["log_likelihood/count"][..., 0], COLUMN["log_lik.3"] + 100, 1e-14)
    for group in ("observed_data", "posterior_predictive", "log_likelihood"):
        assert tree[group]["unit"].values.tolist() == [6, 2]
    grouped = written(tmp_path, layout(["a"], [[2, 0]], [0, -1, 0]))
    assert grouped["observed_data/count"].values.tolist() == [1, 4]


def test_a_padded_or_transposed_response_is_put_in_the_order_of_the_rows():
    rows, groups = np.array([2, 5, 6]), np.array(["a", "b"])
    padded = select_scored(
        "y", np.array([[0, 0], [1, -1]]), np.array([[2, 0], [1, -1]]), groups, rows
    )
    assert padded.take(np.array([[60, 20], [50, 0]]).ravel(order="F")).tolist() == [20, 50, 60]
    assert padded.axes["row"].tolist() == [2, 5, 6]
    y, row = np.array([[20, 50, 60], [21, 51, 61]]), np.array([[0, 1, 2]] * 2)
    pairs = select_scored("y", row, row, rows, rows)
    assert pairs.take(y.ravel(order="F")).tolist() == y.T.tolist()
    assert list(pairs.axes) == ["row", "y_dim_1"]


def test_a_failed_replicate_stays_nan_and_other_draws_keep_their_own_name(tmp_path):
    values, plain = VALUES.copy(), layout([2, 5, 6], [[0], [1], [2]], [0, 1, 2])
    values[-1, 1, 4] = np.nan
    assert np.isnan(written(tmp_path, plain, values)["posterior_predictive/count"][1, 4, 2])
    other = written(tmp_path, replace(plain, replicates_response=False))
    assert list(other["posterior_predictive"].data_vars) == ["y_rep"]


def test_the_draws_are_not_copied_whole(tmp_path):
    n = 1000
    columns = [f"{name}.{i + 1}" for name in ("log_lik", "y_rep") for i in range(n)]
    values = np.random.default_rng(0).normal(size=(2 * n, 2, 1000))
    each = layout(range(n), np.arange(n)[:, None], range(n), np.zeros(n))
    tracemalloc.start()
    write_posterior(tmp_path / "fit.nc", Draws(columns, values, 0.0), each)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 5
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert_array_equal(tree["posterior_predictive/count"], np.moveaxis(values[n:], 0, -1))
