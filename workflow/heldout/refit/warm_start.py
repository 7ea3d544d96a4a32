"""What the full fit tells the refits: where to start, the metric and the step size."""

from dataclasses import dataclass

import numpy as np

from heldout.cmdstan.draws import POSITIONS, Draws, initial_values
from heldout.criteria.controls import MAX_CONTROL_PARAMETERS
from heldout.design.schemes import Posterior, Scheme
from heldout.fit.metric import inverse_metric
from heldout.language import syntax
from heldout.language.smoothness import is_smooth

POOL_SIZE = 256  # draws of the full fit from which chains start
_NEAR_SHARE = 0.3  # of the pool that stays effective, for the full fit's step size to suit
_FIRST_STEP_SIZE = 0.5  # from which the pilot run adapts
# A dense metric needs many gradients; a small or a diagonal one does not.
_DENSE_SIZES, _DENSE_GRADIENTS, _OTHER_GRADIENTS = range(11, 151), 2000, 500


def suits_controls(program: syntax.Program, parameters: int, divergences: int) -> bool:
    """Stein's identity needs a density without jumps; a wall in it shows as divergences."""
    return parameters <= MAX_CONTROL_PARAMETERS and not divergences and is_smooth(program)


def gradients_for_metric(parameters: int) -> int:
    return _DENSE_GRADIENTS if parameters in _DENSE_SIZES else _OTHER_GRADIENTS


@dataclass(frozen=True)
class WarmStart:
    starts: list[str]  # the pool, as CmdStan's JSON
    inverse_metric: np.ndarray
    step_size: float
    running_log_lik: np.ndarray  # (entries + 1, pool): sums over the scheme's order
    # At all the full fit's draws, if they serve as control variates; otherwise without columns.
    gradients: np.ndarray
    positions: np.ndarray

    @property
    def gradients_kept(self) -> int:
        return self.gradients.shape[1]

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


def warm_start(
    draws: Draws,
    parameters: list[str],
    log_lik: str,
    scheme: Scheme,
    gradients: np.ndarray,
    as_controls: bool,
) -> WarmStart:
    pool = draws.spread(POOL_SIZE)
    values = draws.take([log_lik], pool)[1].T[scheme.order]
    columns = slice(None if as_controls else 0)
    return WarmStart(
        starts=initial_values(*draws.take(parameters, pool)),
        inverse_metric=inverse_metric(gradients),
        step_size=_FIRST_STEP_SIZE,
        running_log_lik=np.vstack([np.zeros(len(pool)), np.cumsum(values, axis=0)]),
        gradients=gradients[:, columns],
        positions=draws[POSITIONS].reshape(-1, draws.count).T[:, columns],
    )
