"""One model's slice of the config: all of it that the model's jobs may depend on."""

import glob
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heldout.config.settings import Config, CrossValidation, Model


@dataclass(frozen=True)
class ModelRequest:
    name: str
    base: str  # the config's folder
    model: Model  # its paths as seen from the working directory
    written: Model  # its paths as the config spells them
    fit_files: dict[str, list[str]]  # what each entry of `fit` matches
    seed: int
    cv: CrossValidation  # with the model's own keys in place
    drops_with: list[Model]  # under `missing: drop`, the models whose gaps drop a row
    filter: str | None = None

    @property
    def named_files(self) -> list[str]:
        """The files that the config names; other rules may be the ones to make them."""
        found = [path for m in (self.model, *self.drops_with) for path in (m.stan, m.data)]
        found += filter(None, [self.model.table, self.model.build.header])
        found += [
            locate(Path(self.base), str(entry["file"]))
            for entry in self.model.inputs.values()
            if isinstance(entry, dict) and "file" in entry
        ]
        return list(dict.fromkeys([*found, *self.fit_files]))


def request_for(config: Config, name: str, base: Path) -> ModelRequest:
    def located(model: Model) -> Model:
        paths = {"stan": model.stan, "data": model.data, "table": model.table}
        found: dict[str, Any] = {key: locate(base, path) for key, path in paths.items() if path}
        header = model.build.header and locate(base, model.build.header)
        return replace(model, **found, build=replace(model.build, header=header))

    model = config.models[name]
    patterns = [locate(base, pattern) for pattern in model.fit or []]
    others = config.models.values() if config.missing == "drop" else ()
    return ModelRequest(
        name=name,
        base=str(base),
        model=located(model),
        written=model,
        fit_files={pattern: matching_files(pattern) for pattern in patterns},
        seed=config.seed,
        cv=replace(config.cv, **vars(model.cv)),
        drops_with=[located(other) for other in others],
        filter=config.filter,
    )


def locate(base: Path, path: str) -> str:
    """A path of the config, as seen from the working directory."""
    return os.path.normpath(base / os.path.expanduser(path))


def matching_files(pattern: str) -> list[str]:
    """A file, the CSV files of a folder, or those of a pattern."""
    if os.path.isfile(pattern):
        return [pattern]
    return sorted(glob.glob(f"{glob.escape(pattern)}/*.csv" if os.path.isdir(pattern) else pattern))
