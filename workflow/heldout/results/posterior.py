"""Write a full fit as ArviZ's netCDF, a block of draws at a time."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from heldout.cmdstan.draws import POSITIONS, Draws
from heldout.criteria.blocks import Floats, blocks
from heldout.results.posterior_layout import Axes, Layout, Selection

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
_DIMENSIONS = (*_SAMPLE, "unit", "row")  # which netCDF lets no other variable be called


def write_posterior(path: Path, draws: Draws, layout: Layout) -> None:
    """The log-likelihood is by unit and on the outcome's scale, so `az.loo` gives the tables'."""
    try:
        with netCDF4.Dataset(path, "w") as file:
            file.set_fill_off()
            _write_groups(file, draws, layout)
    except RuntimeError as error:  # netCDF's word for a failed write
        raise OSError(f"{path} could not be written ({error}); the disk may be full") from None


def _write_groups(file: netCDF4.Dataset, draws: Draws, layout: Layout) -> None:
    def write(group: str, name: str, variable: str, chosen: Selection, kind: type) -> None:
        _write_draws(_group(file, group), name, chosen.axes, kind, draws[variable], chosen.take)

    for name in draws.spans:
        if name in (layout.log_lik, POSITIONS):
            continue
        whole = _whole(draws, name, layout.labels.get(name, ()))
        if name in _SAMPLE_STATS:
            stat, kind = _SAMPLE_STATS[name]
            write("sample_stats", stat, name, whole, kind)
        elif name != layout.predictive:
            write("posterior", name, name, whole, float)
        elif layout.replicates_response:
            ((response, (observed, chosen)),) = layout.observed.items()
            counts = observed.dtype.kind == "i" and _are_whole(draws[name])
            write("posterior_predictive", response, name, chosen, int if counts else float)
        else:
            write("posterior_predictive", name, name, whole, float)
    for name, (observed, chosen) in layout.observed.items():
        variable = _create(_group(file, "observed_data"), name, chosen.axes, observed.dtype.type)
        variable[...] = chosen.take(observed.ravel(order="F"))

    entries = np.concatenate(layout.entries)
    starts = np.cumsum([0, *map(len, layout.entries[:-1])])

    def by_unit(log_lik: Floats) -> Floats:
        return np.add.reduceat(log_lik[entries] + layout.log_jacobian[entries, None], starts)

    name = next(iter(layout.observed)) if len(layout.observed) == 1 else layout.log_lik
    group, axes = _group(file, "log_likelihood"), {"unit": layout.units}
    _write_draws(group, name, axes, float, draws[layout.log_lik], by_unit)


def _whole(draws: Draws, name: str, labels: Sequence[Sequence[str]]) -> Selection:
    """A variable in its own shape."""
    count, last = len(draws[name]), draws.columns[draws.spans[name].stop - 1]
    sizes = [int(size) if size.isdigit() else 0 for size in last.split(".")[1:]]
    if ":" in last or np.prod(sizes) != count:  # a tuple or a complex number
        sizes, labels = [count], ()
    return Selection.whole(name, sizes, dict(enumerate(labels)))


def _are_whole(values: Floats) -> bool:
    """Not if a replicate has failed, or is a real number though the response is an integer."""
    with np.errstate(invalid="ignore"):
        return all((values[b].astype(np.int64) == values[b]).all() for b in blocks(values.shape))


def _group(file: netCDF4.Dataset, name: str) -> netCDF4.Group:
    group = file.createGroup(name)  # or finds it
    group.inference_library = "heldout"
    return group


def _write_draws(
    group: netCDF4.Group,
    name: str,
    axes: Axes,
    kind: type,
    values: Floats,
    arrange: Callable[[Floats], Floats],
) -> None:
    """`arrange` turns (elements, draws) into (*axes, draws)."""
    elements, chains, length = values.shape
    sample = dict(zip(_SAMPLE, map(np.arange, (chains, length)), strict=True))
    variable = _create(group, name, {**sample, **axes}, kind)
    for chain in range(chains):
        for block in blocks((length, elements)):
            arranged = np.moveaxis(arrange(values[:, chain, block]), -1, 0)
            variable[chain, block.start : block.start + len(arranged)] = arranged


def _create(
    group: netCDF4.Group, name: str, axes: Mapping[str, np.ndarray], kind: type
) -> netCDF4.Variable:
    for dimension, labels in axes.items():
        if dimension not in group.dimensions:
            group.createDimension(dimension, len(labels))
            is_text = labels.dtype.kind == "U"
            coordinate = group.createVariable(dimension, str if is_text else "i8", dimension)
            coordinate[:] = labels.astype(object) if is_text else labels
    safe = f"{name}_" if name in _DIMENSIONS else name
    variable = group.createVariable(safe, np.dtype("i1" if kind is bool else kind), tuple(axes))
    if kind is bool:
        variable.setncattr("dtype", "bool")  # netCDF has no such type, and xarray reads this
    return variable
