"""The tutorial's commands and the API page's code work as they are printed."""

import re
import shutil
import sys
import tomllib

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import heldout
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.stanc import read_source
from manual import ROOT, blocks, follow_tutorial
from projects import PROGRAMS

HELDOUT = [sys.executable, "-m", "heldout"]


def test_the_tutorial_up_to_its_run(tmp_path):
    """From there on it is the example, which has a test of its own."""
    follow_tutorial(tmp_path, HELDOUT, until="run")
    for name in ("stan/normal.stan", "stan/student_t.stan", "data/stackloss.csv"):
        assert (tmp_path / (ROOT / name).name).read_text() == (ROOT / name).read_text()


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    follow_tutorial(tmp_path, HELDOUT)
    page = (tmp_path / "results/report.html").read_text("utf-8")
    for section in ("How far to trust it", "Where each model wins", "Methods"):
        assert f"<h2>{section}</h2>" in page


@pytest.mark.slow
def test_the_code_of_the_api_page(toolchain, tmp_path, monkeypatch):
    import arviz as az

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    program = PROGRAMS / "regression.stan"
    shutil.copy(program, "pooled.stan")
    shutil.copy(ROOT / "stan/normal.stan", "linear.stan")
    days = np.tile(np.arange(4.0), 4)
    reaction = 6 + days + np.random.default_rng(1).normal(size=16)
    sleep = pd.DataFrame({"Subject": np.repeat([*"abcd"], 4), "Days": days, "Reaction": reaction})
    data = {"N": 16, "K": 2, "X": np.c_[days**0, days], "y": reaction, "sigma": 1, "prior_scale": 9}
    built = compile_program(toolchain, read_source(toolchain.stanc, program).text)
    model = cmdstanpy.CmdStanModel(exe_file=built)
    fits = [model.sample(data | {"sigma": sigma}, seed=1, show_progress=False) for sigma in (1, 2)]
    model._stan_file = str(program)  # giving it at the start would compile it again
    names = {"model": model, "data": data, "stan_data": data, "sleep": sleep, "az": az}
    names |= vars(stats) | {"fit": fits[0], "other_fit": fits[1]}

    first, grouped, *others = (text for _, _, text in blocks("docs/api.md"))
    exec(first, names)
    results = names["first_run"] = names["results"]
    assert results["pooled"].total == pytest.approx(heldout.psis_loo(fits[0]).total, abs=0.4)
    exec(grouped, names)
    assert list(names["results"]["logged"].units) == [*"abcd"]
    names["results"] = results
    names["second_run"] = heldout.cross_validate({"wider": model}, data | {"sigma": 2})
    for code in others:
        exec(code if hasattr(az, "plot_ppc") else code.replace("ppc(", "ppc_dist("), names)
        for call, value in re.findall(r"^(heldout\..*)  # (-?[\d.]+|inf)$", code, re.MULTILINE):
            assert eval(call, names) == pytest.approx(float(value), rel=1e-4)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for file, anchor in re.findall(r"\]\(([^)#:\s]*)(?:#([^)]*))?\)", prose):
            target = page.parent / file if file else page
            text = target.read_text("utf-8") if anchor and target.is_file() else ""
            titles = re.findall(r"(?m)^#+ (.*)", text.lower())
            anchors = {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_citation_is_of_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == project["version"]
