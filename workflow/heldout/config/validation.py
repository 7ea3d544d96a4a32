"""From a config as written to a typed one, with errors that name the key and the nearest one."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from types import GenericAlias
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from heldout.config.settings import (
    GROUPED_KEYS,
    SCHEME_KEYS,
    Build,
    Config,
    CrossValidation,
    GroupedInput,
    Model,
    TableOptions,
    is_grouped,
)
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.core.names import folder

_MAX_FOLDER_BYTES = 120
_ONLY_BESIDE_JSON = "it stands beside Stan JSON, and `data` is a table itself. Remove the key."
# The others make stanc write something else than a model, or read files that heldout does not see.
_STANC_OPTION = re.compile(r"--O(0|1|experimental)?|-f(no-)?soa|--use-opencl|--warn-[a-z]+")
_Section = TypeVar("_Section")


def _fault(where: tuple[str, ...], text: str) -> HeldoutError:
    return HeldoutError(f"In the config, {'.'.join(where) or 'top level'}: {text}")


@dataclass
class _Reader:
    """Make plain values of what YAML or a Snakefile gave, and see that each key is known."""

    values: int = 0

    def read(self, given: Any, kind: Any, where: tuple[str, ...]) -> Any:
        self.values += 1
        if len(where) > limits.MAX_CONFIG_DEPTH:
            raise _fault(where[:4], "is nested without end. Does an anchor refer to itself?")
        if self.values > limits.MAX_CONFIG_VALUES:
            raise _fault(where[:4], f"passes the limit of {limits.MAX_CONFIG_VALUES:,} values.")
        if is_dataclass(kind):
            return self._section(given, {f.name: f.type for f in fields(kind)}, where)
        kinds = _parts(kind)
        if isinstance(given, Mapping):
            inner = Model if Model in kinds else Any
            return {str(k): self.read(v, inner, (*where, str(k))) for k, v in given.items()}
        if hasattr(given, "tolist"):
            given = given.tolist()
        if isinstance(given, list | tuple):
            return [self.read(item, Any, (*where, str(i))) for i, item in enumerate(given)]
        if isinstance(given, bool) and bool not in kinds and kinds & {int, float}:
            raise _fault(where, "should be a number, not true or false")
        if isinstance(given, int) and abs(given) >= 2**63:
            return float(given)
        plain = given if isinstance(given, int | float | None) else str(given)
        return [plain] if list in kinds else plain

    def _section(self, given: Any, kinds: dict[str, Any], where: tuple[str, ...]) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise _fault(where, f"should be a mapping with keys from: {', '.join(kinds)}")
        for key in given:
            if key not in kinds:
                if where[-1:] == ("cv",) and key in vars(CrossValidation()):
                    raise _fault(where, f"all models share '{key}'; set it in the top-level `cv`")
                near = difflib.get_close_matches(str(key).lower(), kinds, 1, 0.5)
                hint = f"did you mean '{near[0]}'?" if near else f"use {', '.join(kinds)}"
                raise _fault(where, f"unknown key '{key}'; {hint}")
        # A key with nothing after its colon is a key left out.
        written = (key for key in kinds if given.get(key) is not None)
        return {key: self.read(given[key], kinds[key], (*where, key)) for key in written}


def _parts(kind: Any) -> set[Any]:
    return {get_origin(kind) or kind}.union(*map(_parts, get_args(kind)))


def validate(content: Mapping[str, Any]) -> tuple[Config, dict[str, Any]]:
    """The config, and its keys as written with the defaults that shape the numbers filled in."""
    written = _Reader().read(content, Config, ())
    config = _typed(written, Config)
    _check_scheme(config, written.get("cv", {}))
    _check_names(config)
    models = {name: _inherit(config, name, written["models"][name]) for name in list(config.models)}
    if config.table and not any(model.table for model in models.values()):
        raise _fault(("table",), _ONLY_BESIDE_JSON)
    results = os.path.normpath(os.path.expanduser(config.results))
    shown = ("chains", "iter_warmup", "iter_sampling", *written.get("sampler", ()))
    cv_keys = ("scheme", "refit", "folds_per_job", "mcse", "budget")
    cv = {key: vars(config.cv)[key] for key in cv_keys}
    filled = {
        "seed": config.seed,
        "sampler": {key: vars(config.sampler)[key] for key in shown},
        "cv": cv | config.cv.scheme_keys,
        "models": written.pop("models"),
    }
    return replace(config, models=models, results=results), written | filled


def _typed(written: dict[str, Any], kind: type[_Section], where: tuple[str, ...] = ()) -> _Section:
    # In a list, since only then does pydantic let its settings reach a plain dataclass.
    listed: Any = GenericAlias(list, kind)
    adapter = TypeAdapter[list[_Section]](listed, config=ConfigDict(coerce_numbers_to_str=True))
    try:
        return adapter.validate_python([written])[0]
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for fault in error.errors():
            # A union's branches add their type's name, which means nothing to the user.
            keys = [
                key
                for key in map(str, fault["loc"][1:])
                if not {"[", "-"} & set(key) or key in written.get("models", ())
            ]
            text = fault["msg"].replace("Field required", "is missing")
            faults.setdefault(".".join([*where, *keys]), []).append(text)
        lines = (f"{key}: {', or '.join(texts)}" for key, texts in faults.items())
        raise HeldoutError("In the config, " + "\n  ".join(lines)) from None


def _check_scheme(config: Config, written: Mapping[str, Any]) -> None:
    cv = config.cv
    for key in written:
        takers = [f"`scheme: {name}`" for name, keys in SCHEME_KEYS.items() if key in keys]
        if takers and key not in SCHEME_KEYS[cv.scheme]:
            raise _fault(("cv",), f"'{key}' needs {' or '.join(takers)}, not {cv.scheme}")
    for scheme, key, meaning in (
        ("group", "by", "the column that names the groups"),
        ("future", "min_train", "the points before any forecast"),
        ("holdout", "test", 'an expression that marks the test rows, such as split == "test"'),
    ):
        if cv.scheme == scheme and not written.get(key):
            raise _fault(("cv",), f"`scheme: {scheme}` needs `{key}`, {meaning}")
    for key in sorted(written.keys() & {"k", "stratify"}) if cv.folds else ():
        raise _fault(("cv",), f"'{key}' is for random folds, and `folds` gives them. Keep one.")


def _check_names(config: Config) -> None:
    path = config.results
    # Snakemake reads braces as wildcards, and angle brackets as path variables.
    if not path.strip() or not path.isprintable() or set(path) & set("{}<>"):
        raise _fault(("results",), "should be a folder's name, without braces or angle brackets")
    folders: dict[str, str] = {}
    for name in config.models:
        too_long = len(folder(name).encode()) > _MAX_FOLDER_BYTES
        if not name.strip() or not name.isprintable() or too_long:
            raise _fault(("models",), f"the model name {name!r} is empty, unprintable or too long")
        if (twin := folders.setdefault(folder(name).casefold(), name)) != name:
            raise _fault(("models",), f"'{twin}' and '{name}' differ only in letter case")


def _inherit(config: Config, name: str, written: Mapping[str, Any]) -> Model:
    model = config.models[name]
    if not (model.data or config.data):
        raise _fault((), f"model '{name}' has no table: add `data: FILE`")
    own = {key: getattr(model.sampler, key) for key in written.get("sampler", ())}
    sampler = replace(config.sampler, **own)
    if sampler.adapt_engaged and not sampler.iter_warmup:
        raise _fault(("sampler",), "`iter_warmup: 0` needs `adapt_engaged: false`")
    data, table = model.data or config.data, _table_beside(config, name)
    # A `footer` meant for one file would drop a row of data from another.
    shares_keys = (table or data) in (config.table, config.data) or not (
        config.table or config.data
    )
    inherited = {k: v for k, v in config.table_keys.items() if shares_keys and k not in written}
    inputs = {
        variable: _with_typed_options(entry, ("models", name, "inputs", variable))
        for variable, entry in model.inputs.items()
    }
    shared = {k: getattr(config.cv, k) for k in vars(model.cv) if k not in written.get("cv", ())}
    cv = replace(model.cv, **shared)
    build = replace(config.build, **{k: getattr(model.build, k) for k in written.get("build", ())})
    _check_build(build)
    model = replace(model, build=build)
    return replace(
        model, data=data, table=table, sampler=sampler, cv=cv, inputs=inputs, **inherited
    )


def _check_build(build: Build) -> None:
    for option in build.stanc_options:
        if not _STANC_OPTION.fullmatch(option):
            raise _fault(
                ("build", "stanc_options"),
                f"'{option}' is not one of --O0, --O1, --Oexperimental, -fsoa, -fno-soa, "
                "--use-opencl and --warn-*. Give each as an entry of a list. Includes are found "
                "beside the program, and `header` allows external C++.",
            )
    for option in build.compiler_options:
        if not option.isprintable() or " -" in option:
            raise _fault(
                ("build", "compiler_options"), f"{option!r} should be one option; list them singly"
            )


def _table_beside(config: Config, name: str) -> str:
    model = config.models[name]
    is_json = (model.data or config.data).lower().endswith(".json")
    table = model.table or config.table * is_json
    if table and not is_json:
        raise _fault(("models", name, "table"), _ONLY_BESIDE_JSON)
    if table.lower().endswith(".json"):
        raise _fault(("table",), "should be a CSV, xlsx or Parquet file. Stan JSON goes in `data`.")
    if model.outcome and not table:
        raise _fault(
            ("models", name, "outcome"),
            "it ties Stan JSON to a `table`, and this model has none. Fill the response in "
            "`inputs`, as in `y: log(weight)`.",
        )
    return table


def _grouped(entry: dict[str, Any], where: tuple[str, ...]) -> dict[str, Any]:
    written = _Reader().read(entry, GroupedInput, where)
    typed = _typed(written, GroupedInput, where)
    if len(kinds := [key for key in GROUPED_KEYS if written.get(key, "") != ""]) != 1:
        raise _fault(where, f"should have exactly one of the keys {', '.join(GROUPED_KEYS)}")
    kind, allowed = kinds[0], GROUPED_KEYS[kinds[0]]
    for key in sorted(written.keys() - {kind, *allowed, *(typed.table_keys if typed.file else ())}):
        raise _fault(where, f"'{key}' does not go with `{kind}`, which takes {', '.join(allowed)}")
    if not typed.groups:
        raise _fault(where, f"`{kind}` needs `by`, the column that names the groups")
    return {key: getattr(typed, key) for key in written}


def _with_typed_options(entry: Any, where: tuple[str, ...]) -> Any:
    """The keys beside `file` in an entry of `inputs` are those that may stand beside `data`."""
    if is_grouped(entry):
        return _grouped(entry, where)
    if not isinstance(entry, dict) or "file" not in entry:
        return entry
    beside = {key: value for key, value in entry.items() if key != "file"}
    written = _Reader().read(beside, TableOptions, where)
    options = _typed(written, TableOptions, where).table_keys
    return {"file": entry["file"]} | {key: options[key] for key in written}
