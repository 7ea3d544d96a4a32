"""`heldout export` and `heldout verify`."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
import yaml

from heldout.archive.agreement import agreement
from heldout.archive.privacy import mentions, without_tools_paths, zipped
from heldout.cli.main import main
from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.stanc import read_source
from heldout.results.folder import ResultsFolder
from heldout.results.tables import read_table, write_table
from projects import Project
from workflows import COLUMNS, SAMPLER, copy_of, edit, model

PRIOR = "beta ~ normal(0, prior_scale);"


def members(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def export(project, *flags):
    return main(["export", str(project.folder / "study.zip"), "-d", str(project.folder), *flags])


@pytest.fixture(scope="module")
def study(finished, tmp_path_factory):
    """The small project, with an include, and with absolute paths to a workbook and its program."""
    top = tmp_path_factory.mktemp("author")
    project = copy_of(finished, top / "project")
    edit(project.folder / "regression.stan", PRIOR, "#include parts/prior.stan")
    (project.folder / "parts").mkdir()
    (project.folder / "parts/prior.stan").write_text(f"// A wide prior.\n{PRIOR}\n")
    pd.DataFrame(COLUMNS).to_excel(stream := io.BytesIO(), index=False)
    parts = members(stream)
    saved_in = f'<x:absPath xmlns:x="urn:x" url="{top}/"/></workbook>'.encode()
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b"</workbook>", saved_in)
    (top / "mine.xlsx").write_bytes(zipped(parts))
    models = {"a": model(stan=str(project.folder / "regression.stan"))}
    project.update(data=str(top / "mine.xlsx"), models=models).run("--cores", "1")
    assert export(project) == 0
    return project


@pytest.fixture
def altered(study, tmp_path, monkeypatch):
    """Write a copy of the archive with other files or keys, and work beside it."""
    monkeypatch.chdir(tmp_path)

    def write(files=(), **keys):
        contents = members(study.folder / "study.zip")
        config = yaml.safe_load(contents["config.yaml"]) | keys
        contents |= {"config.yaml": yaml.safe_dump(config).encode()} | dict(files)
        Path("other.zip").write_bytes(zipped(contents))
        return "other.zip"

    return write


def test_the_archive_is_whole_and_names_no_folder_of_the_author(study):
    files = members(study.folder / "study.zip")
    own = {"stan/regression.stan": "regression.stan", "stan/parts/prior.stan": "parts/prior.stan"}
    own["published/criteria.csv"] = "results/criteria.csv"
    assert all(files[name] == (study.folder / path).read_bytes() for name, path in own.items())
    assert b"stan/regression.stan on data/mine.xlsx" in files["published/report.html"]
    assert str(study.folder.parent) in (study.results / "report.html").read_text()
    everything = b"".join((files | members(io.BytesIO(files["data/mine.xlsx"]))).values())
    for folder in (study.folder.parent, f"{Path.home()}/", sys.prefix):
        assert str(folder).encode() not in everything
    requirements = files["requirements.txt"].decode().splitlines()
    assert {f"{name}=={version(name)}" for name in ("scipy", "markupsafe")} <= set(requirements)
    assert not [line for line in requirements if line.startswith(("heldout", "pytest"))]
    record = json.loads(files["published/run.json"])
    assert {"scipy", "compiler", "platform", "cpu"} <= record["versions"].keys()
    assert f"cmdstan {record['versions']['cmdstan']}".encode() in files["toolchain.txt"]


def test_a_rerun_is_identical_and_runs_nothing_but_stan(altered, tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')  # heldout".encode()
    names = ("Snakefile", "numpy.py", "stan/__init__.py", "profiles/default/profile.yaml")
    record = json.loads(members(altered())["published/run.json"])
    record["versions"]["scipy"] = "0.1\x1b[2J"
    archive = altered(
        dict.fromkeys(names, trap) | {"published/run.json": json.dumps(record).encode()},
        results=str(tmp_path / "elsewhere"),
    )
    done = Project(tmp_path).heldout("verify", archive, "-c", "1", stdin=subprocess.DEVNULL)
    assert done.returncode == 0 and "Verdict: identical" in done.stdout, done.stdout
    assert done.stdout.startswith("This compiles the Stan programs")
    assert f"differ:\n  scipy: 0.1?[2J then, {version('scipy')} now\nEvery" in done.stdout
    assert sorted(os.listdir(tmp_path)) == ["other-rerun", "other.zip"]
    assert list(tmp_path.glob("other-rerun/logs/models/a/refit/*"))


@pytest.mark.parametrize(
    ("files", "keys", "cause"),
    [
        ({"../outside": b""}, {}, "points outside"),
        ({"data/../../../outside": b""}, {}, "points outside"),
        ({}, {"data": "../other.zip"}, "outside the archive"),
        ({"stan/regression.stan": b"#include ../config.yaml"}, {}, "outside its folder"),
        ({}, {"build": {"compiler_options": ["-g"]}}, "'-g'. That can run"),
        ({}, {"build": {"header": "stan/own.hpp"}}, "--allow-build-options"),
        ({}, {"__use_yte__": True}, "unknown key"),
        ({"published/run.json": b"[]"}, {}, "cannot be read"),
    ],
)
def test_an_archive_that_asks_too_much_is_refused(altered, tmp_path, capsys, files, keys, cause):
    assert main(["verify", altered(files, **keys)]) == 1
    assert cause in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["other.zip"]


def test_verify_needs_an_archive_a_new_folder_and_consent(altered, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    Path("cut.zip").write_bytes(Path(altered()).read_bytes()[:-100])
    for words, cause in (
        (["other.zip"], "nothing was run"),
        (["other.zip", "-d", "."], "exists"),
        (["cut.zip"], "damaged"),
    ):
        assert main(["verify", *words]) == 1 and cause in capsys.readouterr().err
    assert sorted(os.listdir(tmp_path)) == ["cut.zip", "other.zip"]


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("data.csv", "4.9", "4.8", "another config, program, table"),
        ("results/criteria.csv", "exact", "exactly", "was edited"),
        ("regression.stan", "// Normal", "// FOLDER/notes.txt", "stan/regression.stan (FOLDER)"),
    ],
)
def test_export_refuses_what_would_mislead(done, capsys, file, old, new, cause):
    edit(done.folder / file, old, new.replace("FOLDER", str(done.folder)))
    assert export(done) == 1
    assert cause.replace("FOLDER", str(done.folder)) in capsys.readouterr().err
    assert not (done.folder / "study.zip").exists()
    assert export(done, "--keep-paths") == ("FOLDER" not in cause)


def test_paths_are_told_from_other_text():
    files = {"a": b"see my/data/x", "b": b"/database", "c": b"-I/data/x", "d": b"'/data/x'"}
    assert [name for name, _ in mentions(files, ["/data", "/"])] == ["c", "d"]
    header = b"#   file = /home/ann/d.json\n# init = 2\n# stancflags = --o=/home/ann\nlp__\n"
    expected = b"#   file = d.json\n# init = 2\n# stancflags =\nlp__\n"
    assert without_tools_paths("fit", header) == expected


@pytest.fixture(scope="module")
def reseeded(finished, tmp_path_factory):
    project = copy_of(finished, tmp_path_factory.mktemp("reseeded") / "project")
    project.update(seed=2).run("--cores", "1")
    return project


def test_other_draws_are_within_monte_carlo_error(finished, reseeded):
    found = agreement(ResultsFolder(finished.results), ResultsFolder(reseeded.results))
    assert found.verdict == "within Monte Carlo error"


@pytest.mark.parametrize(
    ("table", "column", "change"),
    [
        ("criteria", "elpd_exact", 0.7),
        ("criteria", "elpd_exact", np.nan),
        ("criteria", "aic", 0.2),
        ("criteria", "lppd", 2),
        ("pointwise", "elpd_exact", 0.3),
        ("comparison", "elpd", 0.7),
        ("parameters", "mean", 0.2),
        ("observations", "y", 0.001),
    ],
)
def test_a_changed_figure_is_different(finished, reseeded, tmp_path, table, column, change):
    shutil.copytree(finished.results, tmp_path / "results")
    path = tmp_path / "results" / f"{table}.csv"
    frame = read_table(path)
    frame.loc[0, column] += change
    write_table(path, frame)
    found = agreement(ResultsFolder(path.parent), ResultsFolder(reseeded.results))
    assert found.verdict == "different"


@pytest.mark.slow
def test_other_data_are_different(altered, tmp_path):
    table = pd.DataFrame(COLUMNS).assign(x=COLUMNS["x"][::-1]).to_csv(index=False).encode()
    archive = altered({"data/d.csv": table}, data="data/d.csv")
    done = Project(tmp_path).heldout("verify", archive, "--yes")
    assert done.returncode == 3 and "Verdict: different" in done.stdout, done.stdout


@pytest.mark.slow
def test_a_supplied_fit_and_an_include_from_above_travel_too(done, toolchain, tmp_path):
    program = done.folder / "regression.stan"
    built = compile_program(toolchain, read_source(toolchain.stanc, program).text)
    data = {"N": 6, "K": 1, "X": np.c_[COLUMNS["x"]], "y": COLUMNS["y"], "sigma": 1}
    cmdstanpy.CmdStanModel(exe_file=built).sample(
        data | {"prior_scale": 2}, seed=1, output_dir=tmp_path / "chains", **SAMPLER
    )
    edit(program, PRIOR, "#include ../prior.stan")
    (tmp_path / "prior.stan").write_text(PRIOR)
    (tmp_path / "scale.json").write_text("2")
    supplied = model({"file": "../scale.json"}, fit=str(tmp_path / "chains"))
    done.update(models={"a": supplied}).run()
    assert export(done) == 0
    assert str(tmp_path).encode() not in b"".join(members(done.folder / "study.zip").values())
    for original in ("prior.stan", "scale.json"):
        (tmp_path / original).unlink()
    said = done.heldout("verify", "study.zip", "--yes").stdout
    assert "Verdict: identical" in said, said


@pytest.mark.slow
def test_the_newest_python_verifies_this_ones_archive(study, tmp_path):
    """`make test-slow` makes that environment."""
    newest = (
        os.environ.get("NEWEST_PYTHON") or Path(__file__).parents[2] / ".venv-newest/bin/python"
    )
    command = [newest, "-m", "heldout", "verify", study.folder / "study.zip", "--yes"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"python: {sys.version.split()[0]} then, 3." in done.stdout
