"""Which parameters a failed check of convergence points at."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from heldout.cmdstan.draws import Draws, variable_of
from heldout.core.errors import listing
from heldout.criteria.blocks import blocks, pooled
from heldout.fit.parameters import stan_name

_MAX_NAMED = 3  # variables; the report's table has the rest
_TAIL = 0.2  # divergences gather at one end if half of them lie in this share of the posterior
_CHANCE = 0.05  # of naming a parameter, though the divergences lie anywhere


def worst_first(badness: Mapping[str, float], limit: float) -> str:
    """The columns past the limit, with each variable given by its worst."""
    past = [column for column, value in badness.items() if not value <= limit]
    past.sort(key=lambda column: -np.nan_to_num(badness[column], nan=np.inf))
    by_variable: dict[str, str] = {}
    for column in past:
        by_variable.setdefault(variable_of(column), stan_name(column))
    return listing(by_variable.values(), _MAX_NAMED)


def where_divergent(draws: Draws, parameters: Sequence[str]) -> str:
    """A phrase such as ", mostly where tau is low"; empty if no parameter sets them apart."""
    diverged = np.flatnonzero(draws["divergent__"].ravel())
    # A chain that is stuck repeats one place, which is no more evidence than a single visit.
    diverged = diverged[np.unique(draws["lp__"].ravel()[diverged], return_index=True)[1]]
    columns = [c for name in parameters for c in draws.columns[draws.spans.get(name, slice(0))]]
    if not (diverged.size and columns):
        return ""
    shares = []
    for values in (draws[name] for name in parameters):
        for block in blocks(values.shape):
            flat = pooled(values[block])
            shares.append((flat < np.median(flat[:, diverged], axis=1)[:, None]).mean(axis=1))
    below = np.concatenate(shares)
    tails = np.minimum(below, 1 - below)
    tails[below == 0] = 0.5  # a constant
    tail = tails[at := int(tails.argmin())]
    # Chernoff's bound on the chance that half of so many random draws lie so far out.
    chance = 2 * len(columns) * math.pow(4 * tail * (1 - tail), diverged.size / 2)
    if tail > _TAIL or chance > _CHANCE:
        return ""
    return f", mostly where {stan_name(columns[at])} is {'low' if below[at] < 0.5 else 'high'}"
