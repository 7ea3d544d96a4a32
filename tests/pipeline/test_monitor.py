"""The time left, from the files that jobs write."""

from pathlib import Path

import pytest

from heldout.core.progress import Stage
from heldout.core.records import save_record
from heldout.pipeline import monitor
from heldout.pipeline.paths import job_name, round_step
from heldout.pipeline.project import Project
from heldout.pipeline.receipts import Costs, Receipt


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The model's paths, and a look at the run at a given second."""
    monkeypatch.chdir(tmp_path)
    project = Project({"data": "d.csv", "models": {"a": {"stan": "a.stan"}}}, Path())
    watcher = monitor.Monitor(project.paths, project.requests)

    def look(second):
        with monkeypatch.context() as patch:
            patch.setattr(monitor.time, "monotonic", lambda: watcher.began + second)
            return watcher.look()

    return project.paths.model("a"), look


def plan(paths, number, done, **costs):
    save_record(paths.receipt(round_step(number)), Receipt(costs=Costs(**costs)))
    paths.jobs.mkdir(exist_ok=True)
    for job in range(done):
        paths.job_done(job_name(number, job + 1)).touch()


def test_a_full_fit_has_a_share_but_the_run_no_time_left(run):
    paths, look = run
    save_record(paths.stages / "sample", Stage("full fit", total=8000, done=2000))
    (activity,) = look(1).activities
    assert (activity.stage, activity.share, look(1).time_left) == ("full fit", 0.25, "")


def test_the_time_left_follows_the_pace_and_admits_a_forecast_that_is_passed(run):
    paths, look = run
    first = {"jobs": 10, "seconds_a_job": 1000, "seconds_asked": 10_000}
    save_record(paths.forecast, (12_000, 30_000))
    plan(paths, 0, done=0, **first)
    assert (look(0).least_left, look(0).most_left) == (12_000, 30_000)
    assert look(900).least_left == 12_000  # no job is overdue

    plan(paths, 0, done=4, **first)
    on_four_cores = look(1000)
    assert on_four_cores.activities[0].share == 0.4
    left = on_four_cores.least_left, on_four_cores.most_left
    assert left == pytest.approx((8000 / 4, 26_000 / 4), rel=0.01)

    plan(paths, 1, done=0, jobs=4, seconds_a_job=9000, seconds_asked=46_000)
    assert look(2500).time_left == "at least 2.5 h left"

    plan(paths, 2, done=0, seconds_asked=46_000)
    assert (look(9000).activities[0].stage, look(9000).time_left) == ("done", "")
