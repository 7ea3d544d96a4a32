"""Each unit's likelihood with its own effects integrated out, at given draws of the rest.

It is a ratio of two integrals over the effects: of prior times likelihood, and of the prior. Each
is estimated by importance sampling, and the effect that was drawn is one particle of the integral
that it was drawn under. The noisy ratio is then the exact density ratio on a space that includes
the particles (Andrieu, Doucet and Holenstein 2010), so a poor proposal adds noise and no bias.
"""

import numpy as np

from heldout.criteria.logspace import logmeanexp
from heldout.refit.conditionals import Conditionals, Normal, NotIntegrable

_PARTICLES = 4  # more would cost more than the draws whose noise they save
_WIDE_SHARE, _WIDE_SCALE = 0.1, 2.5  # of the proposal, for tails heavier than a normal's
# Nats over all units, by which the prior as we take it may differ from Stan's own target.
_NORMAL_TOLERANCE, _QUADRATURE_TOLERANCE = 1e-3, 0.02


def _log_normal(standardised: np.ndarray, used: np.ndarray, scale: float = 1.0) -> np.ndarray:
    squares = ((standardised / scale) ** 2).sum(axis=-1)
    return -squares / 2 - used.sum(axis=-1) * np.log(scale * np.sqrt(2 * np.pi))


def _particles(
    near: Normal, given: Conditionals, with_drawn: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Effects around `near`, the first being the drawn ones where marked; and their log density."""
    shape = (_PARTICLES, *near.mean.shape)
    scale = np.where(rng.uniform(size=(*shape[:-1], 1)) < _WIDE_SHARE, _WIDE_SCALE, 1.0)
    effects = near.effects(scale * rng.normal(size=shape)) * given.used
    effects[0] = np.where(with_drawn[..., None], given.drawn, effects[0])
    standardised = near.standardised(effects)
    narrow = np.log1p(-_WIDE_SHARE) + _log_normal(standardised, given.used)
    wide = np.log(_WIDE_SHARE) + _log_normal(standardised, given.used, _WIDE_SCALE)
    return effects, np.logaddexp(narrow, wide) - near.log_scale


def _log_density(normal: Normal, effects: np.ndarray, used: np.ndarray) -> np.ndarray:
    return _log_normal(normal.standardised(effects), used) - normal.log_scale


def _mismatch(given: Conditionals, ends: list[np.ndarray], changes: np.ndarray) -> np.ndarray:
    """By draw: how far the units' changes of log prior are from the change in Stan's target."""
    before, after = given.target(np.stack(ends), held_out=True)[0]
    return np.abs(after - before - changes.sum(axis=-1))


def normal_prior(given: Conditionals, near: Normal, rng: np.random.Generator) -> Normal | None:
    """None unless Stan's target bears it out at a draw from it, as a wall or a jump would not."""
    try:
        prior = given.normal_prior(near.mean)
        ends = [near.mean, prior.effects(rng.normal(size=near.mean.shape)) * given.used]
        before, after = (_log_density(prior, end, given.used) for end in ends)
        return prior if _mismatch(given, ends, after - before).max() < _NORMAL_TOLERANCE else None
    except NotIntegrable:
        return None


def integrated_log_lik(
    given: Conditionals, held_out: np.ndarray, is_normal: bool, rng: np.random.Generator
) -> np.ndarray:
    """(draws, units). `held_out` marks, for each draw, the unit whose fold it comes from."""
    posterior = given.posterior()
    likely, proposal = _particles(posterior, given, ~held_out, rng)
    ratios = given.log_lik(likely) - proposal
    if is_normal:
        if not (prior := normal_prior(given, posterior, rng)):
            raise NotIntegrable
        return logmeanexp(ratios + _log_density(prior, likely, given.used), axis=0)
    prior = given.approximate_prior(posterior.mean)
    free, free_proposal = _particles(prior, given, held_out, rng)
    at_likely, at_free = given.log_prior(prior.mean, likely), given.log_prior(prior.mean, free)
    # The rule is rough far out in a tail, where a particle has next to no weight.
    errors = _mismatch(given, [likely[-1], free[-1]], at_free[-1] - at_likely[-1])
    if np.quantile(errors, 0.9) > _QUADRATURE_TOLERANCE:
        raise NotIntegrable
    return logmeanexp(ratios + at_likely, axis=0) - logmeanexp(at_free - free_proposal, axis=0)
