"""Whether the full fit has converged."""

from itertools import islice

import numpy as np

from heldout.cmdstan.draws import Draws
from heldout.criteria.diagnostics import ess_bulk, ess_tail, rhat
from heldout.fit.summary import FitSummary

MAX_RHAT = 1.02  # the usual 1.01 is passed by chance among hundreds of parameters
MIN_ESS = 100  # below it, R-hat and the Monte Carlo error are themselves unreliable
MAX_DIVERGENT_SHARE = 0.001  # a stray divergence in thousands of draws moves no mean
_MAX_SCORED_RHAT = 1.1  # of a unit's log_lik; past it the chains would each give another score
_MAX_NAMED = 5  # parameters at fault


def is_unconverged(unit_rhats: np.ndarray) -> np.ndarray:
    """The units that the full fit is too poor to score."""
    return ~(unit_rhats <= _MAX_SCORED_RHAT)


def _as_in_stan(column: str) -> str:
    name, *indices = column.split(".")
    return name + f"[{','.join(indices)}]" * bool(indices)


def summarise_fit(
    draws: Draws,
    parameters: list[str],
    other_rhats: dict[str, float],
    max_treedepth: int,
    supplied: bool,
) -> FitSummary:
    variables = [name for name in ("lp__", *parameters) if name in draws.spans]
    columns = [column for name in variables for column in draws.columns[draws.spans[name]]]
    rhats, bulk, tail = (
        np.concatenate([f(draws[name]) for name in variables]) for f in (rhat, ess_bulk, ess_tail)
    )
    ranked = (i for i in np.argsort(-rhats) if rhats[i] > MAX_RHAT and columns[i] != "lp__")
    at_fault = [f"{_as_in_stan(columns[i])} ({rhats[i]:.2f})" for i in islice(ranked, _MAX_NAMED)]
    rhats = np.append(rhats, list(other_rhats.values()))
    worst = _as_in_stan([*columns, *other_rhats][int(np.argmax(rhats))])
    divergences = int(draws["divergent__"].sum())
    problems = {
        f"R-hat is {rhats.max():.2f} for {worst}": not rhats.max() <= MAX_RHAT,
        f"the least effective sample size is {bulk.min():.0f}": not bulk.min() >= MIN_ESS,
        f"{divergences} transitions diverged": divergences > MAX_DIVERGENT_SHARE * draws.count,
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
        at_fault=at_fault,
    )


def disagreement(summary: FitSummary) -> str:
    """Why a fit gives no score, and what to do, as sentences."""
    where = f", and R-hat is highest for {', '.join(summary.at_fault)}" * bool(summary.at_fault)
    longer = f" even at {summary.extended} times their length" * (summary.extended > 1)
    return (
        f"The full fit's chains disagree{longer}{where}. Nothing was refitted. Look for several "
        "modes or a poorly identified parameter, or raise `iter_warmup` and `iter_sampling`."
    )


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
