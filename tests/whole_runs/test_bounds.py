"""An old program with no log_lik, whose response bounds a parameter, from config to results."""

import numpy as np
import pytest

from projects import Project
from shifted_times import SUBJECTS, TIMES, exact_scores
from workflows import draws, jobs_run, logged, tables

COLUMNS = {"t": TIMES, "subject": SUBJECTS}
MODEL = {"stan": "shifted_old.stan", "inputs": {"S": 2}}
NOTICE = "was updated in memory for shifted_old.stan."


def test_check_says_once_that_syntax_is_old_and_cites_the_users_lines(project):
    project.write(COLUMNS, models={"a": MODEL, "b": MODEL})
    written = (project.folder / MODEL["stan"]).read_bytes()
    shown = project.heldout("check").stdout
    assert shown.count(NOTICE) == 1 and "The response bounds shift." in shown
    assert "line 19: shift ~ uniform" in shown and "line 21: " in shown
    assert (project.folder / MODEL["stan"]).read_bytes() == written


def test_psis_is_doubted_at_the_bounds_and_refits_are_exact(project, bench):
    project.write(COLUMNS, models={"a": MODEL}, cv={"refit": "none"})
    assert project.run().count(NOTICE) == 1
    table = project.pointwise("a")
    assert table["status"][[2, 7]].tolist() == ["high_k"] * 2

    project.update(cv={}).run()
    scheme = bench.prepare(project.folder / MODEL["stan"], COLUMNS, inputs={"S": 2}).scheme
    table, exact = project.pointwise("a"), exact_scores(scheme, SUBJECTS)
    assert (np.abs(table["elpd_exact"] - exact) < 4 * table["mcse_exact"] + 0.005).all()
    assert project.criteria("a")["elpd_exact"] == pytest.approx(exact.sum(), abs=0.3)
    # Without the fast time, the shift is free to pass it, and the prediction is like the others'.
    predicted = project.table("predictions").set_index("row")
    assert predicted["mean_cv"][3] > predicted["mean"][3] + 0.05 and predicted["pit"][3] < 0.01

    stored = draws(project)
    assert "uses all" in project.heldout("clean").stdout
    assert jobs_run(project) == set() and draws(project) == stored


@pytest.mark.slow
def test_folds_that_move_a_bound_give_the_same_numbers_as_jobs(tmp_path):
    one, many = (Project(tmp_path / name).write(COLUMNS, models={"a": MODEL}) for name in "ab")
    one.run()
    many.run("--set-resources", "refine:start_seconds=0")
    assert {"a/refit/1-1", "a/refit/1-2"} <= logged(many)
    assert tables(many) == tables(one)
