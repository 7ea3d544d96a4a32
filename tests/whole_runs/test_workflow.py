"""The workflow as Snakemake's users drive it, and what bad input does to it."""

import os
import zipfile

import pytest
import xarray

from heldout.core.names import folder
from projects import Project
from workflows import (
    COLUMNS,
    RESULTS,
    copy_of,
    edit,
    jobs_of,
    jobs_run,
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
    assert not logged(project)
    assert all("heldout-" in path.name for path in project.results.iterdir())  # lock and manifest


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
    "misspelt initial value": (
        lambda _: {"sampler": {"inits": {"btea": [1]}}},
        ["`inits` names `btea`", "'beta'"],
    ),
    "results in a file": (lambda _: {"results": "config.yaml"}, ["config.yaml to be a folder"]),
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


def test_check_counts_jobs_and_knows_the_cost_once_there_is_a_fit(finished, tmp_path):
    project = copy_of(finished, tmp_path / "copy")
    assert "6 folds in 6 refit jobs, about 1 s of CPU" in project.heldout("check").stdout
    project.write(COLUMNS, **project.config | {"seed": 2, "cv": {"folds_per_job": 4}})
    assert "6 folds in 2 refit jobs\n" in project.heldout("check").stdout


def test_until_stops_after_the_rule_that_it_names(finished, tmp_path):
    project, so_far = small(tmp_path), {"toolchain", "check", "a/stan_data"}
    for rule, jobs in {
        "compile": {"a/compile_user", "a/compile_fold"},
        "sample": {"a/sample"},
        "refit": jobs_of("a") - {"a/refine"},
        "refine": {"a/refine"},
    }.items():
        project.run("--until", rule)
        so_far |= jobs
        assert logged(project) - {"first_answer"} == so_far
    assert len(list(project.results.glob("draws/*/*r0"))) == 6  # near0 or far0
    project.run()
    assert tables(project) == tables(finished)


def test_until_reaches_a_new_model_beside_a_finished_one(done):
    ran = jobs_run(done.update(models={"a": model(), "b": model(3)}), "--until", "sample")
    assert "b/sample" in ran and "b/audit" not in ran


def test_one_posterior_can_be_asked_for_after_an_edit(finished, done):
    edit(done.folder / "data.csv", "4.9", "1.9")
    done.run("results/models/a/posterior.nc")
    with xarray.open_datatree(done.results / "models" / "a" / "posterior.nc") as posterior:
        assert posterior["observed_data"]["y"].values[-1] == 1.9
    assert not (done.results / "criteria.csv").exists()


def test_a_table_may_have_braces_in_its_name(finished, done):
    (done.folder / "data.csv").rename(done.folder / "s{v2}.csv")
    done.update(data="s{v2}.csv").run()
    assert tables(done) == tables(finished)


@pytest.mark.parametrize("fault", ['"{unknown}.txt"', "lambda wildcards: 1 / 0"])
def test_a_fault_in_the_users_own_rule_is_not_silent(tmp_path, fault):
    project = small(tmp_path)
    (tmp_path / "Snakefile").write_text(
        f'rule own:\n    input: {fault}\n    output: "own"\n    shell: "true"\n'
        "import heldout\ninclude: heldout.RULES\n"
    )
    done = project.heldout("run")
    assert done.returncode == 1 and "rule own" in done.stdout
