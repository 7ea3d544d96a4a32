"""The page says which values a figure covers, and holds no data but the user's."""

import json

import numpy as np
import pytest

from heldout.report import tables
from heldout.report.figures import OF_MODEL
from heldout.report.text import unmarked
from heldout.report.view import RunView
from pages import cells, edit, edit_record, findings, page_of, prose
from synthetic_results import write_results


def edit_run(folder, change):
    run = json.loads((folder / "run.json").read_text())
    change(run)
    (folder / "run.json").write_text(json.dumps(run))


def test_a_calibrated_model_of_censored_data_is_not_called_miscalibrated(tmp_path):
    write_results(tmp_path, ["a"], 100)
    uniform = (np.arange(100) + 0.5) / 100
    edit(
        tmp_path,
        "predictions.csv",
        lambda t: t.assign(pit=np.where(uniform < 0.5, uniform, np.nan)),
    )
    text = prose(page_of(tmp_path))
    assert "miscalibrated" not in findings(tmp_path, "Model fit")
    assert "a has 50 censored values" in text and "No coverage or PIT curve for a." in text
    assert "intervals of a hold" not in text and "Calibration of a" not in text


def test_values_without_a_held_out_prediction_are_counted(tmp_path):
    write_results(tmp_path, ["a"], 8)
    counts = {"starts": [0, 1, 2, 3], "observed": [0, 6, 0, 0], "expected": [0, 2, 4, 0]}
    edit_record(tmp_path, "a", lambda record: record.update(frequencies=counts))
    held_out = ["mean_cv", "lower_cv", "upper_cv", "pit"]
    edit(tmp_path, "predictions.csv", lambda t: t.assign(**t[held_out][2:]))
    results = RunView(tmp_path)
    for kind in ("predictions", "calibration", "rootogram"):
        finding = unmarked(OF_MODEL[kind](results, "a").finding)
        assert finding.endswith("This leaves out 2 values with no held-out prediction.")
    assert finding.startswith("a expects 4.0 values of 2,")  # this response has no zeros
    assert tables.calibration(results).columns[1].doubted == [True]


def test_the_page_names_its_data_and_the_mark_of_a_partial_run_is_none(tmp_path):
    write_results(tmp_path, ["a"], 8)
    edit_run(tmp_path, lambda run: run.update(partial="These results are partial."))
    edit(tmp_path, "observations.csv", lambda t: t.assign(partial=True))
    text = prose(page_of(tmp_path))
    assert "values of your data: weight, x and kind." in text and "partial =" not in text


def test_a_shift_is_laid_to_the_whole_test_set(tmp_path):
    write_results(tmp_path, ["a"], 8, scheme="kfold", nested=True)
    edit_run(tmp_path, lambda run: run["task"].update(scheme="holdout"))
    assert set(cells(tables.shifts(RunView(tmp_path), "a"), "Most")) == {"the test set"}
    assert "leans on that row" not in prose(page_of(tmp_path))


def test_the_largest_shift_is_not_claimed_over_rows_that_psis_cannot_reach(tmp_path):
    results = RunView(write_results(tmp_path, ["a"], 8, refit="none", nested=True))
    assert OF_MODEL["shifts"](results, "a").finding.endswith("of any that could be measured.")


def test_the_page_says_why_there_are_no_predictions(tmp_path):
    write_results(tmp_path, ["a"], 8, replicates=False)
    edit_record(tmp_path, "a", lambda record: record["absent"].update(mse="It reads z."))
    text = prose(page_of(tmp_path))
    assert "no CRPS, calibration curve or rootogram" in text
    assert "No predictions for a. It reads z." in text


@pytest.mark.parametrize("plain", [True, False])
def test_scores_of_categories_and_of_far_forecasts_say_what_they_are(tmp_path, plain):
    write_results(tmp_path, ["a"], 8, scheme="future")
    if not plain:
        edit_record(tmp_path, "a", lambda r: r.update(program="y ~ categorical_logit(eta);"))
        edit_run(tmp_path, lambda run: run["task"].update(lags=2))
    text = prose(page_of(tmp_path))
    assert ("codes of categories" in text, "the elpd looks further" in text) == (not plain,) * 2
