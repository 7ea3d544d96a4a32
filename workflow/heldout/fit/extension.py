"""A full fit that is too poor for any score is run on, if that is likely to mend it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.cmdstan.draws import Draws, initial_values
from heldout.design.lengths import GROWTH, longest_length
from heldout.design.plan import Plan
from heldout.fit.sampling import run_chains
from heldout.fit.summary import FitSummary
from heldout.language.parser import parse_program
from heldout.language.syntax import declarations

_MAX_SCORED_RHAT = 1.1  # of a unit's log_lik; past it the chains would each give another score


def is_unconverged(unit_rhats: np.ndarray) -> np.ndarray:
    """The units that the full fit is too poor to score."""
    return ~(unit_rhats <= _MAX_SCORED_RHAT)


def is_worth_extending(plan: Plan, unit_rhats: np.ndarray, length: int) -> bool:
    """`length` is the fit's so far, in multiples of the asked one.

    In chains that mix slowly, R-hat² − 1 falls as one over their length. In separate modes it is
    large, and stays so.
    """
    room = longest_length(plan.request) / length
    reachable = unit_rhats.max() ** 2 - 1 <= room * (_MAX_SCORED_RHAT**2 - 1)
    return bool(is_unconverged(unit_rhats).any() and room > 1 and reachable)


def extend(
    plan: Plan, data: Mapping[str, Any], executable: str, draws: Draws, length: int
) -> Draws:
    """The same chains at `GROWTH` times this length, thinned to as many draws as before.

    They go on from their last draws, and the earlier ones still count. Chains that were started
    afresh might agree by all falling into one mode.
    """
    sampler, (chains, count) = plan.request.model.sampler, draws.values.shape[1:]
    kept = np.arange(count)[::-GROWTH][::-1]
    thin = sampler.thin * length * GROWTH
    parameters = declarations(parse_program(plan.user_program).parameters)
    starts = initial_values(*draws.take(parameters, np.arange(1, chains + 1) * count - 1))
    further = replace(sampler, thin=thin, iter_sampling=thin * (count - len(kept)))
    new = run_chains(plan, data, executable, 1, further, starts, first_id=1 + chains * length)
    at_constraint = [each.is_at_constraint for each in (draws, new)]
    return replace(
        draws,
        values=np.concatenate([draws.values[..., kept], new.values], axis=-1),
        at_constraint=np.flatnonzero(
            np.hstack([at_constraint[0][:, kept], at_constraint[1]])
        ).tolist(),
    )


def disagreement(summary: FitSummary) -> str:
    """Why a fit gives no score, and what to do, as sentences."""
    longer = f", even at {summary.length} times their length" * (summary.length > 1)
    return (
        f"The full fit's chains disagree{longer}: {'; '.join(summary.problems)}. Nothing was "
        "refitted. Look there for several modes or a poorly identified parameter, or raise "
        "`iter_warmup` and `iter_sampling`."
    )
