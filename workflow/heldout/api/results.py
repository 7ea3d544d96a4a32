"""Read a finished run."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from heldout.core.errors import HeldoutError, listing
from heldout.pipeline.paths import folder
from heldout.results.records import FORMAT_VERSION, Run
from heldout.results.tables import read_table


class Posteriors(Mapping[str, Any]):
    """Each model's full fit, read when it is first asked for."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files
        self._opened: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._files:
            raise KeyError(f"There is no model {name}. The models are {listing(self._files)}.")
        if name not in self._opened:
            self._opened[name] = _read_posterior(_existing(self._files[name]))
        return self._opened[name]

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"Posteriors({list(self)})"


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables of a run, its run.json and its posteriors."""

    criteria: pd.DataFrame
    pointwise: pd.DataFrame
    comparison: pd.DataFrame
    predictions: pd.DataFrame
    observations: pd.DataFrame
    run: Run
    posteriors: Posteriors

    def __repr__(self) -> str:
        return f"Results(models={list(self.posteriors)})"


def load(results_dir: str | PathLike[str] = "results") -> Results:
    """Read the results folder of a run. `predictions` is empty if no program draws replicates."""
    root = Path(results_dir).expanduser().absolute()
    run = _read_run(_existing(root / "run.json"))
    predictions = root / "predictions.csv"
    return Results(
        criteria=read_table(_existing(root / "criteria.csv")),
        pointwise=read_table(_existing(root / "pointwise.csv")),
        comparison=read_table(_existing(root / "comparison.csv")),
        predictions=read_table(predictions) if predictions.exists() else pd.DataFrame(),
        observations=read_table(_existing(root / "observations.csv")),
        run=run,
        posteriors=Posteriors(
            {name: root / "models" / folder(name) / "posterior.nc" for name in run["models"]}
        ),
    )


def _read_run(path: Path) -> Run:
    try:
        run: Run = json.loads(path.read_text(encoding="utf-8"))
        newer = run["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise HeldoutError(f"{path} is damaged. Delete it and run the workflow again.") from None
    if newer:
        raise HeldoutError(
            f"{path} has format version {run['format_version']}, and this heldout reads up to "
            f"{FORMAT_VERSION}. Upgrade heldout."
        )
    return run


def _read_posterior(path: Path) -> Any:
    """What `arviz.from_netcdf` gives, but in memory: an open file is locked against a rerun."""
    import xarray

    with xarray.open_datatree(path, engine="netcdf4") as tree:
        tree.load()
    if not version("arviz").startswith("0."):
        return tree
    import arviz

    return arviz.from_datatree(tree)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise HeldoutError(f"{path} does not exist. Give the results folder of a finished run.")
    return path
