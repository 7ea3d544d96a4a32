"""What `results/run.json` holds: all that the report needs beside the tables.

The tables are described in docs/results.md.
"""

from typing import Any, Literal, NotRequired, TypedDict

FORMAT_VERSION = 2
# Raise this when the audit, the estimates or the report change. They are then made again from the
# stored draws; `heldout.pipeline.plan` holds the versions that would discard those.
WORKFLOW_VERSION = 2


class Task(TypedDict):
    """The prediction task that was scored."""

    scheme: Literal["loo", "kfold", "group", "future"]
    refit: Literal["all", "unreliable", "none"]
    description: str  # "predicting each row from all the other rows"
    unit: str  # "row", "group" or "forecast"
    lags: int | None  # how many neighbours a unit's window overlaps; None if independent


class FitSummary(TypedDict):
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


class RefitSummary(TypedDict):
    """What the refits cost and reached."""

    runs: int  # CmdStan runs, with intermediate and repeated ones
    intermediate: int  # posteriors with a point partly held out
    draws: int
    extra_full_draws: int  # further draws from the full posterior
    cold_checks: int  # folds also run from dispersed starts
    unbridged: int  # units scored by the mean likelihood over their fold's draws alone
    controlled: bool  # control variates were used
    unsmoothed: NotRequired[bool]  # and took the place of smoothing, for the units not refitted
    wanted_mcse: float
    met: bool  # False if the budget ended first


class ModelRecord(TypedDict):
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


class Run(TypedDict):
    format_version: int
    seed: int
    config: str  # YAML of the settings in force
    versions: dict[str, str]
    task: Task
    headline: str  # the answer in a sentence or two
    main_method: str  # the rows of comparison.csv that the headline rests on
    inputs_digest: str  # of all that the results were made from
    models: dict[str, ModelRecord]
