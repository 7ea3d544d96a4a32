"""The page's figures are the same when Matplotlib draws them."""

import io

import numpy as np
import pandas as pd
import pytest

from heldout.core.errors import HeldoutError
from heldout.report.figures import OF_MODEL, OF_RUN
from heldout.report.figures.mpl import figure
from heldout.report.view import RunView
from synthetic_results import AWKWARD_NAMES, write_results


def test_the_dots_are_in_the_coordinates_of_the_tables(tmp_path):
    axes = figure(RunView(write_results(tmp_path, ["a", "b", "c"])), "differences").axes[0]
    (dots,) = (line for line in axes.lines if line.get_marker() == "o")
    expected = pd.read_csv(tmp_path / "comparison.csv").query("method == 'exact'")["elpd_diff"]
    np.testing.assert_allclose(dots.get_xdata(), expected)


def test_every_kind_is_drawn_and_names_its_model(tmp_path):
    results = RunView(write_results(tmp_path, AWKWARD_NAMES[1:3], 8))
    for kind, draw in (OF_RUN | OF_MODEL).items():
        if draw(results, *results.models[:1] * (kind in OF_MODEL)):
            drawn = figure(results, kind)
            drawn.savefig(io.BytesIO(), format="svg")
            assert drawn.axes[0].get_title("left") and drawn.axes[0].lines


def test_a_figure_that_cannot_be_had_says_why(tmp_path):
    results = RunView(write_results(tmp_path, ["a"], 8))
    for arguments, message in (
        (["differences"], "do not hold"),
        (["nothing"], "The kinds are differences"),
        (["predictions", "b"], "no model b"),
    ):
        with pytest.raises(HeldoutError, match=message):
            figure(results, *arguments)
