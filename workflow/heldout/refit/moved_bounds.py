"""Score the units of a fold that moves a bound.

The full posterior says nothing of the parameters that only this fold allows. So both ends of the
bridge are sampled under the training rows' bounds: the fold, and the fold with the unit restored.
The second is needed only if few of the fold's draws make the unit likely, or possible at all.
"""

from dataclasses import dataclass, replace

import numpy as np

from heldout.audit.findings import MovedFold
from heldout.cmdstan.draws import initial_values
from heldout.core.errors import HeldoutError, listing
from heldout.core.scratch import Scratch
from heldout.criteria.bridge import MIN_OVERLAP, MIN_SHARED_DRAWS, Bridge, bridge
from heldout.criteria.logspace import logmeanexp
from heldout.criteria.warp import fit_warp
from heldout.design.schemes import Posterior, Span
from heldout.fit.fitted import FittedModel
from heldout.refit.bounded_runs import BoundedPosterior
from heldout.refit.budget import Budget
from heldout.refit.cold import COLD_CHECKS, ColdChecks, check_cold
from heldout.refit.dispatch import map_all
from heldout.refit.estimate import variances
from heldout.refit.health import Health
from heldout.refit.runs import Effort
from heldout.refit.supply import Supply

MOVED_SHARE = 0.5  # of the wanted variance, where there are other folds too
_STARTS = 4  # one for each chain of a whole warm-up
_MAX_DOUBLINGS = 5
_TOLERANCE = 0.01  # nats: above rounding and a solver's error
_FAR = 1e3  # nats past every other draw, which a bridge cannot tell from infinity


@dataclass(frozen=True)
class MovedUnit:
    sound: bool
    health: list[Health]
    draws: int
    elpd: float = np.nan
    mcse: float = np.nan
    elpd_plain: float = np.nan
    bridged: bool = False


@dataclass(frozen=True)
class FoldScores:
    units: dict[int, MovedUnit]
    variance: float  # of the sum of their scores
    replicates: dict[int, np.ndarray]  # by path, as (values, draws)
    runs: list[str]
    draws: int
    fits: float
    cold: ColdChecks


def score_moved_folds(model: FittedModel, supply: Supply, budget: Budget) -> list[FoldScores]:
    outs = {unit.out for unit in model.scheme.units}
    folds = [fold for fold in model.findings.moved if fold.out in outs]
    wanted = budget.wanted_mcse**2 * (MOVED_SHARE if len(folds) < len(outs) else 1.0)

    def score(index: int, own: Budget) -> FoldScores:
        return _score_fold(model, supply, folds[index], own, index < COLD_CHECKS)

    def improve(index: int, share: float) -> FoldScores:
        if first[index].variance <= wanted * share:
            return first[index]
        return score(index, Budget(np.sqrt(wanted * share), budget.fits * share))

    indices, threads = range(len(folds)), supply.threads
    first = map_all(score, indices, [Budget(np.inf, 0)] * len(folds), threads=threads)
    if sum(fold.variance for fold in first) <= wanted:
        return first
    # Sharing out variance and cost in these proportions reaches the total at least cost.
    need = np.sqrt([fold.variance * fold.fits for fold in first])
    return map_all(improve, indices, need / need.sum(), threads=threads)


def _score_fold(
    model: FittedModel, supply: Supply, fold: MovedFold, budget: Budget, is_checked: bool
) -> FoldScores:
    with Scratch() as scratch:
        scorer = _FoldScorer(model, supply, fold, scratch)
        scorer.fold.sample(Effort.FAR)
        if is_checked and not scorer.fold.failed:
            scorer.cold = check_cold(scorer.fold.supply, {scorer.fold.posterior: ""})
        scores, limit = scorer.scores(), scorer.spent + budget.fits
        for _ in range(_MAX_DOUBLINGS):
            enough = scores.variance <= budget.wanted_mcse**2 or 2 * scorer.spent > limit
            sound = all(unit.sound for unit in scores.units.values())
            if (enough and sound) or any(posterior.failed for posterior in scorer.sampled):
                break
            for posterior in scorer.sampled:
                posterior.double()
            scores = scorer.scores()
        return replace(scores, replicates=scorer.replicates())


class _FoldScorer:
    def __init__(self, model: FittedModel, supply: Supply, fold: MovedFold, scratch: str) -> None:
        self.model, self.supply, self.moved, self.scratch = model, supply, fold, scratch
        self.cold = ColdChecks()
        self.units = {u: unit for u, unit in enumerate(model.scheme.units) if unit.out == fold.out}
        self.fold = self._posterior(Posterior(fold.out))
        self.restored: dict[int, BoundedPosterior] = {}

    def _posterior(self, posterior: Posterior) -> BoundedPosterior:
        data, scheme, stand_in = self.model.fold_data, self.model.scheme, self.moved.stand_in
        out = scheme.entries(posterior.out)
        changes = data.extremes(out, stand_in)
        response = data.response(np.setdiff1d(out, scheme.entries(posterior.part)), stand_in)
        changes |= {name: y.tolist() for name, y in response.items()}
        return BoundedPosterior(self.model, self.supply, posterior, changes, self.scratch)

    @property
    def sampled(self) -> list[BoundedPosterior]:
        return [self.fold, *self.restored.values()]

    @property
    def spent(self) -> float:
        return sum(posterior.supply.spent for posterior in self.sampled)

    def scores(self) -> FoldScores:
        fold, units, variance = self.fold, {}, 0.0
        at_fold = np.empty(0) if fold.failed else fold.log_density(fold.positions)
        influence = np.zeros(len(at_fold))
        for u, unit in self.units.items():
            found, plain = (None, np.nan) if fold.failed else self._bridge(u, unit.scored, at_fold)
            used = [fold, self.restored[u]] if u in self.restored else [fold]
            health = [h for each in used for h in each.supply.health.get(each.posterior, [])]
            units[u] = MovedUnit(False, health, sum(each.count for each in used))
            if found and found.shared_draws >= MIN_SHARED_DRAWS:
                own = _variance(used[-1], found.influence_with)
                variance, influence = variance + own, influence + found.influence_without
                units[u] = replace(
                    units[u],
                    sound=True,
                    elpd=found.log_ratio,
                    mcse=float(np.sqrt(own + _variance(fold, found.influence_without))),
                    elpd_plain=plain,
                    bridged=u in self.restored,
                )
        supplies = [posterior.supply for posterior in self.sampled]
        return FoldScores(
            units=units,
            variance=variance + _variance(fold, influence),
            replicates={},
            runs=[each.refitter.path(request) for each in supplies for request in each.used],
            draws=sum(posterior.count for posterior in self.sampled),
            fits=self.spent,
            cold=self.cold,
        )

    def _bridge(self, u: int, scored: Span, at_fold: np.ndarray) -> tuple[Bridge | None, float]:
        """The unit's best bridge, and its log mean likelihood over the fold's draws alone."""
        fold = self.fold
        restored = self.restored.get(u) or self._posterior(Posterior(self.moved.out, scored))
        without = restored.log_lik(fold.parameters)
        # The model may rule a value out, as `T[shift, ]` does, where log_lik is still finite.
        possible = np.isfinite(without)
        ratio = restored.log_density(fold.positions[possible]) - at_fold[possible]
        self._offset(ratio - without[possible])
        without[np.flatnonzero(possible)[~np.isfinite(ratio)]] = -np.inf
        found = bridge(np.empty(0), without)
        plain = float(logmeanexp(without)) if found.overlap else -np.inf
        if u not in self.restored:
            if found.overlap >= MIN_OVERLAP:
                return found, plain
            restored.sample(Effort.ADAPTED, self._starts(restored, without))
            self.restored[u] = restored
        if restored.failed:
            return None, plain
        with_unit, at_restored = (
            restored.log_lik(restored.parameters),
            restored.log_density(restored.positions),
        )
        offset = self._offset(at_restored - fold.log_density(restored.positions) - with_unit)
        found = bridge(_clipped(with_unit), without)
        if found.overlap < MIN_OVERLAP:
            warped = _warped(restored, at_restored, fold, at_fold)
            if warped.overlap > found.overlap:
                found = replace(warped, log_ratio=warped.log_ratio - offset)
        return found, plain

    def _starts(self, restored: BoundedPosterior, log_lik: np.ndarray) -> list[str]:
        """The draws that suit the unit best, of the fold's and the full fit's."""
        of_fit = self.model.parameters(len(self.supply.refitter.warm.starts))
        draws = np.vstack([self.fold.parameters, of_fit])
        log_lik = np.concatenate([log_lik, restored.log_lik(of_fit)])
        best = np.argsort(-log_lik, kind="stable")[:_STARTS]
        return initial_values(restored.names, draws[best[np.isfinite(log_lik[best])]])

    def _offset(self, differences: np.ndarray) -> float:
        """The constants that `~` drops: all that may part log_lik from the log ratio of targets."""
        finite = differences[np.isfinite(differences)]
        if not len(finite):
            return np.nan
        if np.ptp(np.quantile(finite, [0.01, 0.99])) > _TOLERANCE:
            labels = listing(unit.label for unit in self.units.values())
            raise HeldoutError(
                f"points {labels} bound `{listing(self.model.plan.roles.bounded)}`, and the model "
                "still sees them when they are held out. Write its likelihood as one term for each "
                "point, without sums or other summaries of the response."
            )
        return float(np.median(finite))

    def replicates(self) -> dict[int, np.ndarray]:
        drawn, paths = self.model.replicates, self.model.scheme.paths
        if not drawn or self.fold.failed:
            return {}
        spans = {p: paths[p].scored for unit in self.units.values() for p in unit.paths}
        first = drawn.before[min(start for start, _ in spans.values())]
        last = drawn.before[max(stop for _, stop in spans.values())]
        values = self.fold.replicates(drawn.order[first:last])
        return {
            p: values[drawn.before[start] - first : drawn.before[stop] - first]
            for p, (start, stop) in spans.items()
        }


def _warped(
    restored: BoundedPosterior, at_restored: np.ndarray, fold: BoundedPosterior, at_fold: np.ndarray
) -> Bridge:
    """A map that was fitted to the draws that it moves would bias the bridge.

    So the odd chains fit one for the even chains, and the reverse, and the two are averaged.
    """
    influence = np.zeros(restored.count), np.zeros(fold.count)
    halves = []
    for odd in (False, True):
        near, far = restored.in_odd_chain == odd, fold.in_odd_chain == odd
        warp = fit_warp(fold.positions[~far], restored.positions[~near])
        half = bridge(
            _clipped(at_restored[near] - fold.log_density(warp.inverse(restored.positions[near]))),
            restored.log_density(warp(fold.positions[far])) - at_fold[far],
        )
        influence[0][near] = (half.influence_with - half.influence_with.mean()) / 2
        influence[1][far] = (half.influence_without - half.influence_without.mean()) / 2
        halves.append(replace(half, log_ratio=half.log_ratio + warp.log_determinant))
    return Bridge(
        float(np.mean([half.log_ratio for half in halves])),
        *influence,
        overlap=min(half.overlap for half in halves),
        shared_draws=min(half.shared_draws for half in halves),
    )


def _clipped(log_ratios: np.ndarray) -> np.ndarray:
    """At a density's own draws, an infinite ratio comes only from overflow or rounding."""
    finite = log_ratios[np.isfinite(log_ratios)]
    if not len(finite):
        return np.full(len(log_ratios), _FAR)
    return np.clip(np.nan_to_num(log_ratios), finite.min() - _FAR, finite.max() + _FAR)


def _variance(posterior: BoundedPosterior, influence: np.ndarray) -> float:
    if not influence.any():
        return 0.0
    series = {posterior.posterior: influence - influence.mean()}
    return variances(posterior.supply.samples, series)[posterior.posterior]
