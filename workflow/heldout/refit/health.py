"""Whether a refit can be believed, judged on `lp__` and its held-out log_lik.

The limits suit short chains and many folds: a sound run that is flagged only costs a longer one.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from heldout.criteria.diagnostics import ess_bulk, rhat
from heldout.language.roles import LARGEST_LOG_LIK
from heldout.refit.runs import Effort, Request, Run

# For lp__ and for log_lik, the most R-hat and the least ESS; then the most divergent share.
# lp__ mixes several times more slowly, so in a short run its R-hat is mostly noise.
_LIMITS = {
    Effort.NEAR: ((1.35, 1.15), (6, 20), 0.002),
    Effort.FAR: ((1.2, 1.1), (10, 25), 0.005),
    Effort.ADAPTED: ((1.05, 1.05), (100, 100), 0.01),
}
FIRST_LIMITS, FINAL_LIMITS = _LIMITS[Effort.NEAR], _LIMITS[Effort.ADAPTED]  # the report states them
# A cold chain's median may differ by this many posterior sds, and so many Monte Carlo errors more.
_COLD_SLACK, _COLD_ERRORS = 0.3, 4
_MIN_COLD_ESS = 20  # or a chain that drifts would be excused by its own noise
# A mode has negligible density if lp__ is lower by so many sds, and so many nats more.
_NEGLIGIBLE_SDS, _NEGLIGIBLE_NATS = 4, 10


@dataclass(frozen=True)
class Health:
    rhat: float
    ess: float
    divergences: int
    passed: bool


def _series(run: Run) -> np.ndarray:
    """(2, chains, draws), with -inf made the lowest value."""
    return np.nan_to_num(np.stack([run.column("lp__"), run.log_lik(run.watched)]), neginf=-1e100)


def diagnose(runs: Mapping[Request, Run]) -> dict[Request, Health]:
    found = {request: Health(np.nan, np.nan, 0, False) for request in runs}
    by_shape = defaultdict(list)
    for request, run in runs.items():
        if run.count and request.effort in _LIMITS:
            by_shape[run.values.shape[:2]].append(request)
    for requests in by_shape.values():
        series = np.stack([_series(runs[request]) for request in requests])
        for request, r, ess in zip(requests, rhat(series), ess_bulk(series), strict=True):
            run = runs[request]
            max_rhat, min_ess, max_divergent = _LIMITS[request.effort]
            divergences = int((run.column("divergent__") > 0).sum())
            log_lik = run.log_lik(run.watched)
            usable = (np.abs(log_lik) < LARGEST_LOG_LIK) | (log_lik == -np.inf)
            moves = np.ptp(run.column("lp__"), axis=1).min() > 0
            passed = (
                (r <= max_rhat).all()
                and (ess >= min_ess).all()
                and divergences <= max_divergent * run.count
            )
            found[request] = Health(
                float(r.max()),
                float(ess.min()),
                divergences,
                bool(passed and moves and usable.all()),
            )
    return found


def agree(warm: Run, cold: Run) -> bool:
    """Whether each chain from a dispersed start found what the warm chains found."""
    reference = _series(warm)
    centre = np.median(reference, axis=(1, 2))
    spread = np.maximum(
        np.diff(np.quantile(reference, [0.16, 0.84], axis=(1, 2)), axis=0)[0] / 2, 1e-9
    )
    noise = 1 / ess_bulk(reference)
    for chain in np.moveaxis(_series(cold), 1, 0):
        distance = (np.median(chain, axis=1) - centre) / spread
        if distance[0] < -(_NEGLIGIBLE_SDS + _NEGLIGIBLE_NATS / spread[0]):
            continue  # trapped in a mode of negligible density, which says nothing against the rest
        own_noise = 1 / np.maximum(ess_bulk(chain[:, None]), _MIN_COLD_ESS)
        allowed = _COLD_SLACK + _COLD_ERRORS * np.sqrt(noise + own_noise)
        if (np.abs(distance) > allowed).any():
            return False
    return True
