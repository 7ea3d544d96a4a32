"""What the refits cost and reached."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RefitSummary:
    runs: int  # CmdStan runs, with intermediate and repeated ones
    intermediate: int  # posteriors with a point partly held out
    draws: int
    extra_full_draws: int  # further draws from the full posterior
    cold_checks: int  # folds also run from dispersed starts
    cold_unstarted: int = 0  # and those for which Stan found no such start
    integrated: int = 0  # units whose own effects were integrated out
    unbridged: int  # units scored by the mean likelihood over their fold's draws alone
    controlled: bool  # control variates were used
    unsmoothed: bool = False  # up to format 3: they took the place of Pareto smoothing
    bias: float = 0.0  # that PSIS is likely to have left in the total, and that its error includes
    fits: float | None = None  # the work that was counted against the budget, the full fit included
    budget: float | None = None
    wanted_mcse: float
    met: bool  # False if the budget ended first
