"""The page says what the tables say, and no more."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from heldout.report import checks, methods, tables
from heldout.report.calibration import pit_curve
from heldout.report.drawing.chart import thinned
from heldout.report.files import is_figure_name
from heldout.report.page import write_report
from heldout.report.terminal import summary
from heldout.report.text import unmarked
from heldout.report.view import RunView
from heldout.results.comparison import EXACT
from heldout.results.tables import read_table
from pages import cells, edit, edit_record, findings, page_of, prose
from synthetic_results import AWKWARD_NAMES, write_results

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def paragraph(folder: Path) -> str:
    results = RunView(folder)
    return unmarked(methods.paragraph(results, checks.checks(results)))


def assert_no_raw_values(text: str) -> None:
    assert not re.findall(r"\b(?:nan|NaN|inf|None|NA)\b", text)


def test_the_page_gives_the_answer_the_figures_and_the_record(tmp_path):
    text = prose(page_of(write_results(tmp_path)))
    run = json.loads((tmp_path / "run.json").read_text())
    comparison = pd.read_csv(tmp_path / "comparison.csv")
    worse = comparison.iloc[1]
    assert text.index(run["headline"]) < text.index(run["task"]["description"]) < 600
    for verdict in comparison["verdict"]:
        assert all(part in text for part in re.split(" Treat this with caution: |; ", verdict[:-1]))
    assert f"normal −{-worse.elpd:.1f} −{-worse.elpd_diff:.1f} {worse.se_diff:.1f} 0.11" in text
    for expected in ("20240", "CmdStan 2.37.0", "9f86d081884c7d65" * 4, "real<lower=0> sigma;"):
        assert expected in text
    assert "Meng and Wong 1996" in text and "Statistica Sinica" in text
    assert "read the warnings" not in text
    assert_no_raw_values(text)


def test_every_fault_is_reported_and_no_model_is_recommended(tmp_path):
    text = prose(page_of(write_results(tmp_path, ["a", "b", "c"], 200, troubled=True)))
    for expected in (
        "read the warnings",
        "c: R-hat is 1.31 for sigma",
        "c: the refit failed for row 200",
        "14 divergent)",
        "replaced by the author's word",
        "log Jacobian of −137.2",
        "201 and 202",
        "stay as in the full fit",
        "No AIC or BIC for c. The likelihood has no maximum.",
        "The full fit did not pass its convergence checks for c. Some refits failed for c,",
        "The pointwise log likelihood was assumed",
    ):
        assert expected in text
    assert "prefer" not in text
    assert_no_raw_values(text)


@pytest.mark.parametrize(
    ("z", "diff", "advice"), [(-3, -9, 0), (-3, -3, 1), (-1.9, -9, 2), (np.nan, -9, 2)]
)
def test_the_advice_is_as_firm_as_the_lead(tmp_path, z, diff, advice):
    edit(write_results(tmp_path, n=100), "comparison.csv", lambda t: t.assign(z=z, elpd_diff=diff))
    results = RunView(tmp_path)
    text = unmarked(" ".join(checks.next_steps(results, [])))
    phrases = ["prefer student", "evidence favours student", "Do not present the lead of student"]
    assert [phrase for phrase in phrases if phrase in text] == [phrases[advice]]


def test_a_caution_that_every_verdict_shares_is_given_once(tmp_path):
    write_results(tmp_path, ["a", "b", "c"], 90)
    edit(tmp_path, "comparison.csv", lambda t: t.assign(elpd_diff=-9, se_diff=1, z=-9))
    edit_record(tmp_path, "c", lambda record: record["fit"].update(problems=["x; y"]))
    table = tables.comparison(RunView(tmp_path), EXACT)
    assert list(map(unmarked, table.remarks[1:])) == [
        "Probably worse than a: its elpd is lower by 9.0 (standard error 1.0).",
        "Possibly worse than a: its elpd is lower by 9.0 (standard error 1.0). "
        "Treat this with caution: for c, its full fit has not converged (x; y).",
    ]
    assert table.notes[:1] == [
        "Treat every verdict with caution: with fewer than 100 points (90) the standard error is "
        "itself uncertain."
    ]


def test_a_name_that_looks_like_a_caution_does_not_split_the_answer(tmp_path):
    name = "a Treat this with caution: b; c"
    page = page_of(write_results(tmp_path, [name], 8))
    assert (
        f'class="answer"><var>{name}</var> is the only model' in page
        and 'class="reservation"' not in page
    )


def test_results_of_the_first_format_render(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "format-1" / "results"
    write_report(RunView(stored), tmp_path / "page.html", tmp_path)
    text = prose((tmp_path / "page.html").read_text("utf-8"))
    assert "a is the only model: its elpd is -15.2 (standard error 5.9)." in text


def test_signs_of_a_poor_fit_are_brought_to_the_top(tmp_path):
    write_results(tmp_path)
    even = (np.arange(120) % 60 + 0.5) / 60
    edit(tmp_path, "criteria.csv", lambda t: t.assign(p_exact=[5, 9], n_parameters=4))
    edit(tmp_path, "predictions.csv", lambda t: t.assign(pit=even))
    assert findings(tmp_path, "Model fit") == ""
    edit(tmp_path, "criteria.csv", lambda t: t.assign(p_exact=[5, 275]))
    edit(tmp_path, "predictions.csv", lambda t: t.assign(pit=even ** np.repeat([4, 1], 60)))
    assert "count for normal (275.0 against 4)" in findings(tmp_path, "Model fit")
    assert "miscalibrated for student:" in findings(tmp_path, "Model fit")


@pytest.mark.parametrize(("scheme", "shown"), [("loo", "24"), ("kfold", "3"), ("future", "3")])
def test_divergences_of_a_shared_refit_are_not_counted_for_each_unit(tmp_path, scheme, shown):
    write_results(tmp_path, n=8, scheme=scheme)
    edit(tmp_path, "pointwise.csv", lambda table: table.assign(divergences=3, draws=2000, fold=1))
    assert cells(tables.folds(RunView(tmp_path)), "Divergent") == [shown, shown]
    assert ("24 of 16,000" in findings(tmp_path, "Divergences")) == (scheme != "kfold")
    assert "0.15%" in findings(tmp_path, "Divergences")


@pytest.mark.parametrize("bridged", [0, 3])
def test_kfold_methods_count_the_rows_that_were_bridged(tmp_path, bridged):
    write_results(tmp_path, n=8, scheme="kfold")
    edit_record(tmp_path, "student", lambda r: r["refits"].update(unbridged=8 - bridged))
    edit_record(tmp_path, "normal", lambda r: r["refits"].update(unbridged=8))
    text = paragraph(tmp_path)
    assert "as the mean likelihood" in text
    assert ("Meng and Wong" in text) == ("we estimated 13 as" in text) == bool(bridged)


@pytest.mark.parametrize("weighted", [[], ["normal"], ["student", "normal"]], ids=len)
def test_methods_do_not_say_that_a_weights_model_was_divided(tmp_path, weighted):
    write_results(tmp_path, n=8)
    for name in weighted:
        edit_record(tmp_path, name, lambda record: record.update(weights="w"))
    text = paragraph(tmp_path)
    assert ("dividing out" in text) == (len(weighted) < 2)
    assert ("zero weight" in text) == bool(weighted)
    assert ("(for normal, by" in text) == (len(weighted) == 1)


def test_further_draws_of_the_full_fit_are_not_called_refits(tmp_path):
    edit(write_results(tmp_path, refit="unreliable"), "criteria.csv", lambda t: t.assign(n_refit=0))
    text = paragraph(tmp_path)
    assert "no model was refitted" in text and "bridge" not in text


def test_predictions_that_barely_vary_are_drawn_by_row(tmp_path):
    write_results(tmp_path, n=8)
    edit(
        tmp_path,
        "predictions.csv",
        lambda t: t.assign(mean_cv=t["mean_cv"].where(t["model"] == "student", 10)),
    )
    page_of(tmp_path)
    drawn = [
        set(ElementTree.parse(tmp_path / f"figures/predictions-{place}.svg").getroot().itertext())
        for place in (1, 2)
    ]
    by_row = {
        name: "Row" in texts for name, texts in zip(RunView(tmp_path).models, drawn, strict=True)
    }
    assert by_row == {"student": False, "normal": True}


@pytest.mark.parametrize("refit", ["unreliable", "none"])
def test_nothing_is_called_exact_that_is_not(tmp_path, refit):
    text = prose(page_of(write_results(tmp_path, refit=refit)))
    figures = "".join(path.read_text("utf-8") for path in (tmp_path / "figures").iterdir())
    assert "exact" not in (text + figures + summary(RunView(tmp_path))).lower()
    assert ("bridge sampling" in text) == (refit == "unreliable")
    assert ("PSIS is unreliable for 1 of 60 rows" in text) == (refit == "none")


@pytest.mark.parametrize("scheme", ["kfold", "group", "future"])
def test_waic_is_marked_where_it_answers_another_question(tmp_path, scheme):
    text = prose(page_of(write_results(tmp_path, n=8, scheme=scheme)))
    for shown in (text, summary(RunView(tmp_path))):
        assert ("not the task that was scored" in shown) == (scheme != "group")
    assert ("one step ahead" in text) == (scheme == "future")


def test_mse_is_never_beside_one_on_another_scale(tmp_path):
    results = RunView(write_results(tmp_path, ["a", "b", "c"], troubled=True))
    found = {t.title: set(cells(t, "Model")) for t in tables.prediction_scores(results)[::2]}
    assert found == {
        "Scores of the held-out predictions of weight, ± SE": {"a", "b"},
        "Scores of the held-out predictions of log(weight), ± SE": {"c"},
    }


def test_pointwise_differences_match_units_not_positions(tmp_path):
    write_results(tmp_path)
    scores = read_table(tmp_path / "pointwise.csv").pivot(index="unit", columns="model")
    lead = scores["elpd_exact", "student"] - scores["elpd_exact", "normal"]
    edit(tmp_path, "pointwise.csv", lambda table: table.sample(frac=1, random_state=0))
    results = RunView(tmp_path)
    assert cells(tables.wins(results), "Rows won") == [str((lead < 0).sum())]
    assert cells(tables.decisive(results), "Row")[0] == str(lead.abs().idxmax())


def test_approximations_are_measured_only_where_there_was_a_refit(tmp_path):
    table = tables.approximation_errors(RunView(write_results(tmp_path, refit="unreliable")))
    assert cells(table, "Rows") == ["1", "1"]
    assert cells(table, "Plain refit") == ["−0.25", "−0.25"]


def test_the_outlying_group_leads_the_influential_with_its_data(tmp_path):
    table = tables.influential(RunView(write_results(tmp_path, n=8, scheme="group")))
    weight = read_table(tmp_path / "observations.csv")["weight"].tail(3)
    assert cells(table, "Group")[0] == "site 7"
    assert f"3 rows; weight = {weight.min():g} to {weight.max():g};" in cells(table, "Data")[0]


def test_names_stay_text(tmp_path):
    names = [*AWKWARD_NAMES, "../up\x1b[31m", "007", "NA"]
    page = page_of(write_results(tmp_path, names, 8))
    assert page.count("<script") == 2 and "a <b>" not in page
    assert all(name in prose(page) for name in names)
    drawn = {
        path.name: list(ElementTree.parse(path).getroot().itertext())
        for path in (tmp_path / "figures").iterdir()
    }
    assert set(AWKWARD_NAMES[:4]) <= set(drawn["pareto-k.svg"])
    assert all(re.fullmatch(r"[a-z0-9-]+\.svg", name) for name in drawn)


@pytest.mark.parametrize(
    "settings",
    [
        {"names": ["alone"], "n": 8, "replicates": False},
        {"names": ["alone"], "troubled": True},
        {"names": ["alone"], "impossible": True},
        {"impossible": True},
        {"troubled": True},
        {"troubled": True, "refit": "none"},
        {"n": 1},
    ],
    ids=str,
)
def test_thin_and_broken_runs_still_get_a_page(tmp_path, settings):
    assert_no_raw_values(prose(page_of(write_results(tmp_path, **settings))))
    assert "nan" not in summary(RunView(tmp_path))


def test_any_column_may_be_empty(tmp_path):
    write_results(tmp_path)
    for name in ("criteria.csv", "pointwise.csv", "predictions.csv", "observations.csv"):
        keys = ("model", "unit", "row", "n")
        edit(tmp_path, name, lambda t, k=keys: t.assign(**{c: np.nan for c in t if c not in k}))
    assert_no_raw_values(prose(page_of(tmp_path)))


def test_only_figures_of_known_names_are_written_and_nothing_is_deleted(tmp_path):
    results, figures = RunView(write_results(tmp_path / "run", n=8)), tmp_path / "drawn"
    figures.mkdir()
    others = {figures / "mine.svg", figures / "pointwise-9.svg"}
    for path in others:
        path.write_text("kept")
    written = write_report(results, tmp_path / "page.html", figures)
    assert set(figures.iterdir()) == {*written, *others}
    assert {path.read_text() for path in others} == {"kept"}
    assert len(written) == 8 and all(is_figure_name(path.name) for path in written)
    assert not any(map(is_figure_name, ["mine.svg", "pareto-k.svg.bak", "pointwise-0.svg"]))


def test_output_is_the_same_in_another_process(tmp_path):
    first, second = (write_results(tmp_path / name) for name in "ab")
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True}):
        page_of(first)
    code = (
        "import pathlib, sys; from heldout.report.page import write_report;"
        "from heldout.report.view import RunView; out = pathlib.Path(sys.argv[1]);"
        "write_report(RunView(out), out / 'report.html', out / 'figures');"
        "assert not {'scipy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, second], check=True)
    one, other = (
        {path.name: path.read_bytes() for path in folder.rglob("*.*")} for folder in (first, second)
    )
    assert one == other


def test_thinning_keeps_the_outliers():
    x, y = np.random.default_rng(0).normal(size=(2, 10_000))
    x[7], y[7] = 3.5, -3.5
    kept = thinned(x, y)
    assert len(kept) < 2000
    assert {7, x.argmin(), x.argmax(), y.argmin(), y.argmax()} <= set(kept)


# With few values the curve moves in large steps, so the band holds a little more.
@pytest.mark.parametrize(("n", "most"), [(30, 0.97), (500, 0.95)])
def test_the_pit_band_holds_95_percent_of_calibrated_curves(n, most):
    samples = np.random.default_rng(5).uniform(size=(2000, n))
    inside = np.mean([pit_curve(pd.Series(sample)).inside for sample in samples])
    # Three standard errors, of these samples and of the band's own simulation.
    assert 0.95 - 0.018 < inside < most + 0.018
    assert not pit_curve(pd.Series(samples[0] ** 3)).inside
