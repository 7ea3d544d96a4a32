"""A full fit in ArviZ's layout."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from heldout.cmdstan.draws import POSITIONS, Draws
from heldout.criteria.blocks import Floats, blocks

_SAMPLE_STATS = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}
_SAMPLE = ("chain", "draw")


def write_posterior(
    path: Path,
    draws: Draws,
    *,
    log_lik: str,
    predictive: str | None,
    observed: Mapping[str, ArrayLike],
    units: Sequence[tuple[int | str, np.ndarray]],
    log_jacobian: Floats,
) -> None:
    """`log_lik` and `predictive` name variables of the draws. A unit is a label and its entries.

    The log-likelihood is by unit and on the outcome's own scale, so that `az.loo` agrees with the
    tables. `log_jacobian` is by entry.
    """
    groups: dict[str, dict[str, xr.DataArray]] = defaultdict(dict)
    for name in draws.spans:
        if name in _SAMPLE_STATS:
            stat, kind = _SAMPLE_STATS[name]
            groups["sample_stats"][stat] = _labelled(stat, draws[name][0].astype(kind), _SAMPLE)
        elif name not in (log_lik, POSITIONS):
            group = "posterior_predictive" if name == predictive else "posterior"
            safe = f"{name}_" if name in _SAMPLE else name
            groups[group][safe] = _labelled(safe, _shaped(draws, name), _SAMPLE)
    labels, entries = zip(*units, strict=True)
    by_unit = _labelled(log_lik, _summed(draws[log_lik], log_jacobian, entries), (*_SAMPLE, "unit"))
    groups["log_likelihood"][log_lik] = by_unit.assign_coords(unit=np.array(labels))
    for name, values in observed.items():
        groups["observed_data"][name] = _labelled(name, np.asarray(values), ())
    attrs = {"inference_library": "heldout"}
    tree = xr.DataTree.from_dict({g: xr.Dataset(data, attrs=attrs) for g, data in groups.items()})
    try:
        tree.to_netcdf(path, engine="netcdf4")
    except RuntimeError as error:  # netCDF's word for a failed write
        raise OSError(f"{path} could not be written ({error}); the disk may be full") from None


def _shaped(draws: Draws, name: str) -> Floats:
    """(chains, draws), then the variable's own dimensions."""
    values, last = draws[name], draws.columns[draws.spans[name].stop - 1]
    sizes = [int(size) if size.isdigit() else 0 for size in last.split(".")[1:]]
    if ":" in last or np.prod(sizes) != len(values):  # a tuple or a complex number
        sizes = [len(values)]
    return np.moveaxis(values, 0, -1).reshape((*values.shape[1:], *sizes), order="F")


def _summed(log_lik: Floats, log_jacobian: Floats, units: Sequence[np.ndarray]) -> Floats:
    """(chains, draws, units), filled by blocks so that there is never a second copy."""
    summed = np.empty((*log_lik.shape[1:], len(units)))
    for block in blocks((len(units), *log_lik.shape[1:])):
        sums = [log_lik[at].sum(axis=0) + log_jacobian[at].sum() for at in units[block]]
        summed[..., block] = np.moveaxis(np.array(sums), 0, -1)
    return summed


def _labelled(name: str, values: np.ndarray, leading: tuple[str, ...]) -> xr.DataArray:
    dims = [*leading, *(f"{name}_dim_{axis}" for axis in range(values.ndim - len(leading)))]
    array = xr.DataArray(values, [np.arange(size) for size in values.shape], dims)
    array.encoding["_FillValue"] = None  # a NaN is a value here, not a gap
    return array
