"""The projects that are timed: copies of given folders, and simulated ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.config.reading import read_yaml
from heldout.core.records import load_record
from heldout.pipeline.paths import Paths
from heldout.pipeline.prepare import Prepared, prepare
from heldout.pipeline.project import Project
from heldout.results.tables import read_table
from measure import HERE, Cost, heldout, measure


def copy(source: Path, folder: Path, **changes: object) -> Path:
    folder.mkdir(parents=True)
    for path in source.iterdir():
        if path.is_file():
            shutil.copyfile(path, folder / path.name)
    config = yaml.safe_load((folder / "config.yaml").read_text()) | changes
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder


def write(folder: Path, columns: dict, models: dict, **config: object) -> Path:
    folder.mkdir(parents=True)
    pd.DataFrame(columns).to_csv(folder / "data.csv", index=False)
    for model in models.values():
        shutil.copyfile(HERE / "programs" / model["stan"], folder / model["stan"])
    content = {"data": "data.csv", "models": models} | config
    (folder / "config.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder


def prepared(folder: Path) -> dict[str, Prepared]:
    project = Project(read_yaml(folder / "config.yaml"), folder)
    toolchain = ensure_toolchain()
    return {request.name: prepare(request, toolchain) for request in project.requests.values()}


def run(folder: Path, *flags: object, cores: int = 2, **environment: str) -> Cost:
    """A whole run, after filling the cache of executables."""
    for model in prepared(folder).values():
        for program in (model.plan.user_program, model.plan.fold_program):
            compile_program(ensure_toolchain(), program)
    return measure(heldout("run", *flags, "--cores", cores), folder, **environment)


def results(folder: Path, name: str) -> pd.DataFrame:
    return read_table(folder / "results" / f"{name}.csv")


def forecast(folder: Path) -> tuple[float, float]:
    """The least and the most CPU seconds that a run foretold after its full fits."""
    found = folder.glob(str(Paths().model("*").forecast))
    ranges = [load_record(path, tuple[float, float]) for path in found]
    return sum(low for low, _ in ranges), sum(high for _, high in ranges)


def truths(folder: Path) -> dict[str, float]:
    path = folder / "expected.json"
    expected = json.loads(path.read_text())["criteria"] if path.exists() else {}
    return {name: figures["elpd_exact"][0] for name, figures in expected.items()}


def ordinal(folder: Path) -> Path:
    rng = np.random.default_rng(11)
    x = rng.normal(size=(250, 3))
    latent = x @ [1.0, -0.5, 0.2] + rng.logistic(size=250)
    columns = {"y": 1 + np.digitize(latent, [-2, -0.5, 0.8, 2.2])} | dict(
        zip("abc", x.T, strict=True)
    )
    return write(
        folder, columns, {"ordinal": {"stan": "ordinal.stan", "inputs": {"X": list("abc"), "C": 5}}}
    )


def growth(folder: Path) -> Path:
    t = np.linspace(0.25, 12, 48)
    size = 50 / (1 + (50 / 2 - 1) * np.exp(-0.7 * t))
    columns = {"t": t, "y": size * np.exp(np.random.default_rng(12).normal(0, 0.15, len(t)))}
    return write(folder, columns, {"growth": {"stan": "growth.stan"}})


def regression(folder: Path, rows: int, models: int = 1, **config: object) -> Path:
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 2))
    columns = {
        "y": 1 + x @ [0.5, 0.1] + rng.normal(size=rows),
        "a": x[:, 0],
        "b": x[:, 1],
        "g": np.arange(rows) // 10,
    }
    programs = {
        f"m{k}": {"stan": "conjugate.stan", "inputs": {"X": [1, f"a + {k / 10} * b"]}}
        for k in range(models)
    }
    return write(folder, columns, programs, **config)
