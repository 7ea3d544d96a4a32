"""Condition 3: no parameter moves the support, for division cannot undo what a value ruled out."""

import numpy as np

from heldout.audit.slices import Slice
from heldout.cmdstan.draws import variable_of
from heldout.core.errors import HeldoutError, listing
from heldout.language.roles import Roles

_HALVINGS = 45  # of the distance to an edge, which leaves only rounding
_UNDERFLOW = -30.0  # a log density that drops to -inf from below this has only underflowed
_CANCELLED = -10.0  # a probability below this at all draws may round to 0 at some, as 1 - p does


def check_support(values: Slice, low: np.ndarray, high: np.ndarray) -> None:
    """Step away from the observed values, looking for one that only some draws allow."""
    roles = values.separation.reading.roles
    if roles.weights or roles.bounded:
        return
    whole = values.y.dtype.kind == "i"
    steps = 2.0 ** np.arange(12) if whole else (np.ptp(values.y) or 1.0) * 2.0 ** np.arange(-12, 6)
    for side in (1, -1):
        previous = values.y
        for step in steps:
            moved = values.y + side * step
            moved = np.where(
                (low < moved + 0.5 * whole) & (moved - 0.5 * whole < high), moved, previous
            )
            if np.array_equal(moved, previous):
                break
            log_lik = values.log_lik(moved)
            allowed = np.isfinite(log_lik)
            contested = np.flatnonzero(allowed.any(axis=0) & ~allowed.all(axis=0))
            if len(contested) and _is_edge(values, moved, log_lik, contested[0]):
                raise _moving_support(values, moved, allowed, contested)
            if not allowed.any():
                break
            previous = moved


def _is_edge(values: Slice, moved: np.ndarray, log_lik: np.ndarray, column: int) -> bool:
    """Whether the density ends here, as against being too small for a double."""
    here = log_lik[:, column]
    if np.isnan(here).any() or values.separation.reading.can_rule_out:
        return bool(np.nanmax(here) > -1e6)
    if values.y.dtype.kind == "i":  # there is nothing between two values to look at
        return bool(here.max() > _CANCELLED)
    draw = np.flatnonzero(~np.isfinite(here))[0]
    inside, outside, last = (
        values.y.astype(float),
        moved,
        values.separation.log_lik[draw, values.entries[column]],
    )
    for _ in range(12):
        middle = (inside + outside) / 2
        value = values.log_lik(middle)[draw, column]
        inside, outside, last = (
            (middle, outside, value) if np.isfinite(value) else (inside, middle, last)
        )
    return bool(last > _UNDERFLOW)


def _moving_support(
    values: Slice, moved: np.ndarray, allowed: np.ndarray, contested: np.ndarray
) -> HeldoutError:
    evaluator, column = values.probe.evaluator, contested[0]
    names, draws = evaluator.names, evaluator.draws
    good, bad = draws[allowed[:, column]][0], draws[~allowed[:, column]][0]
    owner = np.array([variable_of(name) for name in names])
    variables = list(dict.fromkeys(owner))
    evaluator.at(
        names, np.array([np.where(owner == variable, bad, good) for variable in variables])
    )
    ruled_out = ~np.isfinite(values.log_lik(moved)[:, column])
    evaluator.at(names, draws)
    culprits = [v for v, out in zip(variables, ruled_out, strict=True) if out] or variables
    where = f" (seen at points {values.separation.labels_of(values.entries[contested])})"
    return moving_support(culprits, evaluator.roles, where)


def moving_support(parameters: list[str], roles: Roles, where: str = "") -> HeldoutError:
    y = roles.response[0]
    advice = (
        f"Take the bound from the rows whose `{roles.weights}` is not 0, or remove `weights`."
        if roles.weights
        else f"Declare the bound with the least or greatest response, as in `upper=min({y})`, "
        f"`upper=fmin(0.2, min({y}))` or `lower=max({y})`, and with no other use of `{y}`. Each "
        "fold then takes it from its training rows."
    )
    if not where:  # the text shows a bound, which the likelihood may not need
        advice += " If the bound only keeps the parameter in a sensible range, use fixed numbers."
    return HeldoutError(
        f"the response bounds `{listing(parameters)}`{where}, so a held-out value would still "
        f"rule out parameter values in a refit, and the elpd would come out too high. {advice}"
    )


def edge_at_first_draw(values: Slice, side: int) -> np.ndarray | None:
    """Where a parameter ends the support of a slice's one value, below (`side` -1) or above."""

    def allows(y: np.ndarray) -> bool:
        return bool(np.isfinite(values.log_lik(y)[0]).all())

    if values.y.dtype.kind == "i":  # a sum needs no limits
        return None
    steps = (np.ptp(values.probe.response[values.name]) or 1.0) * 4.0 ** np.arange(4)
    beyond = (values.y + side * step for step in steps)
    inside, outside = values.y, next((y for y in beyond if not allows(y)), None)
    if outside is None:
        return None
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if allows(middle) else (inside, middle)
    return inside
