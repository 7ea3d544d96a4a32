"""The package as pip installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from heldout.cli.main import EXAMPLES
from manual import follow_tutorial

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--quiet")


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files, with the leftovers of a run beside them."""
    folder = tmp_path_factory.mktemp("source")
    listed = call(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in filter(lambda name: (CHECKOUT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        call("git", *author, *command, cwd=folder)
    for leftover in ("results", "logs", ".snakemake"):
        (folder / "examples" / EXAMPLES[1] / leftover).mkdir(parents=True, exist_ok=True)
        (folder / "examples" / EXAMPLES[1] / leftover / "leftover").touch()
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_the_examples_and_no_results(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    wanted = ["Snakefile", "config.yaml", "profiles/slurm/profile.yaml", "data/stackloss.csv"]
    wanted += [f"examples/{name}/config.yaml" for name in EXAMPLES[1:]]
    assert {f"heldout/shipped/{name}" for name in wanted} <= set(names)
    assert not [name for name in names if name.endswith("leftover")]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_new_environment_with_an_empty_cache_runs_the_tutorial(source, wheel, tmp_path, origin):
    programs, example = tmp_path / "venv" / "bin", tmp_path / "example"
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "CMDSTAN")}
    environment = inherited | {"HELDOUT_CACHE": str(tmp_path / "cache")}
    package = wheel if origin == "wheel" else f"git+{source.as_uri()}"
    call(sys.executable, "-m", "venv", programs.parent)
    call(programs / "pip", "install", "--quiet", package, env=environment)
    call(programs / "heldout", "init", example, env=environment)
    assert "21 folds" in call(programs / "heldout", "check", "-d", example, env=environment)
    follow_tutorial(tmp_path / "tutorial", [programs / "heldout"], env=environment)
