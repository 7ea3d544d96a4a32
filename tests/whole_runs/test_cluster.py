"""Against whichever SLURM is on the PATH.

HELDOUT_TEST_SLURM_FLAGS holds further flags, such as the partition and account. pytest's
`--basetemp` must be a folder that the compute nodes see.
"""

import os
import re
import shlex
import signal
import subprocess

import pytest

from projects import Project
from workflows import logged, model, small, snakemake, start, tables, wait_until

pytestmark = pytest.mark.cluster

FLAGS = shlex.split(os.environ.get("HELDOUT_TEST_SLURM_FLAGS", ""))


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def queue(project, posteriors):
    """The project's jobs: id, memory, time limit and comment."""
    lines = slurm("squeue", "--me", "-h", "-t", posteriors, "-o", "%Z|%i|%m|%l|%k").splitlines()
    rows = [line.split("|") for line in lines]
    return [row[1:] for row in rows if row[0] == str(project.folder)]


def example(folder):
    project = Project(folder)
    assert project.heldout("init").returncode == 0
    return project


def test_the_example_survives_scancel_and_matches_a_local_run(tmp_path):
    local, project = example(tmp_path / "local"), example(tmp_path / "cluster")
    local.run()
    run = start(project, "--profile", "slurm", *FLAGS)

    def fold_job_at_work():
        for name in ("normal", "student_t"):
            if 2 < len(list(project.results.glob("draws/refits-*/[0-9]*"))) < 22:
                jobs = queue(project, "running")
                return next((job for job in jobs if f"refit_wildcards_{name}" in job[3]), None)
        return None

    cancelled = wait_until(run, fold_job_at_work)
    slurm("scancel", cancelled[0])
    again = wait_until(
        run,
        lambda: [j for j in queue(project, "all") if j[3] == cancelled[3] and j[0] != cancelled[0]],
    )[0]
    messages = run.communicate()[0]
    print(f"cancelled: {cancelled}\nsubmitted again: {again}\n{messages}")
    assert run.returncode == 0
    assert again[1] != cancelled[1] and again[2] != cancelled[2]
    assert {job for job in logged(project) if "refit/" in job} == {
        "normal/refit/1",
        "student_t/refit/1",
    }
    assert tables(project) == tables(local)
    assert "Nothing to be done" in project.run()


def test_plain_snakemake_submits_a_job_a_fold_if_asked(finished, tmp_path):
    small(tmp_path / "source", cv={"folds_per_job": 1}, models={"a é$(x)": model()})
    here, work = Project(tmp_path), Project(tmp_path / "work")
    places = "--configfile", "source/config.yaml", "--directory", "work"
    done = snakemake(here, "--profile", "profiles/slurm", *places, *FLAGS)
    assert done.returncode == 0, done.stdout
    # The full fit, audit, plan, six folds and refinement; all else is local.
    assert done.stdout.count("has been submitted") == 10
    assert work.criteria("a é$(x)")["elpd_exact"] == finished.criteria("a")["elpd_exact"]


def test_refinement_is_shared_out_as_jobs(finished, tmp_path):
    project = small(tmp_path)
    done = project.heldout(
        "run", "--profile", "slurm", *FLAGS, "--set-resources", "refine:start_seconds=0"
    )
    assert done.returncode == 0, done.stdout
    assert {"a/refit/1-1", "a/refine_2"} <= logged(project)
    assert tables(project) == tables(finished)


def test_a_request_fits_the_partition_a_wait_is_explained_and_sigterm_cancels(tmp_path):
    project = small(tmp_path, sampler={"chains": 500})
    later = "sample:slurm_extra='--begin=now+1hour'"
    run = start(project, "--profile", "slurm", *FLAGS, "--set-resources", later)
    try:
        line = next(line for line in run.stdout if "waits in partition" in line)
    finally:
        run.send_signal(signal.SIGTERM)
    assert "rule 'sample'" in line and "'BeginTime'" in line
    assert 0 < int(re.search(r"(\d+) CPU", line)[1]) < 500
    assert "Run the same command" in run.communicate(timeout=60)[0]
    assert not queue(project, "pending,running")


def test_a_rejected_submission_shows_slurms_message(tmp_path):
    absent = "--set-resources", "sample:slurm_partition=absent"
    done = small(tmp_path).heldout("run", "--profile", "slurm", *FLAGS, *absent)
    print(done.stdout)
    assert done.returncode and "Traceback" not in done.stdout
    assert done.stdout.count("invalid partition specified: absent") == 1
