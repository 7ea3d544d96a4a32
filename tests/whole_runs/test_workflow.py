"""The workflow as Snakemake's users drive it, and what bad input does to it."""

import os
import zipfile

import pytest

from heldout.pipeline.paths import folder
from projects import Project
from workflows import (
    COLUMNS,
    RESULTS,
    copy_of,
    jobs_of,
    logged,
    model,
    small,
    snakemake,
    tables,
)


def test_plain_snakemake_shows_psis_first_and_ends_with_the_table(finished, tmp_path):
    project = small(tmp_path)
    done = snakemake(project, "--cores", "all")
    assert done.returncode == 0, done.stdout
    marks = ("A first answer from PSIS", "rule refit:", "MC error", "Report: results/report.html")
    places = [done.stdout.index(mark) for mark in marks]
    assert places == sorted(places)
    assert tables(project) == tables(finished)
    assert "Nothing to be done" in project.run()


def test_graphs_and_dry_runs_of_a_new_project_run_nothing(tmp_path):
    project = small(tmp_path)
    for flag in ("--dag", "--rulegraph", "-n"):
        done = project.heldout("run", flag)
        assert done.returncode == 0, done.stdout
        assert all(rule in done.stdout for rule in ("stan_data", "sample", "refine", "report"))
    assert not logged(project) and not project.results.exists()


def test_snakemakes_report_holds_the_results(finished, tmp_path):
    project = copy_of(finished, tmp_path / "copy")
    project.run("--report", "all.zip")
    names = {
        os.path.basename(name) for name in zipfile.ZipFile(project.folder / "all.zip").namelist()
    }
    figures = {path.name for path in project.results.glob("figures/*.svg")}
    assert figures and names >= figures | {"criteria.csv", "comparison.csv", "pointwise.csv"}


def test_another_config_and_directory_with_odd_names(finished, tmp_path, monkeypatch):
    scratch = tmp_path / "tëmp dir"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    source = small(tmp_path / "mes modèles", seed=7)
    (source.folder / "config.yaml").rename(source.folder / "other.yaml")
    flags = "--configfile", "mes modèles/other.yaml", "--directory", "où ça", "--config", "seed=1"
    assert "Report: " in Project(tmp_path).run(*flags)
    assert tables(Project(tmp_path / "où ça")) == tables(finished)
    assert not list(scratch.glob("heldout*"))


@pytest.mark.parametrize(
    "names", [["../$(touch x) {y}é'"], pytest.param(["=1+1", "a b", "-n"], marks=pytest.mark.slow)]
)
def test_model_names_stay_text(finished, tmp_path, names):
    project = small(tmp_path / "p", models={name: model() for name in names})
    project.run()
    assert list(project.table("criteria")["model"]) == names
    assert set(project.table("criteria")["elpd_exact"]) == {finished.criteria("a")["elpd_exact"]}
    assert set(os.listdir(project.results / "models")) == set(map(folder, names))
    assert os.listdir(tmp_path) == ["p"] and not (project.folder / "x").exists()


def test_keep_going_finishes_the_sound_model(tmp_path):
    project = small(tmp_path, models={"a": model(), "b": model(log_lik="ll")})
    done = project.heldout("run", "--keep-going", "--cores", "2")
    assert done.returncode and done.stdout.count("heldout error") == 1
    assert logged(project) == jobs_of("a") | {"toolchain", "b/stan_data"}
    project.update(models={"a": model()}).run()
    assert logged(project) - jobs_of("a") == RESULTS | {"toolchain", "b/stan_data"}


def _syntax_error(project):
    (project.folder / "broken.stan").write_text("parameters { real x }")
    return {"models": {"a": model(), "b": model(stan="broken.stan")}}


BAD_INPUT = {
    "missing table": (lambda _: {"data": "absent.csv"}, ["Model 'a'", "absent.csv"]),
    "missing program": (
        lambda _: {"models": {"a": model(stan="absent.stan")}},
        ["Model 'a'", "no Stan program at absent.stan"],
    ),
    "unknown key": (lambda _: {"sampler": {"chain": 2}}, ["did you mean 'chains'"]),
    "syntax error": (_syntax_error, ["Model 'b'", "broken.stan", "line 1"]),
    "no log_lik": (lambda _: {"models": {"a": model(log_lik="ll")}}, ["Model 'a'", "no `ll`"]),
    "unfilled variable": (
        lambda _: {"models": {"a": model(inputs={"X": ["x"], "sigma": 1})}},
        ["Model 'a'", "prior_scale"],
    ),
}


def _said_by(command, project):
    if command != "snakemake":
        return project.refusal(command)
    done = snakemake(project, "--cores", "2")
    assert done.returncode and "Traceback" not in done.stdout
    return done.stdout


@pytest.mark.parametrize("fault", BAD_INPUT)
@pytest.mark.parametrize(
    "command", ["check", "run", pytest.param("snakemake", marks=pytest.mark.slow)]
)
def test_bad_input_gets_one_message_before_any_compiling(tmp_path, command, fault):
    change, words = BAD_INPUT[fault]
    project = small(tmp_path)
    messages = _said_by(command, project.update(**change(project)))
    assert messages.count("heldout error: ") == 1
    assert command == "snakemake" or messages.startswith("heldout error: ")
    assert all(word in messages for word in words), messages
    assert not any("compile" in job for job in logged(project))


@pytest.mark.parametrize("command", ["run", pytest.param("snakemake", marks=pytest.mark.slow)])
def test_a_failed_sampler_is_quoted(tmp_path, command):
    project = small(tmp_path, models={"a": model(prior_scale=0)})
    messages = _said_by(command, project)
    assert messages.count("heldout error: Model 'a': the sampler failed") == 1
    assert "Scale parameter is 0" in messages


def test_figures_of_the_users_own_are_not_replaced(tmp_path):
    project = small(tmp_path)
    own = project.results / "figures" / "mine.svg"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    for _ in range(2):
        assert "results: results/heldout" in project.refusal()
    assert own.read_text() == "mine"


def test_check_counts_jobs_and_knows_the_cost_once_there_is_a_fit(finished, tmp_path):
    project = copy_of(finished, tmp_path / "copy")
    assert "6 folds in 6 refit jobs, about 1 s of CPU" in project.heldout("check").stdout
    project.write(COLUMNS, **project.config | {"seed": 2, "cv": {"folds_per_job": 4}})
    assert "6 folds in 2 refit jobs\n" in project.heldout("check").stdout
