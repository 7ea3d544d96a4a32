"""Whole runs on the oldest CmdStan that is promised, and with a config's build options."""

import numpy as np
import pytest

import conda_forge
from closed_forms import regression_loo
from heldout.cmdstan.toolchain import OLDEST_VERSION
from workflows import COLUMNS, edit, model, small

pytestmark = pytest.mark.slow

HEADER = """#include <ostream>
template <typename T> T twice(const T& x, std::ostream*) { return FACTOR * x; }
"""


def assert_exact(project, prior_scale):
    x, y = np.array(COLUMNS["x"])[:, None], np.array(COLUMNS["y"])
    found = project.criteria("a")
    expected = sum(regression_loo(x, y, sigma=1, prior_scale=prior_scale))
    assert found["elpd_exact"] == pytest.approx(expected, abs=4 * found["mcse_exact"] + 1e-3)


def test_the_oldest_cmdstan(tmp_path, monkeypatch):
    version = ".".join(map(str, OLDEST_VERSION))
    conda_forge.install(tmp_path / "oldest", f"cmdstan {version}.*")
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "oldest/bin/cmdstan"))
    monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path / "cache"))
    project = small(tmp_path / "project", models={"a": model(log_lik="model")})
    edit(
        project.folder / "regression.stan",
        "vector[N] mu = X * beta;",
        "vector[N] mu; mu <- X * beta;",
    )
    project.run()
    assert f'"cmdstan": "{version}.' in (project.results / "run.json").read_text()
    assert_exact(project, 2)


def test_external_cpp_with_options_for_stanc_and_the_compiler(tmp_path):
    build = {"header": "own.hpp", "compiler_options": ["-DFACTOR=2"], "stanc_options": ["--O1"]}
    project = small(tmp_path, models={"a": model(prior_scale=0.2)}, build=build)
    (tmp_path / "own.hpp").write_text(HEADER)
    edit(tmp_path / "regression.stan", "data {", "functions { real twice(real x); }\ndata {")
    edit(tmp_path / "regression.stan", "0, prior_scale", "0, twice(prior_scale)")
    project.run()
    assert_exact(project, 0.4)
