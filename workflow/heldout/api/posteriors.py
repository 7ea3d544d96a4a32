"""The full fits of a run, as ArviZ objects."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from heldout.core.errors import HeldoutError, listing
from heldout.core.names import folder
from heldout.pipeline.paths import Paths
from heldout.results.folder import existing


class Posteriors(Mapping[str, Any]):
    """Each model's full fit, read when it is first asked for."""

    def __init__(self, results: Path, names: Iterable[str]) -> None:
        paths = Paths(results)
        self._files = {name: paths.model(folder(name)).posterior for name in names}
        self._manifest, self._digests = paths.manifest, paths.manifest.read() or {}
        self._kept: dict[str, Path] = {}
        self._opened: dict[str, Any] = {}

    def keep(self, within: Path) -> None:
        """Link to the files while this object lives, since the project's next run replaces them."""
        with suppress(OSError):  # a file system without links
            own = Path(tempfile.mkdtemp(prefix="posteriors-in-use-", dir=within))
            weakref.finalize(self, shutil.rmtree, own, ignore_errors=True)
            for number, (name, path) in enumerate(self._files.items()):
                os.link(path, link := own / f"{number}.nc")
                self._kept[name] = link

    def __getitem__(self, name: str) -> Any:
        if name not in self._files:
            raise KeyError(f"There is no model {name}. The models are {listing(self._files)}.")
        if name not in self._opened:
            self._opened[name] = _read_posterior(self._file(name))
        return self._opened[name]

    def _file(self, name: str) -> Path:
        if name in self._kept and self._kept[name].exists():
            return self._kept[name]
        path, now = self._files[name], self._manifest.read() or {}
        if now.get(path) != self._digests.get(path):
            raise HeldoutError(
                f"A later run has replaced or removed {path}. Load the results again, or repeat "
                "the call that made them, which reuses its draws."
            )
        return existing(path)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"Posteriors({list(self)})"


def is_arviz_0() -> bool:
    """The last that Python 3.11 can install. Version 1 has other classes."""
    return version("arviz").startswith("0.")


def _read_posterior(path: Path) -> Any:
    """What `arviz.from_netcdf` gives, but in memory: an open file is locked against a rerun."""
    import xarray

    with xarray.open_datatree(path, engine="netcdf4") as tree:
        tree.load()
    if not is_arviz_0():
        return tree
    import arviz

    return arviz.from_datatree(tree)
