"""Save the full fit in ArviZ's layout."""

from typing import Any

import netCDF4
import numpy as np

from heldout.cmdstan.draws import POSITIONS
from heldout.core.files import replacing
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted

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
_BLOCK = 512


def run(job: Job) -> None:
    model = Fitted(job.paths)
    try:
        with replacing(job.paths.posterior) as partial, netCDF4.Dataset(partial, "w") as file:
            file.set_fill_off()
            _draws(file, model)
            _log_likelihood(_group(file, "log_likelihood", model), model)
            observed = file.createGroup("observed_data")
            for name in model.roles.response:
                _array(observed, name, np.asarray(model.data[name]), ())
    except RuntimeError as error:  # netCDF's word for a failed write
        raise OSError(
            f"{job.paths.posterior} could not be written ({error}); the disk may be full"
        ) from None


def _group(file: Any, name: str, model: Fitted) -> Any:
    if name not in file.groups:
        made = file.createGroup(name)
        made.inference_library = "heldout"
        for dimension, size in zip(_SAMPLE, model.draws.values.shape[1:], strict=True):
            _coordinate(made, dimension, np.arange(size))
    return file.groups[name]


def _draws(file: Any, model: Fitted) -> None:
    draws, roles = model.draws, model.roles
    for name, span in draws.spans.items():
        values, last = draws[name], draws.columns[span.stop - 1]
        if name in _SAMPLE_STATS:
            stat, kind = _SAMPLE_STATS[name]
            stored = values[0].astype("i1" if kind is bool else kind)
            variable = _array(_group(file, "sample_stats", model), stat, stored, _SAMPLE)
            if kind is bool:
                variable.setncattr("dtype", "bool")  # xarray's mark for a boolean in netCDF
        elif name not in (roles.log_lik, POSITIONS):
            sizes = [int(size) if size.isdigit() else 0 for size in last.split(".")[1:]]
            if ":" in last or np.prod(sizes) != len(values):  # a tuple or a complex number
                sizes = [len(values)]
            shaped = np.moveaxis(values, 0, -1).reshape((*values.shape[1:], *sizes), order="F")
            where = "posterior_predictive" if name == roles.predictive else "posterior"
            _array(_group(file, where, model), name + "_" * (name in _SAMPLE), shaped, _SAMPLE)


def _coordinate(group: Any, name: str, values: np.ndarray) -> None:
    group.createDimension(name, len(values))
    text = values.dtype.kind == "U"
    variable = group.createVariable(name, str if text else values.dtype, (name,))
    variable[:] = values.astype(object) if text else values


def _array(group: Any, name: str, values: np.ndarray, leading: tuple[str, ...]) -> Any:
    sizes = values.shape[len(leading) :]
    own = tuple(f"{name}_dim_{axis}" for axis in range(len(sizes)))
    for dimension, size in zip(own, sizes, strict=True):
        _coordinate(group, dimension, np.arange(size))
    variable = group.createVariable(name, values.dtype, leading + own)
    variable[:] = values
    return variable


def _log_likelihood(group: Any, model: Fitted) -> None:
    """By unit and on the outcome's own scale, so that `az.loo` agrees under `loo` and `group`."""
    scheme, samples = model.scheme, model.samples()
    by_entry = np.array(model.findings.log_jacobian)
    if scheme.name == "future":  # its units overlap, and skip the first rows
        spans = [(i, i + 1) for i in range(len(scheme.order))]
        labels = [model.points.labels[model.findings.point[entry]] for entry in scheme.order]
    else:
        spans, labels = (
            [unit.scored for unit in scheme.units],
            [unit.label for unit in scheme.units],
        )
    _coordinate(group, "unit", np.array(labels))
    values = np.empty((*model.draws.values.shape[1:], len(spans)))
    for start in range(0, len(spans), _BLOCK):
        block = [
            samples.of_fit(s) + by_entry[scheme.entries(s)].sum()
            for s in spans[start : start + _BLOCK]
        ]
        values[:, :, start : start + _BLOCK] = np.transpose(block).reshape(*values.shape[:2], -1)
    _array(group, model.roles.log_lik, values, (*_SAMPLE, "unit"))
