"""From the arguments of a call to a config, and the files that it names. Nothing is written."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout.config.request import matching_files
from heldout.config.settings import Sampler
from heldout.config.validation import validate
from heldout.core.errors import HeldoutError, listing
from heldout.core.files import digest
from heldout.core.names import folder

Content = bytes | Path  # of a file of the project, or the file that it is a copy of
_TABLE_KEYS = ("data", "table")
_STAN_BLOCK = re.compile(r"\b(data|parameters|model)\s*\{|^\s*#include", re.MULTILINE)


@dataclass(frozen=True)
class Draft:
    """A project that is yet to be written."""

    config: dict[str, Any]
    files: dict[str, Content]  # by their paths in the project
    results: str


def draft_project(models: Any, keys: Mapping[str, Any]) -> Draft:
    """`keys` are the config's other keys, with objects where it would have paths."""
    files = _Files()
    content = files.with_tables(keys) | {
        "models": {
            name: _model(files, str(name), given, keys) for name, given in by_name(models).items()
        }
    }
    config, written = validate(content)
    return Draft(written, files.contents, config.results)


def by_name(models: Any) -> Mapping[Any, Any]:
    """Models in a list are named after their files."""
    if isinstance(models, Mapping):
        return models
    listed = models if isinstance(models, list | tuple) else [models]
    paths = [model.stan_file if _is_a(model, "CmdStanModel") else model for model in listed]
    if not all(isinstance(path, str | os.PathLike) and not _is_stan(path) for path in paths):
        raise HeldoutError('Give the models by name, as in {"pooled": "pooled.stan"}.')
    names = [Path(path).stem for path in paths]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise HeldoutError(f"Several programs are called {listing(twice)}. Give each its own name.")
    return dict(zip(names, listed, strict=True))


@dataclass
class _Files:
    contents: dict[str, Content] = field(default_factory=dict)

    def add(self, within: str, name: str, content: Content) -> str:
        """The file's path in the project. A name is taken in any letter case, as on macOS."""
        taken = {path.casefold(): found for path, found in self.contents.items()}
        path, number = f"{within}/{name}", 1
        while path.casefold() in taken and self.contents.get(path) != content:
            path = f"{within}/{(number := number + 1)}/{name}"
        self.contents[path] = content
        return path

    def with_tables(self, keys: Mapping[str, Any], model: str = "") -> dict[str, Any]:
        """The keys of the config or of one model, with a path for each table among them."""
        found = dict(keys)
        for key in (key for key in _TABLE_KEYS if keys.get(key) is not None):
            with _about(f"models.{model}.{key}" if model else key):
                found[key] = self._table(keys[key], f"{folder(model)}.{key}" if model else key)
        if isinstance(build := keys.get("build"), Mapping) and build.get("header"):
            header = _existing(str(build["header"]))
            found["build"] = {**build, "header": self.add("stan", header.name, header)}
        return found

    def entry(self, given: Any, stem: str, data: Any) -> Any:
        """An entry of `inputs`, where a table is a DataFrame or whatever `file` names."""
        if isinstance(given, Mapping) and given.keys() == {"file"} and _is_frame(given["file"]):
            given = given["file"]
        if _is_a(given, "NDFrame"):
            from heldout.api.pandas_inputs import as_entry

            given = as_entry(given, data)
        if _is_frame(given):
            given = {"file": given}
        if isinstance(given, Mapping) and "file" in given:
            return {**given, "file": self._table(given["file"], stem)}
        return given

    def _table(self, given: Any, stem: str) -> str:
        if isinstance(given, str | os.PathLike):
            path = _existing(given)
            return self.add("data", path.name, path)
        if _is_frame(given):
            from heldout.data.frames import frame_as_parquet

            frame = given.to_pandas() if hasattr(type(given), "to_pandas") else given
            return self.add("data", f"{stem}.parquet", frame_as_parquet(frame))
        if isinstance(given, Mapping):
            return self.add("data", f"{stem}.json", _stan_json(given))
        raise HeldoutError(
            f"should be a DataFrame, a dict of Stan data or a path, not {type(given).__name__}."
        )


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except HeldoutError as error:
        raise HeldoutError(f"In the config, {key}: {error}") from None


def _model(files: _Files, name: str, given: Any, shared: Mapping[str, Any]) -> dict[str, Any]:
    keys = dict(given) if isinstance(given, Mapping) else {"stan": given}
    program, fit = keys.pop("stan", None), keys.pop("fit", None)
    found = files.with_tables(keys, name)
    if isinstance(inputs := keys.get("inputs"), Mapping):
        data, found["inputs"] = shared.get("data") if keys.get("data") is None else keys["data"], {}
        for variable, entry in inputs.items():
            with _about(f"models.{name}.inputs.{variable}"):
                stem = f"{folder(name)}.inputs.{folder(str(variable))}"
                found["inputs"][variable] = files.entry(entry, stem, data)
    try:
        if program is not None:
            found["stan"] = files.add("stan", *_program(program, name))
        if fit is not None:
            found["fit"] = [files.add(*copy) for copy in _fit_copies(fit)]
    except HeldoutError as error:
        raise HeldoutError(f"Model '{name}': {error}") from None
    samplers = [shared.get("sampler") or {}, found.get("sampler") or {}]
    if _is_a(fit, "CmdStanMCMC") and all(isinstance(sampler, Mapping) for sampler in samplers):
        needed = {k: v for k, v in _refit_settings(fit).items() if k not in samplers[0]}
        found["sampler"] = {**needed, **samplers[1]} or None
    return found


def _program(given: Any, name: str) -> tuple[str, bytes]:
    """Its file's name, and its text with any includes in place."""
    if _is_stan(given):
        return f"{folder(name)}.stan", _with_includes(given.encode(), [Path()])
    folders: list[str] = []
    if _is_a(given, "CmdStanModel"):
        if not given.stan_file:
            raise HeldoutError("the CmdStanModel has no stan_file, and refits need the program.")
        # cmdstanpy offers its options in no public way.
        listed = getattr(given, "_stanc_options", {}).get("include-paths", [])
        given, folders = given.stan_file, listed.split(",") if isinstance(listed, str) else listed
    if not isinstance(given, str | os.PathLike):
        raise HeldoutError(
            f"a program is a path, Stan text or a CmdStanModel, not {type(given).__name__}. A "
            'finished fit goes beside its program: {"stan": model, "fit": fit}.'
        )
    path = _existing(given)
    return path.name, _with_includes(path.read_bytes(), [*map(Path, folders), path.parent])


def _with_includes(program: bytes, folders: Sequence[Path]) -> bytes:
    if b"#include" not in program:
        return program
    from heldout.language.old_syntax import with_includes

    return with_includes(program.decode("utf-8-sig", "replace"), *folders)[0].encode()


def _fit_copies(fit: Any) -> Iterable[tuple[str, str, Path]]:
    """cmdstanpy's files vanish with its process, so the copies are named after where they were."""
    if _is_a(fit, "CmdStanMCMC"):
        paths = [Path(path).absolute() for path in fit.csv_files]
    else:
        paths = []
        for pattern in fit if isinstance(fit, list | tuple) else [fit]:
            if not isinstance(pattern, str | os.PathLike):
                raise HeldoutError(
                    f"`fit` takes a CmdStanMCMC or its CSV files, not {type(pattern).__name__}."
                )
            if not (matches := matching_files(os.path.expanduser(pattern))):
                raise HeldoutError(f"`fit`: no file matches {pattern}.")
            paths += [Path(path).absolute() for path in matches]
    within = f"fits/{digest([str(path) for path in paths])}"
    return [(within, path.name, path) for path in paths]


def _refit_settings(fit: Any) -> dict[str, Any]:
    """What the user's own fit needed, its refits need too."""
    run = fit.config.method_config
    used = {"adapt_delta": run.adapt["delta"], "max_treedepth": run.max_depth}
    return {key: value for key, value in used.items() if value not in (None, vars(Sampler())[key])}


def _stan_json(data: Mapping[str, Any]) -> bytes:
    from stanio.json import process_value

    texts = []
    for key, value in data.items():
        try:
            plain = process_value(list(value) if isinstance(value, range) else value)
            texts.append(f"{json.dumps(str(key))}: {json.dumps(plain)}")
        except (TypeError, ValueError, RecursionError) as error:
            raise HeldoutError(f"'{key}' is not Stan data ({error}).") from None
    return ("{" + ",\n".join(texts) + "}\n").encode()


def _existing(given: str | os.PathLike[str]) -> Path:
    if not os.path.isfile(path := Path(os.path.expanduser(given))):
        raise HeldoutError(f"there is no file at {path}.")
    return path.absolute()


def _is_stan(given: Any) -> bool:
    return isinstance(given, str) and bool(_STAN_BLOCK.search(given)) and not os.path.isfile(given)


def _is_frame(given: Any) -> bool:
    """Of pandas or Polars."""
    return _is_a(given, "DataFrame")


def _is_a(given: Any, name: str) -> bool:
    """By the name of its class, since the libraries are slow to import."""
    return any(kind.__name__ == name for kind in type(given).__mro__)
