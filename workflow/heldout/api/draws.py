"""Find draws in an array, a cmdstanpy fit or an ArviZ object, without importing either library."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.core.errors import HeldoutError, listing
from heldout.criteria.blocks import Floats

# The ArviZ group where each usual variable belongs.
_GROUPS = {"log_lik": "log_likelihood", "y_rep": "posterior_predictive"}


def points_first(source: Any, var_name: str, usual: str) -> Floats:
    """The draws as (points, chains, draws): a view, wherever the layout allows one."""
    if hasattr(source, "stan_variable"):
        values = _from_fit(source, var_name)
    elif hasattr(source, "groups") or hasattr(source, "data_vars"):
        values = _from_labelled(_find(source, var_name, usual))
    elif hasattr(source, "dims"):
        values = _from_labelled(source)
    else:
        values = numbers(source, var_name)
        if values.ndim not in (2, 3):
            raise HeldoutError(
                f"{var_name} has shape {values.shape}. Give draws × points, or "
                "chains × draws × points."
            )
        values = values[None] if values.ndim == 2 else values
    chains, draws = values.shape[:2]
    if chains * draws < 2 or not values.size:
        raise HeldoutError(f"{var_name} needs at least two draws and one point.")
    return np.moveaxis(values.reshape(chains, draws, -1), 2, 0)


def numbers(source: Any, name: str) -> Floats:
    """An array of real numbers, in which masked values are NaN."""
    try:
        values = np.asarray(source)
        if values.dtype.kind == "O":
            values = values.astype(np.float64)
    except (TypeError, ValueError):
        values = np.asarray(None)
    if values.dtype.kind not in "fiub":
        raise HeldoutError(f"{name} must be a rectangular array of real numbers.")
    return np.where(source.mask, np.nan, values) if np.ma.is_masked(source) else values


def require(
    values: Floats, allowed: Callable[[Floats], NDArray[np.bool_]], fault: str, fix: str
) -> None:
    """Refuse a points-first array that holds a value which is not allowed, naming the points."""
    within = tuple(range(1, values.ndim))
    # The allowed values are an interval, and NaN spreads to both extremes.
    wrong = np.flatnonzero(~(allowed(values.min(axis=within)) & allowed(values.max(axis=within))))
    if wrong.size:
        points = "point" if wrong.size == 1 else "points"
        raise HeldoutError(f"{fault} at {points} {listing(wrong + 1)} (counting from 1). {fix}")


def _from_fit(fit: Any, var_name: str) -> Floats:
    if not hasattr(fit, "chains"):
        raise HeldoutError(
            f"A {type(fit).__name__} holds no MCMC draws. Give the result of sample() or "
            "generate_quantities()."
        )
    try:
        values = np.asarray(fit.stan_variable(var_name))
    except (KeyError, ValueError) as error:
        raise HeldoutError(
            f"Cannot read {var_name} from the fit. Name the variable with var_name. "
            f"cmdstanpy says: {error}"
        ) from None
    # cmdstanpy puts the chains end to end.
    return values.reshape(fit.chains, len(values) // fit.chains, *values.shape[1:])


def _find(source: Any, var_name: str, usual: str) -> Any:
    names = [name for name in (_GROUPS[usual], "posterior") if name in source]
    # A Dataset, or one node of a DataTree, is a group itself.
    itself = [source] if hasattr(source, "data_vars") else []
    groups = [source[name] for name in names] or itself
    for group in groups:
        if var_name in group.data_vars:
            return group[var_name]
    # PyMC and others name the variable after the response.
    if var_name == usual and _GROUPS[usual] in names and len(groups[0].data_vars) == 1:
        return next(iter(groups[0].data_vars.values()))
    found = listing(name for group in groups for name in group.data_vars) or "none"
    raise HeldoutError(
        f"There is no variable {var_name} in {_GROUPS[usual]} or posterior. Name one with "
        f"var_name. Variables found: {found}."
    )


def _from_labelled(array: Any) -> Floats:
    if "draw" not in array.dims:
        raise HeldoutError(
            f"The array has dimensions {listing(array.dims)}. Name those of the draws chain and "
            "draw, or give its .values."
        )
    if "chain" not in array.dims:
        array = array.expand_dims("chain")
    return numbers(array.transpose("chain", "draw", ...).values, str(array.name))
