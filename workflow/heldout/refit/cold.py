"""Checks from dispersed starts, for a warm start can hide a second mode or an improper posterior.

A mode that opens when one unit is held out is also open when many are. So a few scouts, each with a
large part of the data held out, search on behalf of all folds. A fold is suspect if a scout ends
where its density is high, although its warm draws never went there.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from heldout.cmdstan.draws import initial_values
from heldout.design.schemes import FULL, Posterior, Span
from heldout.language.roles import LARGEST_LOG_LIK
from heldout.refit.health import agree, centre_and_spread, negligible_gap
from heldout.refit.runs import Effort, Request, Run
from heldout.refit.supply import Supply

COLD_CHECKS = 3  # of the most influential folds
_MAX_SUSPECTS = 10  # with more, one mode is open to many folds, and any of them will show it
_FEW_FOLDS = 10  # are all checked, for about the cost of the scouts
_SCOUTS = 4  # each holds out its own part
_APART_SDS, _APART_NATS = 3, 1  # of log_lik below its lowest warm draw, for a scout to be elsewhere
_POOL = 256  # draws of the full fit that stand for a fold without refits


@dataclass(frozen=True)
class ColdChecks:
    done: int = 0
    unstarted: int = 0  # Stan found no random start, or none led to the posterior


def check_cold(supply: Supply, starts: dict[Posterior, str]) -> ColdChecks:
    """Fail each posterior that cold runs disagree with. Its start is JSON, or empty for random."""
    pending = [posterior for posterior in starts if posterior not in supply.failed]
    efficiency, agrees = supply.refitter.warm.efficiency, dict.fromkeys(pending)
    for effort in (Effort.COLD, Effort.COLD_LONG, Effort.COLD_ADAPTED):
        runs = supply.obtain([Request(p, effort, bare=True, start=starts[p]) for p in pending])
        pending = []
        for (posterior, *_), run in runs.items():
            if run.started:
                warm = supply.samples.runs[posterior][-1]
                agrees[posterior] = bool(run.count) and agree(warm, run, efficiency)
                # Chains that have not arrived get more time once; a disagreement gets every chance.
                if agrees[posterior] is False or (not agrees[posterior] and effort == Effort.COLD):
                    pending.append(posterior)
    supply.failed.update(posterior for posterior in agrees if agrees[posterior] is False)
    silent = sum(found is None for found in agrees.values())
    return ColdChecks(len(agrees) - silent, silent)


def most_influential(supply: Supply, refitted: list[int], influence: np.ndarray) -> list[Posterior]:
    scheme, ranked = supply.refitter.scheme, sorted(refitted, key=lambda u: -influence[u])
    if scheme.forecasts:  # the first forecast has the least data
        ranked = sorted(refitted)[:1] + ranked
    folds = dict.fromkeys(Posterior(scheme.units[u].out) for u in ranked)
    sound = [posterior for posterior in folds if posterior not in supply.failed]
    return sound if len(scheme.folds) <= _FEW_FOLDS else sound[:COLD_CHECKS]


def suspects(supply: Supply, names: list[str], log_density: np.ndarray) -> dict[Posterior, str]:
    """Folds that may have a second mode, each with a start in it.

    `names` are the parameters' columns, and `log_density` is lp__ at the full fit's draws.
    """
    scheme = supply.refitter.scheme
    if len(scheme.folds) <= _FEW_FOLDS or scheme.forecasts:
        return {}
    ends = np.linspace(0, len(scheme.order), _SCOUTS + 1).astype(int).tolist()
    runs = supply.obtain([Request(Posterior(s), Effort.SCOUT, bare=True) for s in pairwise(ends)])
    runs = {request: run for request, run in runs.items() if run.count}
    if not runs:
        return {}

    with np.errstate(invalid="ignore"):
        # A mode is a trap, so a whole chain stays in it: each is judged by its mean.
        log_lik = np.concatenate([run.outputs(0, ends[-1]).mean(axis=1) for run in runs.values()])
        full = np.concatenate([_full_density(r.posterior, run) for r, run in runs.items()])
        risks = {
            out: _risk(supply, out, full, log_lik[:, slice(*out)].sum(axis=1), log_density)
            for out in scheme.folds
        }
    found = sorted((out for out in risks if risks[out].max() > 0), key=lambda o: -risks[o].max())
    draws = np.concatenate([run.kept[:, -1] for run in runs.values()])
    return {
        Posterior(out): initial_values(names, draws[[risks[out].argmax()]])[0]
        for out in found[:_MAX_SUSPECTS]
    }


def _full_density(posterior: Posterior, run: Run) -> np.ndarray:
    return (run.column("lp__") + run.log_lik(posterior.out)).mean(axis=1)


def _risk(
    supply: Supply, out: Span, full: np.ndarray, log_lik: np.ndarray, of_fit: np.ndarray
) -> np.ndarray:
    """For each scout outside the fold's warm draws, its density above what is negligible."""
    samples, fold = supply.samples, Posterior(out)
    seen = samples.log_lik(FULL, out)
    lowest = min(seen.min(), samples.log_lik(fold, out).min(initial=np.inf))
    apart = log_lik < lowest - _APART_NATS
    if not apart.any() or fold in supply.failed:
        return np.zeros(len(full))
    step = max(len(of_fit) // _POOL, 1)
    density, seen = of_fit[::step] - seen[: len(of_fit) : step], seen[::step]
    if runs := samples.runs[fold]:
        density, seen = runs[-1].column("lp__").ravel(), samples.log_lik(fold, out)
    centre, spread = centre_and_spread(density)
    apart &= log_lik < lowest - _APART_NATS - _APART_SDS * centre_and_spread(seen)[1]
    risk = full - log_lik - centre + negligible_gap(spread)
    return np.where(apart & np.isfinite(risk) & (log_lik > -LARGEST_LOG_LIK), risk, 0)
