"""Edit one input, and see exactly which jobs run."""

import os
import shutil
from pathlib import Path

import pytest

from workflows import (
    COLUMNS,
    RESULTS,
    SAMPLER,
    copy_of,
    draws,
    edit,
    jobs_of,
    jobs_run,
    logged,
    model,
    small,
    tables,
)

# Every step of the model runs, and finds its draws and its records by their keys.
REREAD = jobs_of("a", refits=0) | RESULTS
RESAMPLED = jobs_of("a") | RESULTS


def test_a_first_run_runs_every_job_and_a_second_none(finished, done):
    assert logged(finished) == jobs_of("a") | RESULTS | {"toolchain"}
    assert jobs_run(done) == set()
    assert jobs_run(done, "--keep-going") == set()


def test_adding_and_removing_a_model_leaves_the_other_alone(finished, done):
    done.update(models={"a": model(), "b": model(5)})
    planned = done.heldout("run", "-n").stdout
    assert "model=b" in planned and "model=a" not in planned
    assert jobs_run(done) == jobs_of("b") | RESULTS
    assert list(done.table("criteria")["model"]) == ["a", "b"]

    done.update(models={"a": model()})
    assert jobs_run(done) == RESULTS
    assert tables(done) == tables(finished)
    assert os.listdir(done.results / "models") == ["a"]


def test_cores_and_batches_do_not_change_a_byte(finished, tmp_path):
    other = small(tmp_path, cv={"folds_per_job": 4})
    assert jobs_run(other, "--cores", "1") == jobs_of("a", refits=2) | RESULTS | {"toolchain"}
    assert tables(other) == tables(finished)


def test_a_comment_and_an_unused_column_redo_no_sampling(finished, done):
    edit(done.folder / "regression.stan", "  y ~", "\n  // {a comment}\n  y ~")
    done.write(COLUMNS | {"note": list("uvwxyz")}, **done.config)
    before = draws(done)
    assert jobs_run(done) == REREAD
    assert tables(done) == tables(finished) and draws(done) == before
    assert jobs_run(done) == set()


def test_an_older_table_with_fewer_rows_is_noticed(done):
    done.write({name: values[:5] for name, values in COLUMNS.items()}, **done.config)
    os.utime(done.folder / "data.csv", (1e9, 1e9))
    ran = jobs_run(done, "results/report.html")
    assert ran == jobs_of("a", refits=5) | RESULTS
    assert list(done.pointwise("a")["unit"].astype(int)) == [1, 2, 3, 4, 5]
    assert jobs_run(done) == set()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        pytest.param({"sampler": SAMPLER | {"adapt_delta": 0.9}}, marks=pytest.mark.slow),
        pytest.param({"models": {"a": model(3)}}, marks=pytest.mark.slow),
    ],
)
def test_a_setting_redoes_the_sampling(finished, done, change):
    assert jobs_run(done.update(**change)) == RESAMPLED
    assert done.criteria("a")["elpd_exact"] != finished.criteria("a")["elpd_exact"]


def test_a_used_value_redoes_the_sampling(finished, done):
    edit(done.folder / "data.csv", "4.9", "1.9")
    assert jobs_run(done) == RESAMPLED
    assert done.criteria("a")["elpd_exact"] > finished.criteria("a")["elpd_exact"] + 1


@pytest.mark.slow
def test_an_included_file_counts_as_the_program(finished, done):
    prior = "beta ~ normal(0, prior_scale);"
    (done.folder / "prior.stan").write_text(prior)
    edit(done.folder / "regression.stan", prior, "\n#include prior.stan\n")
    assert jobs_run(done) == REREAD
    edit(done.folder / "prior.stan", "normal(0", "normal(1")
    assert jobs_run(done) == jobs_of("a") | RESULTS
    assert done.criteria("a")["elpd_exact"] != finished.criteria("a")["elpd_exact"]


def test_another_cmdstan_version_redoes_everything(done, toolchain, tmp_path, monkeypatch):
    home = Path(toolchain.home)
    other = tmp_path / "prefix" / home.parent.name / home.name
    other.mkdir(parents=True)
    for source, target in zip([home, *home.parents[:2]], [other, *other.parents[:2]], strict=True):
        for name in set(os.listdir(source)) - set(os.listdir(target)) - {"makefile"}:
            (target / name).symlink_to(source / name)
    (other / "makefile").write_text((home / "makefile").read_text())
    edit(other / "makefile", f":= {toolchain.version}", ":= 2.99.0")
    monkeypatch.setenv("CMDSTAN", str(other))
    assert jobs_run(done, "--until", "stan_data") == {"toolchain", "a/stan_data"}
    planned = done.heldout("run", "-n").stdout
    assert planned.count("rule compile:") == 2 and "rule sample:" in planned
    assert not (done.results / "criteria.csv").exists()


def test_a_copy_without_its_records_resamples_nothing(finished, tmp_path):
    copy = copy_of(finished, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))
    before = draws(copy)
    assert jobs_run(copy) == jobs_of("a", refits=0) | RESULTS | {"toolchain"}
    assert draws(copy) == before
    assert tables(copy) == tables(finished)


@pytest.mark.slow
def test_an_edited_copy_without_its_records_is_not_stale(finished, tmp_path):
    copy = copy_of(finished, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))
    edit(copy.folder / "data.csv", "4.9", "1.9")
    os.utime(copy.folder / "data.csv", (1e9, 1e9))
    assert jobs_run(copy) == jobs_of("a") | RESULTS | {"toolchain"}
    assert copy.criteria("a")["elpd_exact"] > finished.criteria("a")["elpd_exact"] + 1


@pytest.mark.parametrize(
    ("pattern", "jobs"),
    [
        ("figures/*.svg", RESULTS),
        ("draws/refits-*/*cold*", REREAD),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("report.html", RESULTS),
                ("run.json", RESULTS),
                ("pointwise.csv", RESULTS),
                ("models/a/posterior.nc", REREAD),
                ("draws/fit-*/values.npy", REREAD),
            ]
        ),
    ],
)
def test_a_deleted_result_is_made_again(finished, done, pattern, jobs):
    path = min(done.results.glob(pattern))
    path.unlink()
    assert jobs_run(done) == jobs
    assert path.exists()
    assert tables(done) == tables(finished)


@pytest.mark.slow
def test_all_results_deleted_are_made_again(finished, done):
    shutil.rmtree(done.results)
    assert jobs_run(done) == RESAMPLED
    assert tables(done) == tables(finished)


def test_a_failed_edit_leaves_no_old_table_and_costs_no_draws(finished, done):
    before = draws(done)
    edit(done.folder / "regression.stan", "parameters {", "parameters {{")
    assert "stanc rejects" in done.refusal()
    assert not [*done.results.rglob("*.csv"), *done.results.rglob("*.nc")]
    edit(done.folder / "regression.stan", "parameters {{", "parameters {")
    assert jobs_run(done) == REREAD
    assert draws(done) == before
    assert tables(done) == tables(finished)


def test_more_refits_reuse_the_finished_ones(tmp_path):
    project = small(tmp_path, cv={"refit": "none"})
    project.write(COLUMNS | {"y": [*COLUMNS["y"][:5], 12]}, **project.config)
    for_refits = {"a/plan_folds", "a/refine", "first_answer"}
    assert jobs_run(project) == (REREAD - for_refits) | {"toolchain"}
    high = int((project.pointwise("a")["pareto_k"] > project.record("a")["k_threshold"]).sum())
    assert 0 < high < 6
    for refit, jobs in (("unreliable", high), ("all", 6 - high)):
        before = draws(project)
        refits = {f"a/refit/{number + 1}" for number in range(jobs)}
        ran = jobs_run(project.update(cv={"refit": refit}))
        assert ran == REREAD | refits
        assert draws(project).items() >= before.items()
    assert set(project.pointwise("a")["method"]) == {"refit"}


@pytest.mark.slow
def test_trying_another_scheme_costs_no_refit_of_the_first(finished, done):
    before = draws(done)
    done.update(cv={"scheme": "kfold", "k": 2}).run()
    assert not any("refit/" in job for job in jobs_run(done.update(cv={})))
    assert draws(done).items() >= before.items()
    assert tables(done) == tables(finished)
