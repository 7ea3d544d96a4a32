"""The schema of run.json. A field that an earlier format lacks has a default."""

from dataclasses import dataclass, field
from typing import Any

from heldout.design.task import Task
from heldout.fit.summary import FitSummary
from heldout.language.account import ExplainedTerm
from heldout.refit.summary import RefitSummary
from heldout.results.predictand import Predictand


@dataclass(frozen=True)
class DerivedLikelihood:
    terms: list[ExplainedTerm]  # each statement that adds to the target
    notes: list[str]  # sentences
    stan: str  # a generated quantities block that computes it


@dataclass(frozen=True)
class Frequencies:
    """Of a response that is a count. The first and the last bin are open-ended."""

    starts: list[float]  # of the bins
    observed: list[int]
    expected: list[float]  # by the held-out predictions

    @property
    def binary(self) -> bool:
        """Whether neither the data nor the model has a value above 1."""
        beyond = [n + self.expected[i] for i, n in enumerate(self.observed) if self.starts[i] > 1]
        return self.starts == [0, 1, 2] and not any(beyond)


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    program_path: str  # as the config spells it
    program: str  # with its includes in place
    data_path: str
    data_sha256: str
    sampler: dict[str, Any]
    response: str  # the Stan variable
    outcome: str  # the column on whose scale the criteria are
    response_expression: str  # the scale of the predictions and of MSE, such as "log(weight)"
    jacobian: float | None  # the log Jacobian added to the total, if any
    dropped_rows: list[int]
    filter: str | None = None  # the expression that chose the rows
    filtered_rows: int = 0  # how many it left out
    k_threshold: float
    weights: str | None  # the program's own weights, if points are held out through them
    trusted: bool  # some of the audit was replaced by the user's word
    audit: list[str]  # sentences: what was checked, what stays as in the full fit
    fit: FitSummary
    refits: RefitSummary | None
    absent: dict[str, str]  # a column of criteria.csv that is empty: a sentence saying why
    leak: float = 0.0  # nats, by which summaries of the response raise the elpd
    derived: DerivedLikelihood | None = None  # None if log_lik is the program's own
    frequencies: Frequencies | None = None
    method: str = ""  # that gave the model's figure in the headline
    unfinished: bool = False  # its refits were still to come, so that figure is by PSIS
    predictand: Predictand | None = None  # for comparing it with the models of other runs


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    format_version: int
    seed: int
    config: str  # YAML of the settings in force
    versions: dict[str, str]
    toolchain_packages: dict[str, str] = field(default_factory=dict)  # "version build", by name
    headline: str  # the answer in a sentence or two
    main_method: str  # the rows of comparison.csv that the headline rests on
    task: Task
    models: dict[str, ModelRecord]
    inputs_digest: str  # of all that the results were made from
    partial: str = ""  # sentences on what was missing; empty if the run had finished
