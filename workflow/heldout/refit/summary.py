"""What the refits cost and reached."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RefitSummary:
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
