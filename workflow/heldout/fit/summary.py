"""The full fit's diagnostics, as run.json records them."""

from dataclasses import dataclass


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
    length: int = 1  # of the chains before thinning, in multiples of the asked length
