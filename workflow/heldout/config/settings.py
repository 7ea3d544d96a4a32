"""The config's keys, types and defaults. Every job imports this, so it does without pydantic."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt, MinLen

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0), Lt(1e300)]
Texts = Annotated[list[str], MinLen(1)]

# The keys of `cv` that only some schemes take.
SCHEME_KEYS = {
    "loo": (),
    "kfold": ("k", "stratify", "by", "folds"),
    "group": ("by",),
    "future": ("min_train", "horizon", "order_by"),
    "holdout": ("test", "by"),
}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a file that could be read in several ways. With None, the file must show it."""

    sheet: str | None = None
    separator: Literal[",", ";", "|", ":", "tab", "space", "\t", " "] | None = None
    decimal: Literal[".", ","] | None = None
    header: int | bool | None = None
    footer: Annotated[int, Ge(0)] | None = None
    distinct_labels: list[str] = field(default_factory=list)

    @property
    def table_keys(self) -> dict[str, Any]:
        return {key.name: getattr(self, key.name) for key in fields(TableOptions)}


# An entry of `inputs` with one of these keys gathers rows by group. Each takes these further keys.
GROUPED_KEYS = {
    "pad": ("by", "order_by", "fill"),
    "sizes": ("order_by",),
    "starts": ("order_by",),
    "ends": ("order_by",),
    "value": ("by", "file", "label"),
    "summary": ("by",),
}


@dataclass(frozen=True, kw_only=True)
class GroupedInput(TableOptions):
    pad: str | None = None  # an expression
    sizes: str | None = None  # the column of groups, as are the next two
    starts: str | None = None
    ends: str | None = None
    value: Any = None  # an expression, or a list of them
    summary: str | None = None
    by: str | None = None
    order_by: str | None = None
    fill: float | None = None
    file: str | None = None
    label: str | None = None  # the file's column of labels, if it is not named as `by` is

    @property
    def kind(self) -> str:
        return next(key for key in GROUPED_KEYS if getattr(self, key) is not None)

    @property
    def groups(self) -> str:
        return self.by or self.sizes or self.starts or self.ends or ""

    @property
    def arranges(self) -> bool:
        """Whether the program takes the rows group after group."""
        return self.kind not in ("value", "summary")


def is_grouped(entry: Any) -> bool:
    return isinstance(entry, dict) and not entry.keys().isdisjoint({*GROUPED_KEYS, "by"})


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """The full fit's settings, under the names of `cmdstanpy.CmdStanModel.sample`."""

    chains: Count = 4
    iter_warmup: Annotated[int, Ge(0)] = 1000
    iter_sampling: Count = 1000
    thin: Count = 1
    adapt_delta: Annotated[float, Gt(0), Lt(1)] = 0.8
    max_treedepth: Count = 10
    metric: Literal["diag_e", "dense_e", "unit_e"] = "diag_e"
    step_size: Positive | None = None
    inits: Annotated[float, Ge(0)] | dict[str, Any] | None = None
    adapt_engaged: bool = True
    adapt_init_phase: Count | None = None
    adapt_metric_window: Count | None = None
    adapt_step_size: Count | None = None
    parallel_chains: Count | None = None

    @property
    def draws_a_chain(self) -> int:
        return -(-self.iter_sampling // self.thin)

    @property
    def chains_at_once(self) -> int:
        return min(self.chains, self.parallel_chains or self.chains)


@dataclass(frozen=True, kw_only=True)
class Build:
    """How a model's programs are compiled."""

    stanc_options: list[str] = field(default_factory=list)
    compiler_options: list[str] = field(default_factory=list)
    header: str = ""  # a file of C++


@dataclass(frozen=True, kw_only=True)
class Refitting:
    """The keys of `cv` that a model may set for itself. They leave the task as it is."""

    refit: Literal["all", "unreliable", "none"] = "all"
    mcse: Positive | Literal["auto"] = "auto"
    budget: Positive | Literal["auto"] = "auto"  # in full fits


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Refitting):
    scheme: Literal["loo", "kfold", "group", "future", "holdout"] = "loo"
    folds_per_job: Count | Literal["auto"] = "auto"
    k: Annotated[int, Ge(2)] = 10
    stratify: str | None = None
    by: str | None = None
    min_train: Count | None = None
    horizon: Count = 1
    order_by: str | None = None
    folds: str | None = None  # a column
    test: str | None = None  # an expression

    @property
    def refits(self) -> bool:
        return self.refit != "none"

    @property
    def scheme_keys(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in SCHEME_KEYS[self.scheme]}
        values |= {"k": None} if self.folds else {}
        return {key: value for key, value in values.items() if value is not None}

    @property
    def design(self) -> str:
        """The scheme, told apart by whether it scores rows or groups."""
        return f"grouped_{self.scheme}" if self.by and self.scheme != "group" else self.scheme


@dataclass(frozen=True, kw_only=True)
class Model(TableOptions):
    stan: str
    data: str = ""
    table: str = ""  # of the same rows, beside Stan JSON
    response: Texts | None = None
    outcome: Texts | None = None  # the response, as expressions of `table`
    sampler: Sampler = field(default_factory=Sampler)
    cv: Refitting = field(default_factory=Refitting)
    build: Build = field(default_factory=Build)
    inputs: dict[str, Any] = field(default_factory=dict)
    log_lik: str = "log_lik"
    predictive: str | None = None
    units: str | None = None
    censored: str | None = None
    fit: Texts | None = None
    trust_log_lik: bool = False
    weights: str | None = None
    prior_lines: list[Count] = field(default_factory=list)
    likelihood_lines: list[Count] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Config(TableOptions):
    """Once validated, each model holds the top-level table, `sampler` and `cv` it inherits."""

    data: str = ""
    table: str = ""
    seed: Annotated[int, Ge(0), Lt(2**31)] = 1
    missing: Literal["error", "drop"] = "error"
    filter: str | None = None  # an expression that is true in the rows to keep
    results: str = "results"
    sampler: Sampler = field(default_factory=Sampler)
    cv: CrossValidation = field(default_factory=CrossValidation)
    build: Build = field(default_factory=Build)
    models: Annotated[dict[str, Model], MinLen(1)]
