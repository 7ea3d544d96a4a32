"""Refinement in rounds of jobs, a run that is stopped, and the report of what it had finished."""

import json
import os
import signal

import numpy as np
import psutil
import pytest

import heldout
from closed_forms import regression_loo
from heldout.pipeline.monitor import read_progress
from heldout.pipeline.paths import Paths
from workflows import COLUMNS, draws, logged, model, small, start, tables, wait_until

IN_JOBS = ("--set-resources", "refine:start_seconds=0")
# Without adaptation, tiny steps mix as slowly as one likes.
WALK = {"iter_warmup": 0, "adapt_engaged": False, "max_treedepth": 1}


def refit_jobs(project, number):
    return {job for job in logged(project) if job.startswith(f"a/refit/{number}-")}


def test_rounds_of_jobs_and_a_stop_change_no_number(finished, tmp_path):
    project = small(tmp_path)
    run = start(project, "--cores", "1", *IN_JOBS)
    wait_until(run, lambda: refit_jobs(project, 1))
    run.send_signal(signal.SIGTERM)
    messages = run.communicate()[0]
    assert run.returncode == 128 + signal.SIGTERM
    assert "Run the same command to go on" in messages and "heldout error" not in messages
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)

    before = draws(project)
    said = project.heldout("report").stdout
    assert said.startswith("PARTIAL RESULTS") and "Refits were still to come for a" in said
    assert draws(project) == before
    for name in ("criteria", "pointwise", "comparison", "predictions"):
        assert project.table(name)["partial"].all()
    assert np.isnan(project.criteria("a")["elpd_exact"])
    assert project.criteria("a")["elpd_psis"] == finished.criteria("a")["elpd_psis"]
    so_far = project.pointwise("a").dropna(subset="elpd_exact")
    exact = regression_loo(np.c_[COLUMNS["x"]], COLUMNS["y"], prior_scale=2)[so_far.index]
    assert len(so_far) >= 5 and f"has {len(so_far)} of the 6 scores" in " ".join(said.split())
    assert (abs(so_far["elpd_exact"] - exact) < 4 * so_far["mcse_exact"]).all()
    assert json.loads((project.results / "run.json").read_bytes())["partial"]
    for name in ("report.html", "comparison.md", "comparison.tex"):
        assert "partial" in (project.results / name).read_text("utf-8")
    assert "No refit failed" not in (project.results / "report.html").read_text("utf-8")

    project.run("results/criteria.csv", *IN_JOBS)
    assert "a/refine_2" in logged(project) and "a/refine_2" not in logged(finished)
    assert draws(project).items() >= before.items()
    assert tables(project) == tables(finished)
    assert "final results" in project.heldout("report").stdout
    assert tables(project) == tables(finished)


def test_each_model_has_its_own_method_and_a_poor_fit_spoils_no_other(finished, done):
    models = {
        "a": model(),
        "quick": model(cv={"refit": "none"}),
        "stuck": model(sampler=WALK | {"step_size": 1e-4}),
    }
    said = done.update(models=models).run()
    assert "'stuck' gets no score" in said and "beta[1]" in said
    assert not any(job.startswith("stuck/refit") for job in logged(done))
    assert "beta[1]" in done.record("stuck")["absent"]["elpd_exact"]
    rows = done.table("comparison").query("method == 'mixed'").set_index("model")
    assert rows["estimator"].to_dict() == {"a": "exact", "quick": "psis", "stuck": "exact"}
    expected = finished.criteria("a")[["elpd_exact", "elpd_psis"]]
    np.testing.assert_allclose(rows["elpd"][["a", "quick"]], expected.astype(float), rtol=1e-12)
    assert np.isnan(done.criteria("quick")["elpd_exact"]) and np.isnan(rows["elpd"]["stuck"])
    again = heldout.load(done.results).compare().set_index("model")
    np.testing.assert_array_equal(again["elpd"], rows["elpd"])
    assert "PSIS for quick" in " ".join(said.split())
    assert "For <var>quick</var>, the held-out posteriors" in (
        done.results / "report.html"
    ).read_text("utf-8")


@pytest.mark.slow
def test_a_slow_full_fit_is_run_on_within_the_budget(tmp_path):
    slow = WALK | {"step_size": 0.1, "inits": {"beta": [1.0]}, "iter_sampling": 100}
    models = {"a": model(sampler=slow), "frugal": model(sampler=slow, cv={"budget": 2})}
    project = small(tmp_path, models=models)
    project.run()
    fit, score = project.record("a")["fit"], project.criteria("a")
    assert fit["length"] > 1 and fit["draws"] == 200
    exact = regression_loo(np.c_[COLUMNS["x"]], COLUMNS["y"], prior_scale=2).sum()
    assert abs(score["elpd_exact"] - exact) < 4 * score["mcse_exact"]
    assert project.record("frugal")["fit"]["length"] == 1
    assert np.isnan(project.criteria("frugal")["elpd_exact"])

    before, expected = draws(project), tables(project)
    assert "uses all" in project.heldout("clean").stdout
    project.run("--forceall")
    assert draws(project) == before and tables(project) == expected


@pytest.mark.slow
def test_a_failed_model_hides_no_other(finished, tmp_path):
    project = small(tmp_path, models={"a": model(), "b": model(prior_scale=0)})
    assert "No run has begun" in project.heldout("report").stdout
    assert "`heldout report`" in project.heldout("run", "--keep-going").stdout
    assert "There is no result for b" in " ".join(project.heldout("report").stdout.split())
    assert project.criteria("a")["elpd_exact"] == finished.criteria("a")["elpd_exact"]


@pytest.mark.slow
def test_a_long_full_fit_shows_its_progress_and_stops_at_once(tmp_path, monkeypatch):
    project = small(tmp_path, sampler={"chains": 1, "iter_warmup": 10**7})
    monkeypatch.chdir(tmp_path)
    run, log = start(project), Paths().model("a").log("sample")
    try:
        wait_until(run, lambda: log.exists() and "full fit, " in log.read_text())
        (activity,) = read_progress(Paths()).activities
        assert (activity.model, activity.stage) == ("a", "full fit") and 0 < activity.share < 1
        assert "Wait for the run" in project.heldout("report").stdout
        jobs = psutil.Process(run.pid).children(recursive=True)
    finally:
        run.send_signal(signal.SIGINT)
    assert "heldout progress: " in run.communicate()[0]
    assert not [job for job in jobs if job.is_running() and job.status() != psutil.STATUS_ZOMBIE]
    assert read_progress(Paths()) is None
