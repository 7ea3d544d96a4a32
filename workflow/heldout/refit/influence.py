"""How far holding each unit out moves the main parameters."""

from dataclasses import dataclass

import numpy as np

from heldout.criteria.psis import is_high_k, k_threshold
from heldout.design.schemes import Posterior
from heldout.fit.fitted import FittedModel
from heldout.fit.main_parameters import main_columns
from heldout.refit.pooling import PooledScores
from heldout.refit.samples import Samples


@dataclass(frozen=True)
class Influence:
    names: list[str]  # CmdStan's columns
    # (units, parameters): the fold's mean less the full posterior's, in sds of the latter.
    # NaN where neither a refit nor PSIS can say.
    shift: np.ndarray


def influence_of_units(
    model: FittedModel, samples: Samples, pooled: PooledScores | None
) -> Influence:
    """A fold's mean comes from its refits and from the reweighted full fit, by their precision."""
    names, draws, units = (
        main_columns(model.draws, model.reading.parameters),
        model.draws,
        model.scheme.units,
    )
    values = draws.values[list(map(draws.columns.index, names))].reshape(len(names), draws.count)
    means = np.full((len(units), len(names)), np.nan)
    ratios = samples.log_ratios([unit.out for unit in units], draws.count)
    for u, (unit, found) in enumerate(zip(units, ratios, strict=True)):
        runs = [run for run in samples.runs[Posterior(unit.out)] if len(run.means) == len(names)]
        parts = [(float(run.count), run.means) for run in runs]
        if not (is_high_k(found.pareto_k, k_threshold(draws.count)) or u in model.moved_units):
            weights = np.exp(found.smoothed)
            # The reweighted draws share most of their error with the full posterior's own mean.
            parts.append((1 / max(weights @ weights - 1 / draws.count, 1e-12), values @ weights))
        if parts:
            means[u] = np.average([mean for _, mean in parts], 0, [count for count, _ in parts])
    shift = means - values.mean(axis=1)
    if pooled:
        drawn = pooled.parameters[:, list(map(model.parameter_columns.index, names))]
        own = (pooled.mixture.weights.T - pooled.mixture.base_weights) @ drawn
        # The pool's weights are for the other parameters, and say nothing of units' own effects.
        shift[pooled.units] = np.where(np.isin(names, pooled.effects), shift[pooled.units], own)
    return Influence(names, shift / values.std(axis=1))
