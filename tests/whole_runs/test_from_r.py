"""The lines of docs/r.md, in a real R. `make test-slow` installs one from conda-forge."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from closed_forms import regression_loo
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.stanc import read_source
from projects import PROGRAMS
from workflows import COLUMNS

ROOT = Path(__file__).parents[2]
RSCRIPT = Path(os.environ.get("HELDOUT_TEST_R", ROOT / ".venv-r"), "bin", "Rscript")
FITS, FROM_BRMS, FROM_CMDSTANR, TO_LOO = re.findall(
    r"```r\n(.*?)```", (ROOT / "docs/r.md").read_text(), re.DOTALL
)
pytestmark = pytest.mark.slow


def run_r(folder, *blocks):
    (folder / "page.R").write_text("\n".join(blocks))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [RSCRIPT, "page.R"],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0 and "Report: results/report.html" in done.stdout, done.stdout
    return heldout.load(folder / "heldout-project/results")


def test_from_brms_to_the_report_and_back_to_loo(tmp_path):
    unsampled = FITS.replace("Loblolly)", "Loblolly, empty = TRUE)")
    saving = 'write.csv(unclass(loo::loo_compare(exact)), "theirs.csv")'
    results = run_r(tmp_path, unsampled, FROM_BRMS, TO_LOO, saving)
    pines, theirs = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("pines", "theirs"))
    assert set(results["raw"].units) == set(pines["Seed"])
    jacobian = results.run["models"]["logged"]["jacobian"]
    assert jacobian == pytest.approx(-np.log(pines["height"]).sum())
    ours = results.compare()
    assert theirs.iloc[:, 0].tolist() == ours["model"].tolist()
    np.testing.assert_allclose(
        theirs[["elpd_diff", "se_diff", "elpd_loo", "se_elpd_loo"]],
        ours[["elpd_diff", "se_diff", "elpd", "se"]],
    )


def test_from_a_fit_of_cmdstanr(tmp_path, toolchain):
    program = PROGRAMS / "regression.stan"
    built = compile_program(toolchain, read_source(toolchain.stanc, program).text)
    x, y = (f"c({', '.join(map(str, COLUMNS[name]))})" for name in "xy")
    fitting = f"""
        cmdstanr::set_cmdstan_path("{toolchain.home}")
        model <- cmdstanr::cmdstan_model("{program}", exe_file = "{built}", compile = FALSE)
        data <- list(N = 6, K = 1, X = cbind({x}), y = {y}, sigma = 1, prior_scale = 2)
        fit <- model$sample(data, seed = 1, refresh = 0)
    """
    results = run_r(tmp_path, fitting, FROM_CMDSTANR)
    expected = regression_loo(np.array(COLUMNS["x"])[:, None], COLUMNS["y"], prior_scale=2).sum()
    assert abs(results["mine"].total - expected) < 4 * results["mine"].mcse < 0.41
    assert results.run["models"]["mine"]["fit"]["supplied"]
