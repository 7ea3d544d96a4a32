"""Whether a refit can be believed, judged on `lp__` and its held-out log_lik.

The limits suit short chains and many folds: a sound run that is flagged only costs a longer one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from heldout.criteria.diagnostics import ess_bulk, rhat
from heldout.language.roles import LARGEST_LOG_LIK
from heldout.refit.runs import Effort, Request, Run
from heldout.refit.warm_start import WarmStart


class Limits(NamedTuple):
    """Pairs are for lp__ and log_lik. lp__ mixes more slowly, so its R-hat is noisier."""

    rhat: tuple[float, float]
    ess: tuple[float, float]
    divergent_share: float


FIRST_LIMITS = Limits((1.35, 1.15), (6, 20), 0.002)
FINAL_LIMITS = Limits((1.05, 1.05), (100, 100), 0.01)
_LIMITS = {
    Effort.NEAR: FIRST_LIMITS,
    Effort.FAR: FIRST_LIMITS._replace(divergent_share=0.005),
    Effort.LONG: Limits((1.2, 1.1), (15, 40), 0.005),
    Effort.ADAPTED: FINAL_LIMITS,
    Effort.PATIENT: FINAL_LIMITS,
}
_TESTABLE_ESS = 20  # of lp__; a sound run that is expected to have less would fail by chance
# A whole run this far from its limits is not merely slow: its chains drift, or sit apart.
# Unless it diverges: a chain that is stuck in a funnel's neck only needs smaller steps.
_HOPELESS = Limits((1.5, 1.5), (8, 8), 0.5)
# A cold chain's median may differ by this many posterior sds, and so many Monte Carlo errors more.
_COLD_SLACK, _COLD_ERRORS = 0.3, 4
_MIN_COLD_ESS = 20  # or a chain that drifts would be excused by its own noise
# A mode has negligible density if lp__ is lower by so many sds, and so many nats more.
_NEGLIGIBLE_SDS, _NEGLIGIBLE_NATS = 4, 10


class Verdict(Enum):
    PASSED = auto()
    SLOW = auto()  # more draws or smaller steps may do
    BROKEN = auto()


@dataclass(frozen=True)
class Health:
    rhat: float
    ess: float
    divergences: int
    verdict: Verdict


def _series(run: Run) -> np.ndarray:
    """(2, chains, draws), with -inf made the lowest value."""
    return np.nan_to_num(np.stack([run.column("lp__"), run.log_lik(run.watched)]), neginf=-1e100)


def diagnose(
    runs: Mapping[Request, Run], warm: WarmStart, in_balance: Collection[Request]
) -> dict[Request, Health]:
    """Runs `in_balance` start at draws of nearly their own posterior, so any length is unbiased.

    Where the model mixes too slowly for a short run to show it, they are not asked to.
    """
    found = {request: Health(np.nan, np.nan, 0, Verdict.BROKEN) for request in runs}
    by_shape = defaultdict(list)
    for request, run in runs.items():
        if run.count:
            by_shape[run.values.shape[:2]].append(request)
    for requests in by_shape.values():
        series = np.stack([_series(runs[request]) for request in requests])
        for request, r, ess in zip(requests, rhat(series), ess_bulk(series), strict=True):
            run, limits = runs[request], _LIMITS[request.effort]
            divergences = int((run.column("divergent__") > 0).sum())
            # What the full posterior has too is reported with the full fit.
            share = divergences / run.count - 2 * warm.divergent_share
            is_short = request.effort <= Effort.FAR and warm.efficiency * run.count < _TESTABLE_ESS
            if is_short and request in in_balance:
                limits = limits._replace(
                    rhat=(np.inf, FIRST_LIMITS.rhat[0]), ess=(0, FIRST_LIMITS.ess[0])
                )
            verdict = Verdict.BROKEN
            if _is_usable(run) and _within(limits, r, ess, share):
                verdict = Verdict.PASSED
            elif _is_usable(run) and (divergences or _within(_HOPELESS, r, ess, share)):
                verdict = Verdict.SLOW
            found[request] = Health(float(r.max()), float(ess.min()), divergences, verdict)
    return found


def _within(limits: Limits, rhats: np.ndarray, ess: np.ndarray, divergent_share: float) -> bool:
    mixes = (rhats <= limits.rhat).all() and (ess >= limits.ess).all()
    return bool(mixes and divergent_share <= limits.divergent_share)


def _is_usable(run: Run) -> bool:
    log_lik = run.log_lik(run.watched)
    moves = np.ptp(run.column("lp__"), axis=1).min() > 0
    return bool(moves and ((np.abs(log_lik) < LARGEST_LOG_LIK) | (log_lik == -np.inf)).all())


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median along the last axis, and a standard deviation that no wild draw can move."""
    low, centre, high = np.quantile(values, [0.16, 0.5, 0.84], axis=-1)
    return centre, np.maximum((high - low) / 2, 1e-9)


def negligible_gap(spread: np.ndarray) -> np.ndarray:
    """How far below a posterior's usual lp__ there is nothing that matters."""
    return _NEGLIGIBLE_SDS * spread + _NEGLIGIBLE_NATS


def _is_trapped(cold: Run) -> np.ndarray:
    """By chain. Far from the posterior a likelihood can underflow, and dividing by it traps one."""
    lp, log_lik = cold.column("lp__"), cold.log_lik(cold.watched)
    is_still = ~np.isfinite(lp).all(axis=1) | (lp == lp[:, :1]).all(axis=1)
    return is_still & ~(np.abs(log_lik) < LARGEST_LOG_LIK).any(axis=1)


def agree(warm: Run, cold: Run, efficiency: float) -> bool | None:
    """Whether each chain from a dispersed start found what the warm chains found.

    A chain that ends where the density is negligible shows nothing. None if they all do.
    """
    reference = _series(warm)
    centre, spread = centre_and_spread(reference.reshape(2, -1))
    noise, agreements = 1 / ess_bulk(reference), []
    for chain in np.moveaxis(_series(cold), 1, 0)[~_is_trapped(cold)]:
        distance = np.median(chain, axis=1) - centre
        if distance[0] < -negligible_gap(spread[0]):
            continue
        least = np.clip(efficiency * chain.shape[1], _MIN_COLD_ESS / 4, _MIN_COLD_ESS)
        own_noise = 1 / np.fmax(ess_bulk(chain[:, None]), least)
        allowed = _COLD_SLACK + _COLD_ERRORS * np.sqrt(noise + own_noise)
        agreements.append(not (np.abs(distance) / spread > allowed).any())
    return all(agreements) if agreements else None
