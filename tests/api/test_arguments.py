"""What a call writes, and what it refuses before it writes anything."""

import fcntl
import json
import subprocess
import sys

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import heldout
from heldout import HeldoutError
from heldout.api.arguments import draft_project
from heldout.api.project_folder import written_project
from heldout.config.reading import read_value, read_yaml
from heldout.config.writing import to_yaml
from heldout.pipeline.project import Project
from projects import PROGRAMS

PROGRAM = PROGRAMS / "regression.stan"
FRAME = pd.DataFrame({"x": [0.1, 0.2], "y": [1.0, 2.0]})


def write(folder, models=None, **keys):
    with written_project(draft_project(models or {"a": PROGRAM}, {"data": FRAME} | keys), folder):
        return read_yaml(folder / "config.yaml")


@pytest.mark.parametrize(
    ("models", "keys", "message"),
    [
        ({"a": PROGRAM}, {"sed": 1}, "top level: unknown key 'sed'; did you mean 'seed'"),
        ({"a": PROGRAM}, {"cv": {"scheme": "group"}}, "`scheme: group` needs `by`"),
        ({"a": PROGRAM}, {"sampler": {"chains": 0}}, "sampler.chains: Input should be greater"),
        ({"a": {"stan": PROGRAM, "input": {}}}, {}, "models.a: unknown key 'input'"),
        ({"a": {"inputs": {}}}, {}, "models.a.stan: is missing"),
        ({}, {}, "models: .*at least 1"),
        ({"a": PROGRAM}, {"data": None}, "model 'a' has no table"),
        ({"a": PROGRAM}, {"data": [1, 2]}, "data: should be a DataFrame"),
        ({"a": PROGRAM}, {"data": "none.csv"}, "data: there is no file at none.csv"),
        ({"a": PROGRAM}, {"data": {"y": {1, 2}}}, "'y' is not Stan data"),
        ({"a": PROGRAM}, {"data": FRAME[["x", "x"]]}, "several columns called x"),
        ({"a": "none.stan"}, {}, "Model 'a': there is no file at none.stan"),
        ({"a": 3}, {}, "Model 'a': a program is a path"),
        ({"a": {"stan": PROGRAM, "fit": 3}}, {}, "`fit` takes a CmdStanMCMC"),
        ({"a": {"stan": PROGRAM, "fit": "no*.csv"}}, {}, "no file matches"),
        ([PROGRAM.read_text()], {}, "by name"),
        ([PROGRAM, PROGRAM], {}, "Several programs are called regression"),
        ({"a": PROGRAM}, {"cores": 0}, "`cores` should be"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_written(tmp_path, models, keys, message):
    with pytest.raises(HeldoutError, match=message):
        heldout.cross_validate(models, **{"data": FRAME} | keys, directory=tmp_path / "project")
    assert not list(tmp_path.iterdir())


def test_the_project_holds_all_that_its_config_names(tmp_path):
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.stan").write_text("data {\n#include part.stan\n}\nmodel {}")
        (tmp_path / folder / "part.stan").write_text(f"int {folder};\nint N;")
    (tmp_path / "w.csv").write_text("1,2")
    inputs = {"W": {"file": tmp_path / "w.csv"}, "X": -FRAME, "file": "x", "v": np.arange(2)}
    data = {"N": np.int64(2), "y": FRAME["x"] / 3, "flag": [True, False], "t": (1, 2.5)}
    models = {
        "1": {"stan": tmp_path / "one/m.stan", "inputs": inputs},
        "2": {"stan": tmp_path / "two/m.stan", "data": data},
        "../text": "model { }",
    }
    config, project = write(tmp_path / "p", models), tmp_path / "p"
    named = [f for r in Project(config, project).requests.values() for f in r.named_files]
    assert len(set(named)) == 7 and all((project / path).is_relative_to(project) for path in named)
    texts = [(project / model["stan"]).read_text() for model in config["models"].values()]
    assert texts == [f"data {{\nint {n}; int N;\n}}\nmodel {{}}" for n in ("one", "two")] + [
        "model { }"
    ]
    assert [config["models"]["1"]["inputs"][key] for key in ("file", "v")] == ["x", [0, 1]]
    stored = json.loads((project / config["models"]["2"]["data"]).read_text())
    assert stored == {"N": 2, "y": [0.1 / 3, 0.2 / 3], "flag": [1, 0], "t": {"1": 1, "2": 2.5}}


GROUPED = pd.DataFrame(
    {"x": [0.1, 0.2, 0.4], "g": pd.Categorical(list("aab"), ["b", "a"]), "notes": [[], [1], []]},
    index=pd.Index([7, 8, 9], name="id"),
)


def with_input(folder, entry):
    config = write(folder, {"a": {"stan": PROGRAM, "inputs": {"X": entry}}}, data=GROUPED)
    return config["models"]["a"]["inputs"]["X"]


def test_columns_of_the_data_go_by_name_and_others_without_their_index(tmp_path):
    assert with_input(tmp_path, GROUPED[["x"]]) == ["x"]
    assert with_input(tmp_path, GROUPED["x"]) == "x"
    assert with_input(tmp_path, 2 * GROUPED["x"]) == [0.2, 0.4, 0.8]
    assert with_input(tmp_path, pd.Series({"b": 1, "a": 2})) == [1, 2]
    for entry in (doubled := 2 * GROUPED[["x"]], {"file": doubled}):
        stored = pd.read_parquet(tmp_path / with_input(tmp_path, entry)["file"])
        assert stored.to_dict("list") == {"x": [0.2, 0.4, 0.8]}


@pytest.mark.parametrize(
    ("entry", "labels"),
    [(GROUPED[["x"]][::-1], "the rows of `data`"), (pd.Series({"a": 2, "b": 1}), "the groups")],
)
def test_an_input_whose_index_shows_another_order_is_refused(tmp_path, entry, labels):
    with pytest.raises(HeldoutError, match=f"models.a.inputs.X: its index holds {labels}"):
        with_input(tmp_path, entry)


def test_a_cmdstan_model_brings_its_include_paths(tmp_path, monkeypatch):
    monkeypatch.setattr(cmdstanpy.compilation, "compile_stan_file", lambda *_, **__: "absent")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/size.stan").write_text("int N;")
    (tmp_path / "m.stan").write_text("data {\n#include size.stan\n}")
    options = {"include-paths": [str(tmp_path / "parts")]}
    model = cmdstanpy.CmdStanModel(tmp_path / "m.stan", stanc_options=options)
    write(tmp_path / "p", [model])
    assert (tmp_path / "p/stan/m.stan").read_text() == "data {\nint N;\n}"


@pytest.mark.parametrize("name", ["config.yaml", "data/data.parquet", "heldout-inputs.json"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(HeldoutError, match=f"{name}, which it did not write"):
        write(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_an_edit_of_the_config_is_kept(tmp_path, capsys):
    write(tmp_path)
    (tmp_path / "config.yaml").write_text("mine")
    assert write(tmp_path, seed=2)["seed"] == 2
    (kept,) = tmp_path.glob("config.edited-*.yaml")
    assert kept.read_text() == "mine" and kept.name in capsys.readouterr().err


@pytest.mark.parametrize("held", [".heldout-call", "results/.heldout-lock"])
def test_a_project_that_is_in_use_is_left_alone(tmp_path, held):
    write(tmp_path)
    (tmp_path / "results").mkdir()
    with open(tmp_path / held, "w") as lock, pytest.raises(HeldoutError, match="another run"):
        fcntl.flock(lock, fcntl.LOCK_EX)
        write(tmp_path, seed=2)
    assert read_yaml(tmp_path / "config.yaml")["seed"] == 1


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("019eE._+-:no~ ") | st.floats(allow_nan=False) | st.integers())
@example("1e3")
@example("09")
def test_a_written_value_is_read_back_as_it_was(value):
    assert repr(read_value(to_yaml({"key": value}))["key"]) == repr(value)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("heldout", {"numpy", "pydantic", "yaml", "typing"}),
        ("heldout.cross_validate", {"numpy", "pandas", "snakemake", "matplotlib", "cmdstanpy"}),
        ("heldout.load", {"snakemake", "matplotlib", "xarray", "arviz"}),
    ],
)
def test_importing_stays_light(code, unwanted):
    code = f"import sys; a = {{*sys.modules}}; import heldout; {code}; print(*{{*sys.modules}} - a)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "heldout" in loaded.split() and not unwanted & set(loaded.split())
