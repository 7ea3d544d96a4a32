"""The full fit: the user's own program, or their own CSV files."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.cmdstan.draws import Draws, read_chains
from heldout.cmdstan.messages import quote
from heldout.cmdstan.process import call
from heldout.config.settings import Sampler
from heldout.core.errors import HeldoutError
from heldout.core.files import require_unchanged, to_json
from heldout.core.scratch import Scratch
from heldout.criteria.controls import MAX_QUADRATIC_PARAMETERS
from heldout.design.plan import Plan
from heldout.language import syntax
from heldout.language.parser import parse_program
from heldout.language.values import declared_size


def sample_posterior(plan: Plan, data: Mapping[str, Any], executable: str, threads: int) -> Draws:
    """The draws that `cmdstanpy.CmdStanModel.sample` gives with the same settings and seed.

    cmdstanpy itself would hold all that a program prints in memory.
    """
    sampler = plan.request.model.sampler
    chains = range(1, sampler.chains + 1)
    keep_positions = _has_few_parameters(plan.user_program, data)
    with Scratch() as scratch:
        Path(scratch, "data.json").write_text(to_json(data))
        shared = [
            *_method(sampler),
            "data",
            "file=data.json",
            "random",
            f"seed={plan.request.seed}",
        ]
        if isinstance(sampler.inits, dict):
            Path(scratch, "inits.json").write_text(to_json(sampler.inits))
            shared.append("init=inits.json")
        elif sampler.inits is not None:
            shared.append(f"init={sampler.inits}")

        def run(chain: int) -> tuple[int, bytes]:
            # All digits, since the draws are read back as initial values.
            output = [f"id={chain}", "output", f"file={chain}.csv", "sig_figs=17"]
            output += [f"diagnostic_file=positions{chain}.csv"] * keep_positions
            return call(executable, shared + output, scratch)

        pool = ThreadPoolExecutor(min(threads, sampler.chains_at_once))
        try:
            codes, consoles = zip(*pool.map(run, chains), strict=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        print(console := b"".join(consoles).decode(errors="replace"))
        messages = quote(console, plan.user_program)
        if any(codes):
            raise HeldoutError(
                f"the sampler failed.{messages or ' ' + console[-600:]}\nCheck the data against "
                "the declarations, the parameters' bounds and the priors, or set "
                "`sampler: {inits: ...}`."
            )
        positions = [f"{scratch}/positions{chain}.csv" for chain in chains if keep_positions]
        draws = read_chains([f"{scratch}/{chain}.csv" for chain in chains], positions)
    return replace(draws, messages=messages)


def _method(sampler: Sampler) -> list[str]:
    def given(**settings: object) -> list[str]:
        return [f"{name}={value}" for name, value in settings.items() if value is not None]

    return [
        "sample",
        *given(
            num_samples=sampler.iter_sampling, num_warmup=sampler.iter_warmup, thin=sampler.thin
        ),
        "adapt",
        *given(engaged=int(sampler.adapt_engaged), delta=sampler.adapt_delta),
        *given(init_buffer=sampler.adapt_init_phase, window=sampler.adapt_metric_window),
        *given(term_buffer=sampler.adapt_step_size, algorithm="hmc", engine="nuts"),
        *given(max_depth=sampler.max_treedepth, stepsize=sampler.step_size, metric=sampler.metric),
    ]


def _has_few_parameters(program: str, data: Mapping[str, Any]) -> bool:
    """Few enough for control variates, which want the unconstrained draws."""
    declared = syntax.declarations(parse_program(program).parameters).values()
    sizes = [declared_size(parameter, data) for parameter in declared]
    return None not in sizes and 0 < sum(filter(None, sizes)) <= MAX_QUADRATIC_PARAMETERS


def read_supplied(plan: Plan) -> Draws:
    """A fit that the user made, with constraints restored where printing has rounded them."""
    draws, program = read_chains(plan.fit_files), parse_program(plan.user_program)
    require_unchanged({path: plan.sources[path] for path in plan.fit_files})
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
