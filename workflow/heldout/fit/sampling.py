"""The full fit: the user's own program, through cmdstanpy, or their own CSV files."""

import logging
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from heldout.cmdstan.draws import Draws, read_chains
from heldout.cmdstan.messages import quote
from heldout.core.errors import HeldoutError
from heldout.core.files import read_json
from heldout.criteria.controls import MAX_CONTROL_PARAMETERS
from heldout.language import syntax
from heldout.language.parser import parse_program
from heldout.language.values import declared_size
from heldout.refit.runner import Scratch, scratch_root


def sample_posterior(
    executable: str, program: str, data: Path, seed: int, sampler: Mapping[str, Any], threads: int
) -> tuple[Draws, str]:
    """The draws, and what Stan said about them."""
    with Scratch() as scratch:
        tempfile.tempdir = scratch  # cmdstanpy makes a folder there as it is imported
        import cmdstanpy

        cmdstanpy.utils.get_logger().setLevel(logging.INFO)
        settings = {key: value for key, value in sampler.items() if value is not None}
        if not settings["adapt_engaged"]:
            del settings["adapt_delta"]
        settings["parallel_chains"] = min(threads, settings.get("parallel_chains", threads))
        failure = None
        try:
            fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
                data=os.fspath(data),
                seed=seed,
                output_dir=scratch,
                sig_figs=17,  # the draws are read back as initial values
                show_progress=False,
                save_diagnostics=_has_few_parameters(program, data),
                **settings,
            )
        except (RuntimeError, ValueError) as error:
            failure = str(error).partition("Command and output files")[0].strip()
        console = "".join(
            path.read_text(errors="replace") for path in sorted(Path(scratch).glob("*stdout*"))
        )
        print(console[-100_000:])
        messages = quote(console, program)
        if failure is not None:
            fix = (
                "Check the data against the declarations, the parameters' bounds and the priors, "
                "or set `sampler: {inits: ...}`."
                if messages
                else f"Check the sampler settings, and the free space in {scratch_root()}."
            )
            raise HeldoutError(f"the sampler failed.{messages or ' ' + failure[:600]}\n{fix}")
        return read_chains(fit.csv_files, fit.diagnostic_files or ()), messages


def _has_few_parameters(program: str, data: Path) -> bool:
    """Few enough for control variates, which want the unconstrained draws."""
    values = read_json(data)
    declared = syntax.declarations(parse_program(program).parameters).values()
    sizes = [declared_size(parameter, values) for parameter in declared]
    return None not in sizes and 0 < sum(filter(None, sizes)) <= MAX_CONTROL_PARAMETERS


def read_supplied(paths: list[str], program: syntax.Program) -> Draws:
    """A fit that the user made, with constraints restored where printing has rounded them."""
    draws = read_chains(paths)
    for name, declared in syntax.declarations(program.parameters).items():
        if name not in draws.spans:
            continue
        last = draws.columns[draws.spans[name].stop - 1]
        sizes = [int(index) for index in last.split(".")[1:] if index.isdigit()]
        restore = _RESTORE.get(declared.type.base)
        if restore:
            # The last of Stan's indices varies slowest, so it comes first here.
            values = draws[name].reshape(*reversed(sizes), -1)
            values[...] = restore(values)
    return draws


_RESTORE = {
    "simplex": lambda x: x / x.sum(axis=0),
    "row_stochastic_matrix": lambda x: x / x.sum(axis=0),
    "column_stochastic_matrix": lambda x: x / x.sum(axis=1, keepdims=True),
    "unit_vector": lambda x: x / np.linalg.norm(x, axis=0),
    "cholesky_factor_corr": lambda x: x / np.linalg.norm(x, axis=0),
    "sum_to_zero_vector": lambda x: x - x.mean(axis=0),
    "sum_to_zero_matrix": lambda x: (y := x - x.mean(axis=0)) - y.mean(axis=1, keepdims=True),
}
