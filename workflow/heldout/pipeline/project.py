"""A config in its place: each model's slice of it, and what has gone stale since the last run.

Snakemake judges staleness by file times and by its own records. Neither notices an older file
moved into place, or survives a copy of the project. So before it builds its graph, the marker of
any step whose sources differ in content, or whose stored files are gone, is removed.
"""

import glob
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from heldout.cmdstan.toolchain import Toolchain
from heldout.config.reading import Config, locate, validate
from heldout.core.errors import HeldoutError
from heldout.core.files import file_digest, read_json, read_json_if_whole, write_json, write_text
from heldout.pipeline.paths import ModelPaths, Paths, folder
from heldout.results.records import FORMAT_VERSION, WORKFLOW_VERSION


class Project:
    def __init__(self, content: Mapping[str, Any], base: Path) -> None:
        self.config: Config = validate(content)
        # Relative where it can be, so that a project may be moved.
        inside = base.absolute().is_relative_to(Path.cwd())
        self.base = Path(os.path.relpath(base)) if inside else base
        self.paths = Paths(self.config.results)
        self.names = {folder(name): name for name in self.config.models}

    def _located(self, name: str) -> dict[str, Any]:
        model = self.config.models[name]
        files = {"stan": model.stan, "data": model.data or self.config.data or ""}
        located = {key: locate(self.base, path) for key, path in files.items()}
        fit = [locate(self.base, pattern) for pattern in model.fit or []]
        return model.model_dump(exclude={"sampler"}) | located | {"fit": fit}

    def request(self, name: str) -> dict[str, Any]:
        """All of the config that one model's jobs may depend on."""
        config, model = self.config, self.config.models[name]
        located = self._located(name)
        return {
            "version": WORKFLOW_VERSION,
            "name": name,
            "base": str(self.base),
            "written": {"stan": model.stan, "data": model.data or config.data},
            "model": located,
            # A chain's file that is added to a supplied fit must be noticed too.
            "fit_matches": [
                sorted(glob.glob(f"{glob.escape(p)}/*.csv" if os.path.isdir(p) else p))
                for p in located["fit"]
            ],
            "sampler": config.sampler_of(name),
            "seed": config.seed,
            "cv": config.cv.in_force(),
            "drops_with": [self._located(other) for other in config.models]
            if config.missing == "drop"
            else [],
        }

    def named_files(self, name: str) -> list[str]:
        """The files that the config names for a model; other rules may be the ones to make them."""
        request = self.request(name)
        entries = request["model"]["inputs"].values()
        extra = [
            locate(self.base, str(e["file"]))
            for e in entries
            if isinstance(e, dict) and "file" in e
        ]
        models = (request["model"], *request["drops_with"])
        found = [model[key] for model in models for key in ("stan", "data")]
        return list(dict.fromkeys(found + extra + request["model"]["fit"]))

    def refresh(self) -> None:
        """Bring the markers in line with the config and the disk."""
        paths = self.paths
        if (stored := read_json_if_whole(paths.run).get("format_version", 0)) > FORMAT_VERSION:
            raise HeldoutError(
                f"{paths.results} is in the format of a newer heldout ({stored}). Upgrade heldout."
            )
        ours = any(path.exists() for path in (paths.settings, paths.models, paths.run))
        if not ours and any(paths.figures.glob("*")):
            raise HeldoutError(
                f"{paths.figures} holds files that heldout did not write, and would replace. "
                f"Give it a folder of its own: `results: {paths.results / 'heldout'}`."
            )
        _write_if_changed(
            paths.settings, {"folders": list(self.names), "config": self.config.in_force()}
        )
        if paths.toolchain.exists() and not Toolchain.load(paths.toolchain).is_current():
            paths.toolchain.unlink()
        _drop_if_incomplete(paths.summary)
        digests: dict[str, str | None] = {}
        for model_folder, name in self.names.items():
            self._refresh_model(paths.model(model_folder), self.request(name), digests)

    def _refresh_model(
        self, paths: ModelPaths, request: dict[str, Any], digests: dict[str, str | None]
    ) -> None:
        _write_if_changed(paths.request, request)
        if not (_is_current(paths, digests) and paths.stamp.exists()):
            # A missing output starts no job unless it is asked for; a changed input does.
            write_text(paths.stamp, os.urandom(8).hex())
            paths.plan.unlink(missing_ok=True)
        for pointer in map(paths.executable, ("user", "fold")):
            if pointer.exists() and not os.path.exists(pointer.read_text("utf-8")):
                pointer.unlink()
        for marker in (paths.fit, paths.folds, paths.refined):
            _drop_if_incomplete(marker)


def _is_current(paths: ModelPaths, digests: dict[str, str | None]) -> bool:
    """Whether the plan was made from today's files. `digests` spares reading one twice."""
    plan = read_json_if_whole(paths.plan)
    if plan.get("request") != read_json(paths.request) or not paths.project.toolchain.exists():
        return False
    digests |= {path: file_digest(path) for path in plan["sources"].keys() - digests.keys()}
    return all(digests[path] == old for path, old in plan["sources"].items())


def _write_if_changed(path: Path, value: Any) -> None:
    if not path.exists() or path.read_text("utf-8") != json.dumps(value, default=str):
        write_json(path, value)


def _drop_if_incomplete(marker: Path) -> None:
    facts = read_json_if_whole(marker)
    if "stored" not in facts or not all(
        _holds(Path(store), names, facts.get("bytes", 0))
        for store, names in facts["stored"].items()
    ):
        marker.unlink(missing_ok=True)


def _holds(store: Path, names: list[str], least_bytes: int) -> bool:
    """The size tells a full fit that was cut short, as by an interrupted copy."""
    if not set(names) <= set(os.listdir(store) if store.is_dir() else ()):
        return False
    return not least_bytes or any((store / name).stat().st_size >= least_bytes for name in names)
