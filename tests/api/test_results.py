"""Comparing and showing finished runs."""

import json
import pickle
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import heldout
from heldout import HeldoutError
from heldout.report.figures import OF_MODEL, OF_RUN
from heldout.results.predictand import Predictand
from synthetic_results import AWKWARD_NAMES, write_results

PREDICTAND = Predictand(["weight"], "rows", False, [], {"x": ("in order", "sorted")})


def run(folder, names=("a", "b", "c"), predictand=PREDICTAND, **options):
    path = write_results(folder, names, **options) / "run.json"
    record = json.loads(path.read_text()) | {"inputs_digest": folder.name}
    for model in record["models"].values():
        model["predictand"] = predictand and asdict(predictand)
    path.write_text(json.dumps(record))
    return heldout.load(folder)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    "options", [{}, {"scheme": "future"}, {"refit": "unreliable"}, {"troubled": True}]
)
def test_compare_gives_the_runs_own_table(tmp_path, options):
    results = run(tmp_path, **options)
    for method, written in results.comparison.groupby("method"):
        found = heldout.compare(results, method=method)
        pd.testing.assert_frame_equal(found, written.reset_index(drop=True), check_dtype=False)
    assert results.compare().attrs["headline"] == results.headline


def test_any_model_is_the_reference(results):
    table = results.compare(reference="b").set_index("model")
    scores = results.pointwise.pivot(index="unit", columns="model", values="elpd_exact")
    for name in "ac":
        gain = scores[name] - scores["b"]
        se = gain.std() * len(gain) ** 0.5
        found = table.loc[name, ["elpd_diff", "se_diff", "p_worse"]].tolist()
        assert found == pytest.approx([gain.sum(), se, norm.cdf(-gain.sum() / se)])
    assert table.loc["a", "elpd_diff"] > 0 > table.loc["c", "elpd_diff"]
    assert table["verdict"].str.match("b is .* a: |The reference|c is .* b: ").all()
    pair = results.compare("c", "b").set_index("model")
    assert pair.loc["c", "se_diff"] == table.loc["c", "se_diff"] and len(pair) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictand": replace(PREDICTAND, outcome=["height"])}, "same outcome"),
        ({"predictand": replace(PREDICTAND, units="other folds")}, "same rows together"),
        ({"predictand": replace(PREDICTAND, discrete=True)}, "one is discrete"),
        ({"predictand": replace(PREDICTAND, probability_rows=[3])}, "the other a density"),
        ({"predictand": replace(PREDICTAND, columns={"x": ("", "sorted")})}, "different orders"),
        ({"predictand": None}, "an earlier heldout"),
        ({"scheme": "kfold"}, "different tasks"),
        ({"refit": "none"}, "methods differ"),
        ({"names": ["a"]}, "Several models are called a"),
    ],
)
def test_runs_that_answer_different_questions_are_not_compared(results, tmp_path, options, message):
    with pytest.raises(HeldoutError, match=message):
        heldout.compare([results, run(tmp_path, **{"names": ["d"]} | options)])


def test_exact_scores_beside_approximate_ones_are_called_approximate(results, tmp_path):
    table = heldout.compare([results, run(tmp_path, ["d"], refit="unreliable")], method="exact")
    assert set(table["method"]) == {"psis+refit"} and len(table) == 4


def test_what_cannot_be_compared_says_what_can(results, tmp_path):
    draws = np.zeros((2, 50, 60))
    groups = run(tmp_path, scheme="group", refit="none")
    for attempt, message in (
        (lambda: heldout.compare({"a": draws}, method="exact"), "heldout.cross_validate"),
        (lambda: heldout.compare({"a": results["a"], "b": draws}), "heldout.cross_validate"),
        (lambda: heldout.compare({"a": groups["a"], "b": draws}), "draws alone do not"),
        (lambda: heldout.compare(results, reference="z"), "reference z is not among"),
        (lambda: results.compare("a", "z"), "no model z. The models are a, b, c"),
        (lambda: groups.compare(method="exact"), "was not refitted"),
        (lambda: run(tmp_path, troubled=True).to_arviz(), "no finite score for 1 of 60"),
    ):
        with pytest.raises(HeldoutError, match=message):
            attempt()


def test_results_stay_as_they_were_loaded(tmp_path):
    results = run(tmp_path)
    before = results.compare()
    results.pointwise["elpd_exact"] = 0.0
    run(tmp_path, ["x", "y"])
    (tmp_path / "heldout-manifest.json").write_text('{"files": {"models/a/posterior.nc": "new"}}')
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(results)).compare(), before)
    assert results.headline.split()[0] == "a" and "\na " in repr(results)
    with pytest.raises(HeldoutError, match="A later run has replaced"):
        results.posteriors["a"]


def test_each_figure_of_the_report_has_a_method(results):
    methods = {f"plot_{kind.replace('-', '_')}" for kind in OF_RUN | OF_MODEL}
    assert methods - set(dir(results)) == {"plot_differences"}
    assert "b" in results.plot_pointwise().axes[0].get_title("left")
    axes = Figure().add_subplot()
    assert results.plot_comparison(ax=axes) is axes.figure and axes.lines


def test_a_name_stays_text_in_a_notebook(tmp_path):
    page = run(tmp_path, AWKWARD_NAMES[:2], troubled=True)._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page and "Warning" in page
