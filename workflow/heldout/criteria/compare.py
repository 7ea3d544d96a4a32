"""Rank models by elpd, and measure each against the best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.criteria.blocks import Floats
from heldout.criteria.pseudo_bma import pseudo_bma_weights
from heldout.criteria.stacking import stacking_weights
from heldout.criteria.totals import standard_error

Z_THRESHOLD = 2  # the customary two standard errors
_ROUNDING = 1e-13  # scores that differ by less have a tiny standard error, and so a false z


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model as it enters a comparison."""

    scores: Floats  # the pointwise elpd
    mcse: float = math.nan  # of their total
    doubts: Sequence[str] = ()  # from `heldout.criteria.doubts`
    leak: float = 0.0  # nats, by which summaries of the response have raised the total


@dataclass(frozen=True)
class Standing:
    """The figures of a row of comparison.csv. One that does not apply is NaN."""

    model: str
    rank: int | None = None
    elpd: float = math.nan
    se: float = math.nan
    elpd_diff: float = math.nan
    se_diff: float = math.nan
    z: float = math.nan
    p_worse: float = math.nan
    mcse_diff: float = math.nan
    weight: float = math.nan
    pseudo_bma: float = math.nan

    @property
    def differs(self) -> bool:
        """Whether the difference from the best model counts."""
        return abs(self.z) > Z_THRESHOLD

    @property
    def identical(self) -> bool:
        return self.elpd_diff == 0 and self.se_diff == 0


def rank_models(candidates: Mapping[str, Candidate], lags: int | None = None) -> list[Standing]:
    """Best first, and last the models that lack a score. `lags` is as in `standard_error`."""
    _require_comparable(candidates)
    totals = {name: float(model.scores.sum()) for name, model in candidates.items()}
    unscored = [Standing(name) for name in totals if math.isnan(totals[name])]
    scored = sorted((n for n in totals if not math.isnan(totals[n])), key=lambda n: -totals[n])
    # With no finite total there is no best model to measure from.
    if not scored or totals[scored[0]] == -math.inf:
        return [Standing(name, elpd=-math.inf) for name in scored] + unscored
    best = candidates[scored[0]]
    pointwise = [candidates[name].scores for name in scored]
    weights = [weigh(pointwise).tolist() for weigh in (stacking_weights, pseudo_bma_weights)]
    ranked = []
    for rank, (name, weight, pseudo_bma) in enumerate(zip(scored, *weights, strict=True), 1):
        scores = candidates[name].scores
        row = Standing(name, rank, totals[name], standard_error(scores, lags), 0.0, 0.0)
        diff, se = paired_difference(scores, best.scores, lags)
        if diff or se:
            z = -math.inf if se == 0 or diff == -math.inf else diff / se
            p_worse = math.erfc(z / math.sqrt(2)) / 2
            row = replace(row, elpd_diff=diff, se_diff=se, z=z, p_worse=p_worse)
        mcse = math.hypot(candidates[name].mcse, best.mcse) if rank > 1 else math.nan
        ranked.append(replace(row, mcse_diff=mcse, weight=weight, pseudo_bma=pseudo_bma))
    return ranked + unscored


def paired_difference(scores: Floats, other: Floats, lags: int | None) -> tuple[float, float]:
    """Of the totals, and its standard error."""
    if np.allclose(scores, other, rtol=_ROUNDING, atol=0):
        return 0.0, 0.0
    with np.errstate(invalid="ignore"):
        return float(scores.sum() - other.sum()), standard_error(scores - other, lags)


def _require_comparable(candidates: Mapping[str, Candidate]) -> None:
    if not candidates:
        raise HeldoutError("There are no models to compare.")
    for name, model in candidates.items():
        if model.scores.ndim != 1 or not model.scores.size or np.isposinf(model.scores).any():
            raise HeldoutError(f"Model {name} needs one score for each point, and none of +inf.")
    if len({model.scores.size for model in candidates.values()}) > 1:
        sizes = listing(f"{name} has {model.scores.size}" for name, model in candidates.items())
        raise HeldoutError(
            f"The models have different numbers of points: {sizes}. Score them on the same data."
        )
