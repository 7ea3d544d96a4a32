"""What a released heldout stored must open whole. stored/format-1 is from the first release."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from closed_forms import regression_loo
from heldout.results.records import FORMAT_VERSION
from projects import Project
from workflows import draws, jobs_run

STORED = Path(__file__).parents[1] / "stored" / "format-1"


def test_its_results_load():
    stored = pd.read_csv(STORED / "results" / "criteria.csv")
    loaded = heldout.load(STORED / "results")
    assert loaded.criteria["elpd_exact"].tolist() == pytest.approx(stored["elpd_exact"].tolist())
    assert loaded.run["format_version"] == 1
    assert loaded.posteriors["a"]["posterior"]["beta"].shape == (2, 200, 1)


def test_its_draws_are_used_and_none_is_sampled_again(tmp_path):
    project = Project(shutil.copytree(STORED, tmp_path / "old"))
    before, old = draws(project), project.criteria("a")
    assert not [job for job in jobs_run(project) if "refit/" in job]
    assert draws(project) == before
    assert heldout.load(project.results).run["format_version"] == FORMAT_VERSION
    new, data = project.criteria("a"), pd.read_csv(STORED / "data.csv")
    assert project.record("a")["refits"]["controlled"]
    assert new["elpd_psis"] == pytest.approx(old["elpd_psis"], abs=1e-9)
    assert new["elpd_exact"] == pytest.approx(old["elpd_exact"], abs=old["mcse_exact"])
    truth = regression_loo(data[["x"]], data["y"], prior_scale=2)
    assert abs(new["elpd_exact"] - np.sum(truth)) < 4 * new["mcse_exact"]
