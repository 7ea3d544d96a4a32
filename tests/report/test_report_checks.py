"""A warning can be acted on, and a doubtful figure is marked where it stands."""

import numpy as np
import pytest

from heldout.report import checks, figures, tables
from heldout.report.terminal import summary
from heldout.report.text import unmarked
from heldout.report.view import RunView
from heldout.results.comparison import EXACT
from pages import cells, edit, edit_record, findings, page_of, prose
from synthetic_results import write_results


@pytest.mark.parametrize("refit", ["all", "none"])
def test_every_warning_says_its_limit_what_it_affects_and_what_to_do(tmp_path, refit):
    write_results(tmp_path, ["a", "b", "c"], troubled=True, refit=refit)
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(divergences=9))
    edit_record(tmp_path, "a", lambda record: record.update(leak=0.5))
    if refit == "all":
        edit_record(tmp_path, "a", lambda record: record["refits"].update(met=False))
    found = [c for c in checks.checks(RunView(tmp_path)) if c.serious or c.topic == "WAIC"]
    assert len(found) == (7 if refit == "all" else 5)
    assert all(check.findings and check.limit and check.affects and check.advice for check in found)


def test_one_model_gets_the_caution_on_waic_and_a_mark_on_psis(tmp_path):
    write_results(tmp_path, ["a"])
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(p_waic=1.0 * (t["unit"] <= 54)))
    edit(tmp_path, "criteria.csv", lambda t: t.assign(n_high_k=0, elpd_psis=t["elpd_exact"] + 11))
    assert "p_waic is too high at 54 rows of a" in findings(tmp_path, "WAIC")
    table = tables.log_scores(RunView(tmp_path))
    assert [column.title for column in table.columns if any(column.doubted)] == ["PSIS", "WAIC"]
    assert "† PSIS: it is 11.0 above the refit estimate." in table.notes


@pytest.mark.parametrize(("count", "warned"), [(1, False), (100, True)])
def test_only_many_divergences_are_a_warning(tmp_path, count, warned):
    write_results(tmp_path)
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(divergences=count * (t["unit"] == 7)))
    assert ("Warning (Divergences)" in summary(RunView(tmp_path))) == warned
    assert ("the elpd holds" in prose(page_of(tmp_path))) != warned


def test_a_failed_fold_has_no_share_of_draws(tmp_path):
    write_results(tmp_path, troubled=True)
    edit(tmp_path, "pointwise.csv", lambda t: t.assign(draws=1000 * (t["status"] == "ok")))
    assert findings(tmp_path, "Divergences") == "" and "14 divergent" in findings(
        tmp_path, "Refits"
    )


@pytest.mark.parametrize(("weights", "advised"), [([1, 0], False), ([0.6, 0.4], True)])
def test_stacking_is_advised_only_where_it_mixes(tmp_path, weights, advised):
    write_results(tmp_path)
    edit(tmp_path, "comparison.csv", lambda t: t.assign(z=-1.6, p_worse=0.95, weight=weights * 3))
    results = RunView(tmp_path)
    assert ("stacking" in " ".join(checks.next_steps(results, []))) == advised
    assert "where P(worse) is above 0.977" in " ".join(tables.comparison(results, EXACT).notes)


@pytest.mark.parametrize(
    ("lead", "error"), [(0.951, 1.26), (1.25, 0.81), (23.55, 6.8), (4e-4, 2e-4)]
)
def test_the_answer_and_the_table_have_the_same_digits(tmp_path, lead, error):
    write_results(tmp_path, n=8)
    edit(tmp_path, "comparison.csv", lambda t: t.assign(elpd_diff=-lead, se_diff=error))
    table = tables.comparison(RunView(tmp_path), EXACT)
    difference, se = (cells(table, title)[1].lstrip("−") for title in ("Difference", "SE"))
    assert float(difference) == pytest.approx(lead, rel=0.01)
    assert f"lower by {difference} (standard error {se})" in table.remarks[1]


def test_every_model_whose_calibration_is_questioned_is_drawn(tmp_path):
    write_results(tmp_path, list("abcdef"), 60)
    even = (np.arange(360) % 60 + 0.5) / 60
    edit(
        tmp_path,
        "predictions.csv",
        lambda t: t.assign(pit=even ** np.where(t["model"] == "f", 4, 1)),
    )
    assert "miscalibrated for f:" in findings(tmp_path, "Model fit")
    drawn = figures.page_figures(RunView(tmp_path))["predictions"]
    assert unmarked(drawn["calibration-6"].title) == "Calibration of f"
    assert "calibration-5" not in drawn


def test_a_forecast_a_page_and_a_model_are_named_so_that_none_is_mistaken(tmp_path):
    page = page_of(write_results(tmp_path, ["subject"], 8, scheme="future"))
    assert "the forecast from row 8" in prose(page) and "forecast 8" not in prose(page)
    assert "<title>A model of weight in plants.csv: “subject” (leave-future-out" in page
    assert "<var>subject</var> is the only model" in page
    assert not {"\u2068", "\u2069"} & set(page + summary(RunView(tmp_path)))
