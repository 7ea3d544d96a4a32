"""What a released heldout stored must open whole. stored/format-N is from a release of each."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from closed_forms import regression_loo
from heldout.results.version import FORMAT_VERSION
from projects import Project
from workflows import jobs_run

STORED = Path(__file__).parents[1] / "stored"


def released(folder, version):
    return Project(shutil.copytree(STORED / f"format-{version}", folder / "old"))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_its_results_load(version):
    results = STORED / f"format-{version}" / "results"
    stored, loaded = pd.read_csv(results / "criteria.csv"), heldout.load(results)
    assert loaded.criteria["elpd_exact"].tolist() == pytest.approx(stored["elpd_exact"].tolist())
    assert loaded.run["format_version"] == version
    assert loaded.posteriors["a"]["posterior"]["beta"].shape == (2, 200, 1)


@pytest.mark.parametrize("version", [1, 2])
def test_its_draws_are_used_and_none_is_sampled_again(tmp_path, version):
    project = released(tmp_path, version)
    old = project.criteria("a")
    runs = {run.name: run.read_bytes() for run in project.results.glob("models/a/draws/refits-*/*")}
    for left in ("results/report.html", "results/figures/pareto-k.svg", "logs/check.log"):
        (project.folder / left).parent.mkdir(exist_ok=True)
        (project.folder / left).write_text("as that release wrote it")
    assert "uses all" in project.heldout("clean").stdout

    project.run()
    (earlier,) = project.results.glob("earlier-*")
    assert (earlier / "figures/pareto-k.svg").read_text() == "as that release wrote it"
    assert not list(project.folder.glob("logs/models/a/refit/*"))
    assert "Iteration" not in (project.folder / "logs/models/a/sample.log").read_text()
    kept = {run.name: run.read_bytes() for run in project.results.glob("draws/refits-*/[0-9]*")}
    assert kept.keys() == runs.keys() and all(kept[name].startswith(runs[name]) for name in runs)
    assert heldout.load(project.results).run["format_version"] == FORMAT_VERSION
    new, data = project.criteria("a"), pd.read_csv(project.folder / "data.csv")
    assert new["elpd_psis"] == pytest.approx(old["elpd_psis"], abs=1e-9)
    slack = old["mcse_exact"] if version == 1 else 1e-9  # control variates came with format 2
    assert new["elpd_exact"] == pytest.approx(old["elpd_exact"], abs=slack)
    truth = regression_loo(data[["x"]], data["y"], prior_scale=2)
    assert abs(new["elpd_exact"] - np.sum(truth)) < 4 * new["mcse_exact"]
    assert jobs_run(project) == set()


def test_format_3_is_scored_again_from_its_draws(tmp_path):
    project = released(tmp_path, 3)
    old, draws = project.criteria("a"), project.results.glob("draws/*/*")
    stored = {path: path.read_bytes() for path in draws}
    project.run()
    assert {path: path.read_bytes() for path in project.results.glob("draws/*/*")} == stored
    assert project.criteria("a")["elpd_exact"] == pytest.approx(old["elpd_exact"], abs=1e-9)
    assert heldout.load(project.results).run["format_version"] == FORMAT_VERSION


def test_a_released_refit_with_a_block_of_zeros_is_sampled_again(tmp_path):
    project = released(tmp_path, 2)
    path = max(project.results.glob("models/a/draws/refits-*/*"), key=lambda p: p.stat().st_size)
    with path.open("r+b") as stream:
        stream.seek(4096)
        stream.write(bytes(4096))
    assert path.name in project.run()
    assert jobs_run(project) == set()
    stored = Project(STORED / "format-2").criteria("a")
    assert (
        abs(project.criteria("a")["elpd_exact"] - stored["elpd_exact"]) < 3 * stored["mcse_exact"]
    )


def test_a_run_that_the_release_left_unfinished_is_taken_over(tmp_path):
    project = released(tmp_path, 2)
    (project.results / "run.json").unlink()
    (project.folder / "logs").mkdir()
    (project.folder / "logs/check.log").write_text("as that release wrote it")
    assert project.heldout("check").returncode == 0
