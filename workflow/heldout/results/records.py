"""The schema of run.json. A field that an earlier format lacks has a default."""

from dataclasses import dataclass
from typing import Any, Literal

FORMAT_VERSION = 2
# Raise this when the audit, the estimates or the report change. They are then made again from the
# stored draws; `heldout.pipeline.plan` holds the versions that would discard those.
WORKFLOW_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Task:
    """The prediction task that was scored."""

    scheme: Literal["loo", "kfold", "group", "future"]
    refit: Literal["all", "unreliable", "none"]
    description: str  # "predicting each row from all the other rows"
    unit: str  # "row", "group" or "forecast"
    lags: int | None  # how many neighbours a unit's window overlaps; None if independent


@dataclass(frozen=True, kw_only=True)
class FitSummary:
    """Diagnostics of the full fit."""

    chains: int
    draws: int  # over all chains
    max_rhat: float | None  # over the parameters, lp__ and log_lik
    worst_variable: str
    min_ess_bulk: float | None
    min_ess_tail: float | None
    divergences: int
    max_treedepth_hits: int
    problems: list[str]  # phrases such as "R-hat is 1.31 for tau"; empty if it converged
    supplied: bool  # the user's own `fit` files


@dataclass(frozen=True, kw_only=True)
class RefitSummary:
    """What the refits cost and reached."""

    runs: int  # CmdStan runs, with intermediate and repeated ones
    intermediate: int  # posteriors with a point partly held out
    draws: int
    extra_full_draws: int  # further draws from the full posterior
    cold_checks: int  # folds also run from dispersed starts
    unbridged: int  # units scored by the mean likelihood over their fold's draws alone
    controlled: bool  # control variates were used
    unsmoothed: bool = False  # and took the place of smoothing, for the units not refitted
    wanted_mcse: float
    met: bool  # False if the budget ended first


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
    k_threshold: float
    weights: str | None  # the program's own weights, if points are held out through them
    trusted: bool  # some of the audit was replaced by the user's word
    audit: list[str]  # sentences: what was checked, what stays as in the full fit
    fit: FitSummary
    refits: RefitSummary | None
    absent: dict[str, str]  # a column of criteria.csv that is empty: a sentence saying why


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    format_version: int
    seed: int
    config: str  # YAML of the settings in force
    versions: dict[str, str]
    headline: str  # the answer in a sentence or two
    main_method: str  # the rows of comparison.csv that the headline rests on
    task: Task
    models: dict[str, ModelRecord]
    inputs_digest: str  # of all that the results were made from
