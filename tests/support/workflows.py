"""A small project, and the means to see which jobs a run of it ran."""

import shutil
import subprocess
import sys
import time

from heldout.cli import shipped
from projects import Project

COLUMNS = {
    "x": [-1.2, -0.4, 0.1, 0.5, 0.9, 1.4],
    "y": [-0.9, -0.1, 0.8, 0.6, 1.7, 4.9],
    "note": list("abcdef"),
}
SAMPLER = {"chains": 2, "iter_warmup": 200, "iter_sampling": 500}
TABLES = ("criteria", "pointwise", "comparison", "predictions", "observations")
RESULTS = {"check", "first_answer", "report"}


def model(prior_scale=2, **keys):
    inputs = {"X": ["x"], "sigma": 1, "prior_scale": prior_scale}
    return {"stan": "regression.stan", "inputs": inputs} | keys


def small(folder, **config):
    defaults = {"sampler": SAMPLER, "models": {"a": model()}}
    return Project(folder).write(COLUMNS, **defaults | config)


def copy_of(project, folder, **options):
    shutil.copytree(project.folder, folder, **options)
    copy = Project(folder)
    copy.config = project.config
    return copy


def jobs_of(name, refits=6):
    """Every job of one model."""
    steps = ["stan_data", "sample", "audit"]
    steps += ["plan_folds", "refine", "compile_user", "compile_fold"]
    steps += [f"refit/{number + 1}" for number in range(refits)]
    return {f"{name}/{step}" for step in steps}


def logged(project):
    logs = project.folder / "logs"
    names = (path.relative_to(logs).with_suffix("").as_posix() for path in logs.rglob("*.log"))
    return {name.removeprefix("models/") for name in names}


def jobs_run(project, *flags):
    """Every job writes a log, and a missing log starts no job."""
    shutil.rmtree(project.folder / "logs", ignore_errors=True)
    project.run(*flags)
    return logged(project)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def tables(project):
    return {name: (project.results / f"{name}.csv").read_bytes() for name in TABLES}


def draws(project):
    """Each stored file's identity, which changes if it is written again."""
    files = (path for path in project.results.glob("draws/*/[!.]*"))
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def snakemake(project, *flags):
    """Plain Snakemake, on the files that `heldout init` writes unless there is a Snakefile."""
    if not (project.folder / "Snakefile").exists():
        shutil.copy(shipped("Snakefile"), project.folder)
        shutil.copytree(shipped("profiles"), project.folder / "profiles")
    return subprocess.run(
        [sys.executable, "-m", "snakemake", *flags],
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def start(project, *flags):
    """`heldout run` in the background, in a process group of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "heldout", "run", *(flags or ("--cores", "2"))],
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def wait_until(process, condition):
    while not (found := condition()):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.02)
    return found
