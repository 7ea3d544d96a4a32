"""Kills, full disks and runs that meet."""

import os
import random
import resource
import signal
import subprocess
from contextlib import suppress

import pytest

from workflows import draws, jobs_run, logged, small, start, tables, wait_until


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "tëmp, dir"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def leftovers(project, scratch):
    return [*scratch.glob("heldout*"), *project.folder.rglob(".heldout-partial-*")]


def test_a_live_runs_lock_holds_and_a_dead_ones_is_cleared(finished, tmp_path, scratch):
    project = small(tmp_path / "p")
    first = start(project)
    try:
        wait_until(first, lambda: "a/refit/1" in logged(project))
        os.killpg(first.pid, signal.SIGSTOP)
        locks = set(project.folder.glob(".snakemake/locks/*"))
        assert "another run is at work" in project.refusal()
        assert locks and set(project.folder.glob(".snakemake/locks/*")) == locks
    finally:
        kill(first)
    before = draws(project)
    project.run()
    assert draws(project).items() >= before.items()
    assert tables(project) == tables(finished)
    assert not leftovers(project, scratch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_twenty_kills_lose_no_finished_fold(finished, tmp_path, scratch, seed):
    project, chance, kept = small(tmp_path / "p"), random.Random(seed), {}
    # Each moment is just after some job starts, and leaves later jobs for the next kill.
    for jobs in sorted(chance.sample(range(1, len(logged(finished))), 5)):
        process = start(project)
        wait_until(process, lambda jobs=jobs: len(logged(project)) >= jobs and _is_locked(project))
        with suppress(subprocess.TimeoutExpired):
            process.wait(chance.uniform(0, 0.3))
        kill(process)
        assert process.returncode == -signal.SIGKILL
        refits = {path: same for path, same in draws(project).items() if "refits-" in str(path)}
        assert refits.items() >= kept.items()
        kept = refits
        for lock in project.folder.glob(".snakemake/locks/*"):
            os.utime(lock, (0, 0))
    project.run()
    assert draws(project).items() >= kept.items()
    assert tables(project) == tables(finished)
    assert not leftovers(project, scratch)
    assert jobs_run(project) == set()


def _is_locked(project):
    """By the live run: the test backdates the locks of dead ones."""
    with suppress(FileNotFoundError):
        return any(lock.stat().st_mtime for lock in project.folder.glob(".snakemake/locks/*"))


def test_output_cut_short_is_no_result(finished, tmp_path, scratch):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    project = small(tmp_path / "p")
    done = project.heldout("run", "--cores", "2", preexec_fn=limit)
    assert done.returncode and "Traceback" not in done.stdout
    assert "free space" in done.stdout or "File too large" in done.stdout, done.stdout
    assert not (project.results / "report.html").exists()
    project.run()
    assert tables(project) == tables(finished)
    assert not leftovers(project, scratch)


@pytest.mark.slow
def test_two_projects_fill_one_empty_cache(finished, tmp_path, scratch, monkeypatch):
    """It installs the toolchain, and then never writes to CmdStan's folder."""
    cache = tmp_path / "ma cachè"
    monkeypatch.setenv("HELDOUT_CACHE", str(cache))
    monkeypatch.delenv("CMDSTAN", raising=False)
    projects = [small(tmp_path / name) for name in ("one", "two")]
    runs = [start(project, "--cores", "1") for project in projects]
    for run in runs:
        messages = run.communicate()[0]
        assert run.returncode == 0, messages
    assert tables(projects[0]) == tables(projects[1]) == tables(finished)
    assert len(list(cache.glob("builds/*/*/model"))) == 2
    installed = next(cache.glob("*.installed")).stat().st_mtime
    home = next(cache.glob("*/bin/cmdstan"))
    assert not [path for path in home.rglob("*") if path.lstat().st_mtime > installed]
    assert not leftovers(projects[0], scratch)
