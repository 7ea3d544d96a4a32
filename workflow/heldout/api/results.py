"""Read a finished run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from heldout.core.errors import listing
from heldout.core.names import folder
from heldout.results.folder import ResultsFolder, existing
from heldout.results.schema import COMPARISON, CRITERIA, OBSERVATIONS, POINTWISE, PREDICTIONS


class Posteriors(Mapping[str, Any]):
    """Each model's full fit, read when it is first asked for."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files
        self._opened: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._files:
            raise KeyError(f"There is no model {name}. The models are {listing(self._files)}.")
        if name not in self._opened:
            self._opened[name] = _read_posterior(existing(self._files[name]))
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
    run: dict[str, Any]
    posteriors: Posteriors

    def __repr__(self) -> str:
        return f"Results(models={list(self.posteriors)})"


def load(results_dir: str | PathLike[str] = "results") -> Results:
    """Read the results folder of a run. `predictions` is empty if no program draws replicates."""
    root = Path(results_dir).expanduser().absolute()
    stored = ResultsFolder(root)
    predicted = (root / PREDICTIONS.file_name).exists()
    fits = {m: root / "models" / folder(m) / "posterior.nc" for m in stored.run_json["models"]}
    return Results(
        criteria=stored.table(CRITERIA),
        pointwise=stored.table(POINTWISE),
        comparison=stored.table(COMPARISON),
        predictions=stored.table(PREDICTIONS) if predicted else pd.DataFrame(),
        observations=stored.table(OBSERVATIONS),
        run=stored.run_json,
        posteriors=Posteriors(fits),
    )


def _read_posterior(path: Path) -> Any:
    """What `arviz.from_netcdf` gives, but in memory: an open file is locked against a rerun."""
    import xarray

    with xarray.open_datatree(path, engine="netcdf4") as tree:
        tree.load()
    if not version("arviz").startswith("0."):
        return tree
    import arviz

    return arviz.from_datatree(tree)
