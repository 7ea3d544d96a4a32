"""What the figures draw, and what the tables of parameters and pairs hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from heldout.report import tables
from heldout.report.calibration import reliability_bins
from heldout.report.drawing.axis import axis_for, fitting_scale
from heldout.report.drawing.chart import Dots, Label
from heldout.report.figures import OF_MODEL, OF_RUN
from heldout.report.nesting import nested_series
from heldout.report.text import unmarked
from heldout.report.view import RunView
from pages import cells, edit, edit_record
from synthetic_results import write_results


def marks(plot, kind):
    return [mark for mark in plot.chart.marks if isinstance(mark, kind)]


def test_one_bad_model_does_not_hide_the_contenders(tmp_path):
    write_results(tmp_path, ["a", "b", "poisson"])
    figures = {"elpd_diff": [0, -23.6, -4600] * 3, "se_diff": [0, 6.8, 700] * 3, "z": -3.5}
    edit(tmp_path, "comparison.csv", lambda t: t.assign(**figures))
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(lppd=t["lppd"] + 9 * (t["model"] != "a")))
    results = RunView(tmp_path)
    plot = OF_RUN["differences"](results)
    assert np.ptp(plot.chart.x.share([-23.6, 0])) > 0.5
    assert "−4600.0 (SE 700.0), off the scale" in [label.text for label in marks(plot, Label)]
    assert max(map(float, cells(tables.influential(results), "Influence"))) < 9


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(-1e30, 1e30, width=64) | st.sampled_from([0, np.inf, np.nan]), max_size=40)
)
def test_an_axis_holds_any_values_and_has_distinct_ticks(values):
    axis = axis_for("", values, scale=fitting_scale(values))
    shares = axis.share([*filter(np.isfinite, values), *axis.ticks])
    assert ((shares >= -1e-3) & (shares <= 1 + 1e-3)).all()
    assert 1 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def test_skewed_counts_are_spread_over_the_axis():
    counts = np.random.default_rng(0).negative_binomial(0.3, 0.012, 262)
    axis = axis_for("", counts, scale=fitting_scale(counts))
    assert axis.share(np.quantile(counts, 0.75)) > 0.3 and 0 in axis.ticks
    assert fitting_scale(np.random.default_rng(0).normal(size=500)).kind == "linear"


def test_groups_carry_their_labels(tmp_path):
    results = RunView(write_results(tmp_path, n=8, scheme="group"))
    chart = OF_MODEL["pointwise"](results, results.ranked[1]).chart
    assert list(chart.y.ticks.values()) == [f"site {i}" for i in range(8)]
    for dots in (mark for mark in chart.marks if isinstance(mark, Dots)):
        assert [chart.y.ticks[y] for y in dots.y] == dots.units


def test_a_rootogram_gives_the_zeros_and_a_binary_response_its_bins(tmp_path):
    write_results(tmp_path)
    counts = {"starts": [0, 1, 2, 3], "observed": [40, 15, 5, 0], "expected": [20.25, 30, 9, 0.75]}
    edit_record(tmp_path, "student", lambda record: record.update(frequencies=counts))
    binary = {"starts": [0, 1, 2], "observed": [30, 30, 0], "expected": [31, 29, 0]}
    edit_record(tmp_path, "normal", lambda record: record.update(frequencies=binary))
    predicted = pd.DataFrame({"mean_cv": [0.2, 0.7] * 60, "observed": [0, 0, 0, 1, 1, 1] * 20})
    edit(tmp_path, "predictions.csv", lambda t: t.assign(**predicted))
    results = RunView(tmp_path)
    plot = OF_MODEL["rootogram"](results, "student")
    assert unmarked(plot.finding) == "student expects 20.2 zeros, and the data have 40."
    assert list(marks(plot, Dots)[0].y) == counts["expected"]
    assert not OF_MODEL["rootogram"](results, "normal")
    assert "in 2 of 2 bins" in OF_MODEL["reliability"](results, "normal").finding
    bins = reliability_bins(predicted)
    wilson = stats.binomtest(20, 60).proportion_ci(method="wilson")
    np.testing.assert_allclose(bins.iloc[0], [0.2, 1 / 3, *wilson], atol=1e-4)


def test_every_pair_has_its_own_paired_error(tmp_path):
    results = RunView(write_results(tmp_path, ["a", "b", "c"], 200))
    scores = pd.read_csv(tmp_path / "pointwise.csv").pivot(index="unit", columns="model")
    gap = scores["elpd_exact", "c"] - scores["elpd_exact", "b"]
    assert (
        cells(tables.pairwise(results), "2. b")[1] == f"−{-gap.sum():.1f} ± {200 * gap.sem():.1f}"
    )


def test_the_simplest_nested_model_that_is_as_good_is_named(tmp_path):
    write_results(tmp_path, list("abcd"), 200, nested=True)
    edit(tmp_path, "comparison.csv", lambda t: t.assign(z=[0, -1, -1.9, -2.1] * 3))
    series = nested_series(RunView(tmp_path))
    assert (series.simplest, series.sizes) == ("c", {"d": 22, "c": 23, "b": 24, "a": 25})
    edit(tmp_path, "parameters.csv", lambda t: t.assign(input=t["input"] + t["model"]))
    assert nested_series(RunView(tmp_path)) is None


def test_coefficients_are_matched_by_input_and_long_vectors_are_summarised(tmp_path):
    write_results(tmp_path, ["a", "b"], nested=True)
    swap = {"beta[1]": "x2", "beta[2]": "x1"}
    edit(
        tmp_path,
        "parameters.csv",
        lambda t: t.assign(input=t["input"].mask(t["model"] == "a", t["parameter"].map(swap))),
    )
    results, stored = RunView(tmp_path), pd.read_csv(tmp_path / "parameters.csv")
    plot = OF_RUN["parameters"](results)
    assert [m.text for m in marks(plot, Label) if m.side == "start"] == [
        "Coefficient of x1",
        "sigma",
    ]
    a, b = (dots.x[0] for dots in marks(plot, Dots))
    assert np.sign(a - b) == -np.sign(np.diff(stored.query("input == 'x1'")["mean"]))
    table, z = tables.summaries(results, "a"), stored["mean"][3:23]
    assert cells(table, "Parameter") == ["beta[1] × x2", "beta[2] × x1", "sigma", "z (20 values)"]
    assert cells(table, "Mean")[-1] == f"{z.min():.2f} to {z.max():.2f}"


@pytest.mark.parametrize(("scheme", "noun"), [("loo", "row"), ("kfold", "fold")])
def test_each_parameter_has_the_folds_that_move_it_most(tmp_path, scheme, noun):
    results = RunView(write_results(tmp_path, ["a"], nested=True, scheme=scheme))
    moves = pd.read_csv(tmp_path / "influence.csv").query("parameter == 'sigma'")
    largest, table = moves.loc[moves["shift"].abs().idxmax()], tables.shifts(results, "a")
    assert cells(table, "Most")[-1] == f"{noun} {largest['unit']}"
    assert cells(table, "Shift")[-1].replace("−", "-") == f"{largest['shift']:+.2f}"
