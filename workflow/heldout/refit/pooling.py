"""Score the units that have effects of their own, from the pooled draws of all their refits.

With the effects integrated out, a draw of any of these folds tells of every one. The folds are then
one mixture, so a few draws of each are enough, and the full fit's are not needed.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from heldout.core.scratch import Scratch
from heldout.criteria.bridge import MIN_OVERLAP
from heldout.criteria.mixture import Mixture, solve_mixture
from heldout.design.schemes import Posterior
from heldout.fit.fitted import FittedModel
from heldout.refit.conditionals import NotIntegrable
from heldout.refit.integration import integrated_log_lik
from heldout.refit.own_effects import OwnEffects, conditionals
from heldout.refit.runs import Refitter, Run
from heldout.refit.samples import Samples

_VALUES_AT_ONCE = 200_000  # of the parameters; an evaluation takes several sets of them
_MIN_DRAWS = 400  # fewer cannot show their own error; under `unreliable`, few folds may be run
_MIN_COVERAGE = 0.1  # of the full posterior by the folds, or they cannot stand in for its draws


@dataclass(frozen=True)
class PooledScores:
    units: list[int]
    mixture: Mixture
    parameters: np.ndarray  # the draws that the mixture's weights are for
    effects: list[str]  # the columns of them that are integrated out


class Pool:
    def __init__(self, model: FittedModel, refitter: Refitter, own: OwnEffects) -> None:
        self.model, self.refitter, self.own = model, refitter, own
        self.place = {u: place for place, u in enumerate(own.units)}
        self.given_up: set[int] = set()  # units that are left to bridges and ladders
        self._integrated: dict[Run, np.ndarray] = {}  # (chains, draws, units)
        self._rng = np.random.default_rng(model.plan.request.seed)

    @property
    def _effects(self) -> list[str]:
        layout, names = self.own.layout, self.model.parameter_columns
        return [
            names[c] for c in self.refitter.warm.coordinates.column[layout.coordinate[layout.used]]
        ]

    def score(self, samples: Samples, refitted: Collection[int]) -> PooledScores | None:
        folds = {u: Posterior(samples.scheme.units[u].out) for u in self.place if u in refitted}
        runs = {u: samples.runs[fold] for u, fold in folds.items() if samples.runs[fold]}
        while runs := {u: own for u, own in runs.items() if u not in self.given_up}:
            if sum(run.kept[..., 0].size for own in runs.values() for run in own) < _MIN_DRAWS:
                return None
            try:
                self._integrate({r: u for u in runs for r in runs[u] if r not in self._integrated})
            except NotIntegrable:
                break
            columns = [self.place[u] for u in runs]
            chains = [
                [c[:, columns] for r in own for c in self._integrated[r]] for own in runs.values()
            ]
            mixture = solve_mixture(chains)
            apart = [u for u, o in zip(runs, mixture.overlap, strict=True) if not o >= MIN_OVERLAP]
            if not apart and mixture.coverage >= _MIN_COVERAGE:
                drawn = [
                    run.kept.reshape(-1, run.kept.shape[-1]) for own in runs.values() for run in own
                ]
                return PooledScores(list(runs), mixture, np.concatenate(drawn), self._effects)
            self.given_up.update(apart or runs)
        self.given_up.update(runs)
        return None

    def _integrate(self, owners: dict[Run, int]) -> None:
        if not owners:
            return
        model, own, warm = self.model, self.own, self.refitter.warm
        draws = np.concatenate([run.kept.reshape(-1, run.kept.shape[-1]) for run in owners])
        counts = [run.kept.shape[0] * run.kept.shape[1] for run in owners]
        folds = np.repeat([self.place[u] for u in owners.values()], counts)
        values, step = np.empty((len(draws), len(own.units))), -(-_VALUES_AT_ONCE // draws.shape[1])
        with Scratch() as scratch:
            evaluator = model.evaluator(self.refitter.runner.executable, scratch)
            for block in (slice(start, start + step) for start in range(0, len(draws), step)):
                given = conditionals(
                    model, evaluator, warm.coordinates, own.units, own.layout, draws[block]
                )
                held_out = folds[block, None] == np.arange(len(own.units))
                values[block] = integrated_log_lik(given, held_out, own.is_normal, self._rng)
        if not np.isfinite(values).all():
            raise NotIntegrable
        for run, part in zip(owners, np.split(values, np.cumsum(counts)[:-1]), strict=True):
            self._integrated[run] = part.reshape(*run.kept.shape[:2], -1)
