"""The full fit: the user's own program, or their own CSV files."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout.cmdstan.console import SamplerConsole
from heldout.cmdstan.draws import Draws, read_chains
from heldout.cmdstan.messages import quote
from heldout.cmdstan.process import call
from heldout.config.settings import Sampler
from heldout.core import progress
from heldout.core.errors import HeldoutError
from heldout.core.files import require_unchanged, to_json
from heldout.core.scratch import Scratch
from heldout.criteria.controls import MAX_QUADRATIC_PARAMETERS
from heldout.design.plan import Plan
from heldout.language import syntax
from heldout.language.parser import parse_program
from heldout.language.values import declared_size

_PROGRESS_STEPS = 100  # a chain
_PROGRESS_LINES = re.compile(r"(?:(Iteration: .*\n))+")  # the last of them is enough for the log


def sample_posterior(plan: Plan, data: Mapping[str, Any], executable: str, threads: int) -> Draws:
    """The draws that `cmdstanpy.CmdStanModel.sample` gives with the same settings and seed.

    cmdstanpy itself would hold all that a program prints in memory.
    """
    return run_chains(plan, data, executable, threads, plan.request.model.sampler)


def run_chains(
    plan: Plan,
    data: Mapping[str, Any],
    executable: str,
    threads: int,
    sampler: Sampler,
    starts: Sequence[str] = (),
    first_id: int = 1,
) -> Draws:
    """`starts` has each chain's initial values as JSON, in place of the sampler's own."""
    chains, program = range(first_id, first_id + sampler.chains), parse_program(plan.user_program)
    keep_positions, constrained = _has_few_parameters(program, data), has_constraints(program)
    iterations = sampler.iter_warmup + sampler.iter_sampling
    refresh = 1 if constrained else max(iterations // _PROGRESS_STEPS, 1)
    consoles = {chain: SamplerConsole() for chain in chains}
    if isinstance(sampler.inits, dict):
        starts = starts or [to_json(sampler.inits)] * sampler.chains
    progress.advance(total=sampler.chains * iterations)
    with Scratch() as scratch:
        Path(scratch, "data.json").write_text(to_json(data))
        shared = [*_method(sampler), "data", "file=data.json"]
        shared += ["random", f"seed={plan.request.seed}"]

        def run(chain: int) -> tuple[int, bytes]:
            def listen(text: bytes) -> None:
                before = consoles[chain].iteration
                consoles[chain].feed(text)
                progress.advance(consoles[chain].iteration - before)

            init = f"init{chain}.json" if starts else sampler.inits
            if starts:
                Path(scratch, str(init)).write_text(starts[chain - first_id])
            own = [f"init={init}"] * (init is not None) + [f"id={chain}"]
            # All digits, since the draws are read back as initial values.
            own += ["output", f"file={chain}.csv", "sig_figs=17", f"refresh={refresh}"]
            own += [f"diagnostic_file=positions{chain}.csv"] * keep_positions
            return call(executable, shared + own, scratch, listen=listen)

        pool = ThreadPoolExecutor(min(threads, sampler.chains_at_once))
        try:
            codes, printed = zip(*pool.map(run, chains), strict=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        print(console := _PROGRESS_LINES.sub(r"\1", b"".join(printed).decode(errors="replace")))
        messages = quote(console, plan.user_program)
        if any(codes):
            raise HeldoutError(
                f"the sampler failed.{messages or ' ' + console[-600:]}\nCheck the data against "
                "the declarations, the parameters' bounds and the priors, or set "
                "`sampler: {inits: ...}`."
            )
        positions = [f"{scratch}/positions{chain}.csv" for chain in chains if keep_positions]
        draws = read_chains([f"{scratch}/{chain}.csv" for chain in chains], positions)
    broken = [each.at_constraint for each in consoles.values()]
    if constrained and all(len(each) == sampler.iter_sampling for each in broken):
        found = np.array(broken)[:, :: sampler.thin] & (draws["divergent__"][0] > 0)
        draws = replace(draws, at_constraint=np.flatnonzero(found).tolist())
    return replace(draws, messages=messages)


def has_constraints(program: syntax.Program) -> bool:
    """Whether a transformed parameter may reject a step."""
    transformed = syntax.declarations(program.transformed_parameters).values()
    return any(node.type != node.type.unconstrained() for node in transformed)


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


def _has_few_parameters(program: syntax.Program, data: Mapping[str, Any]) -> bool:
    """Few enough for control variates, which want the unconstrained draws."""
    declared = syntax.declarations(program.parameters).values()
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
