"""Find the parameters that the likelihood of only one unit reads, and whether they are a burden.

Holding such a unit out sends its effects back to their prior, so its fold barely overlaps the full
posterior. With them integrated out, the two overlap almost fully (Vehtari and others 2016).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heldout.cmdstan.evaluator import Evaluator
from heldout.criteria.importance import FINITE_VARIANCE_K
from heldout.design.schemes import FULL
from heldout.fit.coordinates import Coordinates
from heldout.fit.fitted import FittedModel
from heldout.refit.conditionals import Conditionals, Layout, Normal, NotIntegrable
from heldout.refit.integration import integrated_log_lik, normal_prior

MAX_OWN_EFFECTS = 6  # of one unit; with more, a few particles make too noisy an integral
_PROBES = 4  # draws at which a gradient must vanish for the likelihood to be free of a parameter
_TRIAL_DRAWS, _MOMENT_DRAWS = 16, 256
_COUPLING = 1e-7  # in an effect's gradient, per posterior sd; above rounding
_WORTHWHILE_VARIANCE = 0.005  # that plain bridges would leave: half of what `mcse: auto` allows


@dataclass(frozen=True)
class OwnEffects:
    units: list[int]
    layout: Layout
    prior_variance: np.ndarray  # (units, effects), given all else: the scale in a unit's own fold
    is_normal: bool  # the prior of them all
    beyond_psis: list[int]  # units whose importance ratios have no variance, whatever k was found


def conditionals(
    model: FittedModel,
    evaluator: Evaluator,
    coordinates: Coordinates,
    units: list[int],
    layout: Layout,
    draws: np.ndarray,
) -> Conditionals:
    scheme, names = model.scheme, model.parameter_columns
    entries = [scheme.entries(scheme.units[u].out) for u in units]
    return Conditionals(evaluator, coordinates, layout, entries, names, draws)


def find_own_effects(
    model: FittedModel,
    evaluator: Evaluator,
    coordinates: Coordinates,
    draws_a_fold: int,
) -> OwnEffects | None:
    scheme, plan = model.scheme, model.plan
    paths = {u: scheme.paths[unit.paths[0]] for u, unit in enumerate(scheme.units)}
    alone = [
        u
        for u, path in paths.items()
        if path.scored == scheme.units[u].out and scheme.posterior(path, 0) == FULL
    ]
    if (
        not (alone and model.findings.bridged and plan.divides)
        or plan.roles.weights
        or scheme.forecasts
    ):
        return None
    owner = _owners(model, evaluator, alone, len(coordinates.column))
    owned = {u: np.flatnonzero(owner == u) for u in np.unique(owner[owner >= 0]).tolist()}
    owned = {
        u: own
        for u, own in owned.items()
        if len(own) <= MAX_OWN_EFFECTS and (coordinates.column[own] >= 0).all()
    }
    try:
        return _tried(model, evaluator, coordinates, owned, draws_a_fold) if owned else None
    except NotIntegrable:
        return None


def _halves(count: int) -> Iterator[np.ndarray]:
    """Masks in complementary pairs, such that each two items are apart in some pair."""
    for bit in range((count - 1).bit_length()):
        half = (np.arange(count) >> bit) % 2 == 1
        yield from (half, ~half)


def _owners(model: FittedModel, evaluator: Evaluator, units: list[int], size: int) -> np.ndarray:
    """For each coordinate, the one of these units that alone reads it, or else -1."""
    scheme = model.scheme
    evaluator.at(model.parameter_columns, model.parameters(_PROBES))
    entries = [scheme.entries(scheme.units[u].out) for u in units]

    def reads(chosen: np.ndarray) -> np.ndarray:
        values = evaluator.log_prob(evaluator.holding(chosen.tolist(), with_model=False), False)
        return np.ones(size, bool) if values is None else (values[:, 1:] != 0).any(axis=0)

    alone = ~reads(np.setdiff1d(scheme.order, np.concatenate(entries)))
    alone &= alone.any() and reads(np.concatenate(entries))
    number, halves = np.zeros(size, int), list(_halves(len(units)))
    for bit, pair in enumerate(zip(halves[::2], halves[1::2], strict=True)):
        if not alone.any():
            break
        on, off = (reads(np.concatenate([entries[i] for i in np.flatnonzero(h)])) for h in pair)
        alone &= on != off
        number += on << bit
    return np.where(alone, np.array(units)[np.where(alone, number, 0)], -1)


def _layout(model: FittedModel, coordinates: Coordinates, owned: list[np.ndarray]) -> Layout:
    coordinate = np.full((len(owned), max(map(len, owned))), -1)
    for row, own in zip(coordinate, owned, strict=True):
        row[: len(own)] = own
    used, centre, spread = coordinate >= 0, np.zeros(coordinate.shape), np.ones(coordinate.shape)
    positions = coordinates.positions(model.parameters(_MOMENT_DRAWS), coordinate[used])
    centre[used], spread[used] = positions.mean(axis=0), positions.std(axis=0)
    if not spread.all():
        raise NotIntegrable
    return Layout(coordinate, centre, spread)


def _independent(given: Conditionals) -> np.ndarray:
    """The units whose effects' gradient stays as it is when other units' effects move."""
    moved = np.array([np.zeros(len(given.used), bool), *_halves(len(given.used))])
    nudge = np.random.default_rng(0).uniform(0.1, 0.3, given.drawn.shape) * given.used
    gradients = given.target(given.drawn + moved[:, None, :, None] * nudge, held_out=False)[1]
    changed = (np.abs(gradients - gradients[0]) > _COUPLING).any(axis=(1, 3))
    return np.flatnonzero(~(changed & ~moved).any(axis=0))


def _tried(
    model: FittedModel,
    evaluator: Evaluator,
    coordinates: Coordinates,
    owned: dict[int, np.ndarray],
    draws_a_fold: int,
) -> OwnEffects | None:
    units, layout = list(owned), _layout(model, coordinates, list(owned.values()))
    draws, rng = model.parameters(_TRIAL_DRAWS), np.random.default_rng(model.plan.request.seed)
    kept = _independent(conditionals(model, evaluator, coordinates, units, layout, draws[:_PROBES]))
    if not len(kept):
        return None
    units, layout = [units[i] for i in kept], layout.of(kept)
    given = conditionals(model, evaluator, coordinates, units, layout, draws)
    posterior = given.posterior()
    normal = normal_prior(given, posterior, rng)
    prior = normal or given.approximate_prior(posterior.mean)
    if _plain_variance(posterior, prior) / draws_a_fold < _WORTHWHILE_VARIANCE:
        return None
    integrated_log_lik(given, np.zeros((len(draws), len(units)), bool), bool(normal), rng)
    precision = np.einsum("duea,dua->due", prior.axes**2, prior.precisions)
    # Between two normals, Pareto k is one less the smallest ratio of their variances.
    ratios = np.linalg.eigvals(np.linalg.solve(prior.covariance, posterior.covariance)).real
    heavy = 1 - np.median(ratios.min(axis=-1), axis=0) > FINITE_VARIANCE_K
    variance = layout.spread**2 / precision.mean(axis=0)
    return OwnEffects(units, layout, variance, bool(normal), np.array(units)[heavy].tolist())


def _plain_variance(posterior: Normal, prior: Normal) -> float:
    """Roughly, of plain bridges with one draw a fold: by Bhattacharyya's measure of overlap."""
    between, gap = (posterior.covariance + prior.covariance) / 2, posterior.mean - prior.mean
    apart = (gap * np.linalg.solve(between, gap[..., None])[..., 0]).sum(axis=-1) / 4
    apart += np.linalg.slogdet(between)[1] - posterior.log_scale - prior.log_scale
    return float(np.expm1(np.minimum(np.median(apart, axis=0), 100)).sum())
