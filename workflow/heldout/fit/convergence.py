"""Whether the full fit has converged."""

import numpy as np

from heldout.cmdstan.draws import Draws
from heldout.criteria.diagnostics import ess_bulk, ess_tail, rhat
from heldout.fit.at_fault import where_divergent, worst_first
from heldout.fit.parameters import ParameterSummaries, stan_name
from heldout.fit.summary import FitSummary

MAX_RHAT = 1.02  # the usual 1.01 is passed by chance among hundreds of parameters
MIN_ESS = 100  # below it, R-hat and the Monte Carlo error are themselves unreliable
MAX_DIVERGENT_SHARE = 0.001  # a stray divergence in thousands of draws moves no mean


def summarise_fit(
    draws: Draws,
    summaries: ParameterSummaries,
    other_rhats: dict[str, float],
    max_treedepth: int,
    supplied: bool,
) -> FitSummary:
    sampled = np.flatnonzero(~summaries.derived)
    columns = [*(summaries.columns[i] for i in sampled), "lp__"]
    rhats, bulk, tail = (
        np.append(getattr(summaries, f.__name__)[sampled], f(draws["lp__"]))
        for f in (rhat, ess_bulk, ess_tail)
    )
    rhats = np.append(rhats, list(other_rhats.values()))
    worst = stan_name([*columns, *other_rhats][int(np.argmax(rhats))])
    unmixed = worst_first(dict(zip([*columns, *other_rhats], rhats, strict=True)), MAX_RHAT)
    slow = worst_first(dict(zip(columns, -bulk, strict=True)), -MIN_ESS)
    divergences = int(draws["divergent__"].sum()) - len(draws.at_constraint)
    diverged = divergences > MAX_DIVERGENT_SHARE * draws.count
    where = where_divergent(draws, summaries.parameters) if diverged else ""
    problems = {
        f"R-hat is up to {rhats.max():.3f} for {unmixed}": bool(unmixed),
        f"the effective sample size is down to {bulk.min():.0f} for {slow}": bool(slow),
        f"{divergences} transitions diverged{where}": diverged,
        "a chain never moved": np.ptp(draws["lp__"][0], axis=1).min() == 0,
    }
    return FitSummary(
        chains=draws.values.shape[1],
        draws=draws.count,
        max_rhat=_finite(rhats.max()),
        worst_variable=worst,
        min_ess_bulk=_finite(bulk.min()),
        min_ess_tail=_finite(tail.min()),
        divergences=divergences,
        max_treedepth_hits=int((draws["treedepth__"] >= max_treedepth).sum()),
        problems=[phrase for phrase, holds in problems.items() if holds],
        supplied=supplied,
    )


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
