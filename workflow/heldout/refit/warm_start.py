"""What the full fit tells the refits: where to start, the metric and the step size."""

from dataclasses import dataclass

import numpy as np

from heldout.design.schemes import Posterior
from heldout.fit.coordinates import Coordinates
from heldout.refit.own_effects import OwnEffects

_NEAR_SHARE = 0.3  # of the pool that stays effective, for the full fit's step size to suit


@dataclass(frozen=True, kw_only=True)
class WarmStart:
    starts: list[str]  # a pool of the full fit's draws, as CmdStan's JSON
    running_log_lik: np.ndarray  # (entries + 1, pool): sums over the scheme's order
    inverse_metric: np.ndarray
    coordinates: Coordinates
    suits_controls: bool
    levers: np.ndarray  # (paths, a few): the coordinates on which each path's log_lik depends most
    own_effects: OwnEffects | None = None
    # From a pilot run of the full posterior, which starts from these values.
    delta: float  # the share of steps to be accepted
    step_size: float = 0.5
    steps: float = 1.0  # leapfrog steps an iteration
    efficiency: float = 1.0  # effective draws of lp__ a draw
    divergent_share: float = 0.0

    @property
    def is_dense(self) -> bool:
        return self.inverse_metric.size > len(self.inverse_metric)

    def weights(self, posterior: Posterior) -> np.ndarray:
        """The pool's importance weights for a posterior."""
        running, spans = self.running_log_lik, (posterior.out, posterior.part)
        out, part = (running[stop] - running[start] for start, stop in spans)
        log_weights = (1 - posterior.weight) * part - out
        weights = np.exp(log_weights - log_weights.max())
        return weights / weights.sum()

    def is_near(self, posterior: Posterior) -> bool:
        """Whether the full fit's draws are nearly a sample of this posterior already."""
        weights = self.weights(posterior)
        return bool(1 / (weights @ weights) > _NEAR_SHARE * len(weights))

    def choose_starts(self, posterior: Posterior, chains: int, seed: int) -> list[int]:
        """Distinct members of the pool, resampled towards the posterior by the Gumbel trick."""
        weights = self.weights(posterior)
        noise = np.random.default_rng(seed).gumbel(size=len(weights))
        return np.resize(np.argsort(-np.log(weights + 1e-300) - noise), chains).tolist()
