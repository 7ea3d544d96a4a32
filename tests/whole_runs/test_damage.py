"""Stale or damaged input is never scored."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from closed_forms import regression_loo
from heldout.pipeline import fold_derivation
from projects import PROGRAMS
from workflows import COLUMNS, copy_of, edit, jobs_run, logged, small, start, tables, wait_until

WITH_A_NEW_VALUE = regression_loo(
    [[x] for x in COLUMNS["x"]], [*COLUMNS["y"][:5], 1.9], prior_scale=2
)


def assert_scores_the_new_table(project):
    found = project.criteria("a")
    assert abs(found["elpd_exact"] - sum(WITH_A_NEW_VALUE)) < 4 * found["mcse_exact"] + 0.005


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x10
    path.write_bytes(content)


def zero_a_block(path):
    with path.open("r+b") as stream:
        stream.seek(4096)
        stream.write(bytes(4096))


def empty(path):
    os.truncate(path, 0)


def test_damaged_draws_and_results_are_made_again_with_a_word(finished, done):
    patterns = {"draws/fit-*/values.npy": flip_a_bit, "draws/refits-*/*r0": zero_a_block}
    patterns |= {"draws/fit-*/description": empty, "draws/refits-*/*cold*": empty}
    patterns |= {"report.html": empty, "models/a/posterior.nc": flip_a_bit}
    paths = {min(done.results.glob(pattern)): damage for pattern, damage in patterns.items()}
    for path, damage in paths.items():
        damage(path)
    messages = done.run()
    assert [path for path in paths if str(path.relative_to(done.folder)) not in messages] == []
    assert tables(done) == tables(finished) and (done.results / "report.html").stat().st_size
    assert jobs_run(done) == set()


def test_emptied_working_files_block_nothing(finished, done):
    for path in (done.folder / ".snakemake" / "heldout").rglob("*"):
        if path.is_file():
            empty(path)
    empty(done.results / "heldout-manifest.json")
    assert not any("refit/" in job for job in jobs_run(done))
    assert tables(done) == tables(finished)


@pytest.mark.slow
def test_each_working_file_is_checked(finished, tmp_path):
    work = finished.folder / ".snakemake" / "heldout" / "results"
    names = [path.relative_to(finished.folder) for path in work.rglob("*") if path.is_file()]
    for number, name in enumerate(n for n in names if (finished.folder / n).stat().st_size):
        project = copy_of(finished, tmp_path / str(number))
        flip_a_bit(project.folder / name)
        project.run("--forcerun", "refine")
        assert tables(project) == tables(finished), name


def test_a_table_saved_while_it_is_read_is_scored_by_the_next_run(tmp_path, monkeypatch):
    """The job's Python saves the table when it has parsed it and goes on to bind it."""
    project = small(tmp_path / "p")
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, sys\n"
        "def save(frame, event, _):\n"
        "    if frame.f_code.co_name == 'bind':\n"
        "        sys.setprofile(None)\n"
        "        table = pathlib.Path('data.csv')\n"
        "        table.write_text(table.read_text().replace('4.9', '1.9'))\n"
        "if 'stan_data' in sys.orig_argv: sys.setprofile(save)\n"
    )
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        project.heldout("run", "--cores", "2")
    assert "1.9" in (project.folder / "data.csv").read_text()
    project.run()
    assert_scores_the_new_table(project)


def processes_of(project, step):
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (entry / "cmdline").read_bytes().split(b"\0")
            if (
                any(word.split(b"+")[-1] == step.encode() for word in words)
                and (entry / "cwd").resolve() == project.folder.resolve()
            ):
                yield int(entry.name)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the job through /proc")
@pytest.mark.parametrize("step", ["refine", pytest.param("report", marks=pytest.mark.slow)])
def test_a_job_that_outlives_its_run_cannot_spoil_the_next(tmp_path, step):
    project = small(tmp_path)
    first = start(project)
    try:
        wait_until(first, lambda: any(job.endswith(step) for job in logged(project)))
        late = wait_until(first, lambda: next(processes_of(project, step), None))
        os.kill(late, signal.SIGSTOP)
        first.kill()
        first.wait()
        edit(tmp_path / "data.csv", "4.9", "1.9")
        project.run()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(first.pid, signal.SIGCONT)
    expected = tables(project)
    first.communicate()  # the late job holds the pipe until it ends
    assert tables(project) == expected
    project.run("--forcerun", "report")
    assert tables(project) == expected
    assert_scores_the_new_table(project)


def test_another_fold_program_does_not_reuse_the_refits(bench, monkeypatch):
    def keys():
        inputs = {"X": ["x"], "sigma": 1, "prior_scale": 2}
        return bench.prepare(PROGRAMS / "regression.stan", COLUMNS, inputs=inputs).plan.keys

    before, derive = keys(), fold_derivation.derive_fold_program
    monkeypatch.setattr(
        fold_derivation, "derive_fold_program", lambda *a, **k: f"{derive(*a, **k)}\n"
    )
    assert keys().fit == before.fit and keys().refits != before.refits
