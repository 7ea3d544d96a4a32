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


GROUPED = """data {
  int<lower=1> N;
  int<lower=1> J;
  array[N] int<lower=1, upper=J> subject;
  vector[N] days, react;
  real<lower=0> scale;
}
parameters { vector[J] a; }
model { a ~ normal(0, 9); react ~ normal(a[subject] + days, scale); }
"""


def test_init_from_programs_matches_what_it_can_and_marks_the_rest(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "1e3.stan").write_text(GROUPED)
    (tmp_path / "d.csv").write_text("Subject,Days,Reaction\n308,0,2.5\n308,1,2.7\n332,0,1.9\n")
    command = ["init", "study", "--from", "1e3.stan", "--data", "d.csv"]
    assert main(command) == 0
    assert "marked TODO: react of 1e3, scale of 1e3." in capsys.readouterr().out
    config = tmp_path / "study/config.yaml"
    model = {"stan": "../1e3.stan", "inputs": {"subject": "index(Subject)", "days": "Days"}}
    assert read_yaml(config) == {"data": "../d.csv", "models": {"1e3": model}}
    text = config.read_text()
    assert "{value: COLUMN, by: GROUP}. Did you mean 'Reaction'?" in text
    assert main(["check", "-d", "study"]) == 1
    config.write_text(text.replace("# react:", "react: Reaction").replace("# scale:", "scale: 1"))
    assert main(["check", "-d", "study"]) == 0
    assert main(command) == 1 and "scale: 1" in config.read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["d.csv"], "2 files for 1 programs"),
        (["--set", "cv.schem=kfold"], "cv: unknown key 'schem'"),
        (["--set", "models.a.v2.log_lic=x"], "models.a.v2: unknown key 'log_lic'"),
        (["--set", "seed"], "should be NAME=VALUE"),
        (["--set", "data.x=1"], "'data' is one value"),
        (["--input", "reactt=y"], "no program declares. Did you mean 'react'?"),
    ],
)
def test_compare_refuses_bad_flags(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.v2.stan").write_text(GROUPED)
    (tmp_path / "d.csv").write_text("y\n1\n")
    assert main(["compare", "a.v2.stan", "--data", "d.csv", *flags]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "heldout-project").exists()
