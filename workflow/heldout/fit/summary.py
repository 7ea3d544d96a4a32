"""The full fit's diagnostics, as run.json records them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class FitSummary:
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
    at_fault: list[str] = field(default_factory=list)  # such as "tau (1.31)", by R-hat
    extended: int = 1  # times the asked length, to which the chains were run before thinning
