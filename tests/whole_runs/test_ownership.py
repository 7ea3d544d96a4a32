"""heldout deletes or overwrites only what it can prove that it wrote."""

import os
import signal

import pytest

from workflows import logged, model, small, start, tables, wait_until


def contents(project):
    files = (path for path in project.folder.rglob("*") if ".snakemake" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_table_with_the_name_of_a_result_is_refused(tmp_path, command):
    project = small(tmp_path)
    (tmp_path / "data.csv").rename(tmp_path / "observations.csv")
    before = contents(project.update(data="observations.csv", results="."))
    assert "observations.csv is an input" in project.refusal(command)
    assert contents(project) == before


@pytest.mark.parametrize("command", ["check", "run"])
def test_the_users_own_results_and_logs_are_named_and_left(tmp_path, command):
    project = small(tmp_path)
    taken = ["results/report.html", "results/predictions.csv", "results/figures/pareto-k.svg"]
    taken += ["results/models/a/posterior.nc", "logs/check.log", "logs/models/a/sample.log"]
    for name in [*taken, "results/models/fit.rds"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    before, message = contents(project), project.refusal(command)
    assert all(name in message for name in taken) and "fit.rds" not in message
    assert contents(project) == before


def test_other_files_among_the_results_outlive_runs_and_cleaning(finished, done):
    entry = next(done.results.glob("draws/fit-*"))
    notes = [done.results / "models/a/note.txt", done.results / "figures/mine.svg", entry / "why"]
    for note in notes:
        note.write_text("mine")
    done.update(models={"b": model(3)}, cv={"refit": "none"}).run()
    assert done.heldout("clean").returncode == 0
    assert [note.read_text() for note in notes] == ["mine"] * 3
    assert [*entry.iterdir(), *notes[0].parent.iterdir()] == [notes[2], notes[0]]


def test_a_result_that_the_user_has_edited_is_saved_before_it_is_made_again(finished, done):
    (done.results / "comparison.tex").write_text("for the paper")
    done.run("-n")
    assert not list(done.results.glob("*edited*"))
    message, (copy,) = done.run(), done.results.glob("comparison.edited-*.tex")
    assert copy.read_text() == "for the paper" and copy.name in message
    assert (done.results / "comparison.tex").read_text() == (
        finished.results / "comparison.tex"
    ).read_text()
    assert tables(done) == tables(finished)


def test_a_live_run_keeps_its_draws_and_a_file_saved_meanwhile(tmp_path):
    project = small(tmp_path)
    other = project.config | {"seed": 2, "results": str(project.results)}
    (tmp_path / "other.yaml").write_text(str(other))
    run = start(project)
    wait_until(run, lambda: "a/audit" in logged(project))
    (project.results / "predictions.csv").write_text("mine")
    os.kill(run.pid, signal.SIGSTOP)
    cleaned = project.heldout("clean", "--configfile", "other.yaml")
    os.kill(run.pid, signal.SIGCONT)
    assert "predictions.csv, which it did not write" in run.communicate()[0]
    assert (project.results / "predictions.csv").read_text() == "mine"
    assert "another run is at work" in cleaned.stdout
