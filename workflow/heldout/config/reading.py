"""The config contract, with errors that name the key and suggest the nearest one."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from heldout.core.errors import HeldoutError
from heldout.pipeline.paths import folder


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Count = Annotated[int, BeforeValidator(_no_truth_value), Field(ge=1)]
Positive = Annotated[float, BeforeValidator(_no_truth_value), Field(gt=0, allow_inf_nan=False)]
Texts = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Lines = Annotated[list[Count], BeforeValidator(_as_list)]


class _Section(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError(f"should be a mapping with keys from: {', '.join(cls.model_fields)}")
        for key in given:
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key).lower(), cls.model_fields, 1, 0.5)
                hint = (
                    f"did you mean '{near[0]}'?" if near else f"use {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"unknown key '{key}'; {hint}")
        # A key with nothing after its colon is a key left out.
        return {key: value for key, value in given.items() if value is not None}


class Sampler(_Section):
    """Arguments of `cmdstanpy.CmdStanModel.sample`."""

    chains: Count = 4
    iter_warmup: Annotated[int, BeforeValidator(_no_truth_value), Field(ge=0)] = 1000
    iter_sampling: Count = 1000
    thin: Count = 1
    adapt_delta: Annotated[float, Field(gt=0, lt=1)] = 0.8
    max_treedepth: Count = 10
    metric: Literal["diag_e", "dense_e", "unit_e"] = "diag_e"
    step_size: Positive | None = None
    inits: Annotated[float, Field(ge=0)] | dict[str, Any] | None = None
    adapt_engaged: bool = True
    adapt_init_phase: Count | None = None
    adapt_metric_window: Count | None = None
    adapt_step_size: Count | None = None
    parallel_chains: Count | None = None


_SCHEME_KEYS = {
    "loo": (),
    "kfold": ("k", "stratify"),
    "group": ("by",),
    "future": ("min_train", "horizon", "order_by"),
}


class CrossValidation(_Section):
    scheme: Literal["loo", "kfold", "group", "future"] = "loo"
    refit: Literal["all", "unreliable", "none"] = "all"
    folds_per_job: Count | Literal["auto"] = "auto"
    mcse: Positive | Literal["auto"] = "auto"
    k: Annotated[Count, Field(ge=2)] = 10
    stratify: str | None = None
    by: str | None = None
    min_train: Count | None = None
    horizon: Count = 1
    order_by: str | None = None

    @model_validator(mode="after")
    def _keys_suit_scheme(self) -> Self:
        for scheme, keys in _SCHEME_KEYS.items():
            for key in self.model_fields_set.intersection(keys):
                if scheme != self.scheme:
                    raise ValueError(f"'{key}' needs `scheme: {scheme}`, not {self.scheme}")
        if self.scheme == "group" and self.by is None:
            raise ValueError("`scheme: group` needs `by`, the column that names the groups")
        if self.scheme == "future" and self.min_train is None:
            raise ValueError("`scheme: future` needs `min_train`, the points before any forecast")
        return self

    def in_force(self) -> dict[str, Any]:
        keys = {"scheme", "refit", "folds_per_job", "mcse", *_SCHEME_KEYS[self.scheme]}
        return self.model_dump(include=keys, exclude_none=True)


class Model(_Section):
    stan: str
    data: str | None = None
    response: Texts | None = None
    sampler: Sampler | None = None
    inputs: dict[str, Any] = {}
    log_lik: str = "log_lik"
    predictive: str | None = None
    units: str | None = None
    censored: str | None = None
    fit: Texts | None = None
    trust_log_lik: bool = False
    weights: str | None = None
    prior_lines: Lines = []
    likelihood_lines: Lines = []


class Config(_Section):
    data: str | None = None
    seed: Annotated[int, BeforeValidator(_no_truth_value), Field(ge=0, lt=2**31)] = 1
    missing: Literal["error", "drop"] = "error"
    results: str = "results"
    sampler: Sampler = Field(default_factory=Sampler)
    cv: CrossValidation = Field(default_factory=CrossValidation)
    models: Annotated[dict[str, Model], Field(min_length=1)]

    @field_validator("results")
    @classmethod
    def _is_plain_path(cls, path: str) -> str:
        # Snakemake reads braces as wildcards, and angle brackets as path variables.
        if not path.strip() or not path.isprintable() or set(path) & set("{}<>"):
            raise ValueError("should be a folder's name, without braces or angle brackets")
        return os.path.normpath(os.path.expanduser(path))

    @model_validator(mode="after")
    def _models_are_usable(self) -> Self:
        folders: dict[str, str] = {}
        for name, model in self.models.items():
            if not name.strip() or not name.isprintable() or len(folder(name).encode()) > 120:
                raise ValueError(f"the model name {name!r} is empty, unprintable or too long")
            twin = folders.setdefault(folder(name).casefold(), name)
            if twin != name:
                raise ValueError(f"the models '{twin}' and '{name}' differ only in letter case")
            if not (model.data or self.data):
                raise ValueError(f"model '{name}' has no table: add `data: FILE`")
        return self

    def sampler_of(self, name: str) -> dict[str, Any]:
        own = self.models[name].sampler
        return self.sampler.model_dump() | (own.model_dump(exclude_unset=True) if own else {})

    def in_force(self) -> dict[str, Any]:
        """The config as written, with the defaults that shape the numbers filled in."""
        written = self.model_dump(exclude_unset=True, exclude_none=True)
        sampler = self.sampler.model_dump(include={"chains", "iter_warmup", "iter_sampling"})
        models = written.pop("models")
        sampler |= written.get("sampler", {})
        filled = {"seed": self.seed, "sampler": sampler, "cv": self.cv.in_force()}
        return written | filled | {"models": models}


class _Loader(yaml.SafeLoader):
    """Keys stay as typed (`1.10`), and a repeated one is an error rather than a loss."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


# Plain values as in YAML 1.2. To PyYAML, a column named `no` is false, 010 is 8 and 1e-3 is text.
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+(_[0-9]+)*",
    "float": r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.inf)|\.nan",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HeldoutError(f"There is no {path}. `heldout init` writes an example to start from.")
    try:
        with path.open("rb") as stream:
            content = yaml.load(stream, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        fix = " Save it as UTF-8." if isinstance(error, yaml.reader.ReaderError) else ""
        raise HeldoutError(f"{path} is not valid YAML: {error}{fix}") from None
    if not isinstance(content, dict):
        raise HeldoutError(f"{path} should hold keys such as `data:` and `models:`.")
    return content


def validate(content: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(content)
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for fault in error.errors():
            # A union's branches add their type's name, which means nothing to the user.
            keys = [
                str(k) for k in fault["loc"] if not {"[", "-"} & set(str(k)) or k in _names(content)
            ]
            text = (
                fault["msg"].removeprefix("Value error, ").replace("Field required", "is missing")
            )
            faults.setdefault(".".join(keys) or "top level", []).append(text)
        lines = (f"{key}: {', or '.join(texts)}" for key, texts in faults.items())
        raise HeldoutError("In the config, " + "\n  ".join(lines)) from None


def _names(content: Mapping[str, Any]) -> list[Any]:
    models = content.get("models")
    return list(models) if isinstance(models, Mapping) else []


def locate(base: Path, path: str) -> str:
    """A path of the config, as seen from the working directory."""
    return os.path.normpath(base / os.path.expanduser(path))
