import subprocess
import sys

import pytest

from heldout.cli.main import EXAMPLES, main
from heldout.config.reading import read_yaml
from heldout.pipeline.project import Project


@pytest.mark.parametrize("example", EXAMPLES)
def test_init_writes_a_whole_project(tmp_path, example):
    assert main(["init", str(tmp_path), "--example", example]) == 0
    project = Project(read_yaml(tmp_path / "config.yaml"), tmp_path)
    named = [path for request in project.requests.values() for path in request.named_files]
    own = ["Snakefile", "profiles/default/profile.yaml", "profiles/slurm/profile.yaml"]
    assert [path for path in named + own if not (tmp_path / path).is_file()] == []
    assert not (tmp_path / "results").exists()


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine")
    assert main(["init", str(tmp_path)]) == 1
    assert "config.yaml would be overwritten" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_folder_without_a_config_is_pointed_to_init(project, command):
    assert "There is no" in (messages := project.refusal(command)) and "heldout init" in messages


def test_a_config_file_that_is_not_yaml_gets_our_message(project):
    (project.folder / "other.yaml").write_text("models: [")
    done = project.heldout("run", "--configfile", "other.yaml")
    assert done.returncode and done.stdout.startswith("heldout error: other.yaml is not valid YAML")


def test_only_run_passes_flags_on(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", "--cores", "2"])
    assert "unrecognized arguments: --cores 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("heldout.cli.main", {"numpy", "pydantic", "snakemake", "yaml"}),
        ("heldout.pipeline.staleness", {"numpy", "pandas"}),
        ("heldout.pipeline.ownership", {"numpy", "pandas"}),
    ],
)
def test_starting_imports_nothing_heavy(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert module in loaded.split() and not unwanted & set(loaded.split())
