import pytest

from audits import Bench
from heldout.cmdstan.toolchain import ensure_toolchain
from projects import Project
from workflows import copy_of, small


@pytest.fixture(scope="session")
def toolchain():
    return ensure_toolchain()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The small project of `workflows`, run once. Tests that change it work on a copy."""
    project = small(tmp_path_factory.mktemp("finished"))
    project.run()
    return project


@pytest.fixture
def done(finished, tmp_path):
    return copy_of(finished, tmp_path / "moved")


@pytest.fixture
def bench(toolchain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(toolchain, tmp_path)
