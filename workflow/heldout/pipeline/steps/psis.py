"""All that the full fit alone tells: LPPD, WAIC, PSIS and convergence."""

from dataclasses import asdict

import numpy as np

from heldout.core.files import write_json
from heldout.criteria.diagnostics import ess_bulk, ess_tail, rhat, split_rhat
from heldout.criteria.psis import k_threshold, pointwise_psis
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted
from heldout.results.records import FitSummary

_BLOCK = 128
MAX_RHAT = 1.02
MIN_ESS = 100
MAX_DIVERGENT = 0.001


def run(job: Job) -> None:
    model = Fitted(job.paths)
    samples, units = model.samples(), model.scheme.units
    shape = (-1, *samples.full_log_lik.shape[1:])
    held_out = samples.held_out(unit.out for unit in units)
    blocks = []
    for start in range(0, len(units), _BLOCK):
        block = units[start : start + _BLOCK]
        scored = np.reshape([samples.of_fit(unit.scored) for unit in block], shape)
        removed = np.reshape([next(held_out) for _ in block], shape)
        blocks.append(asdict(pointwise_psis(scored, removed)) | {"rhat": split_rhat(scored)})
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    facts = {
        "key": model.plan.keys["audit"],
        "k_threshold": k_threshold(model.draws.count),
        "fit": asdict(_summarise_fit(model, columns["rhat"])),
    }
    write_json(job.paths.estimates, columns | facts)


def _summarise_fit(model: Fitted, log_lik_rhat: np.ndarray) -> FitSummary:
    draws = model.draws
    variables = [name for name in ("lp__", *model.reading.parameters) if name in draws.spans]
    names = [column for name in variables for column in draws.columns[draws.spans[name]]]
    rhats, bulk, tail = (
        np.concatenate([f(draws[name]) for name in variables]) for f in (rhat, ess_bulk, ess_tail)
    )
    rhats = np.append(rhats, log_lik_rhat.max())
    worst = [*names, model.roles.log_lik][int(np.argmax(rhats))]
    name, *indices = worst.split(".")
    worst = name + f"[{','.join(indices)}]" * bool(indices)
    divergences = int(draws["divergent__"].sum())
    problems = []
    if not rhats.max() <= MAX_RHAT:
        problems.append(f"R-hat is {rhats.max():.2f} for {worst}")
    if not bulk.min() >= MIN_ESS:
        problems.append(f"the least effective sample size is {bulk.min():.0f}")
    if divergences > MAX_DIVERGENT * draws.count:
        problems.append(f"{divergences} transitions diverged")
    if np.ptp(draws["lp__"][0], axis=1).min() == 0:
        problems.append("a chain never moved")

    def number(value: float) -> float | None:
        return float(value) if np.isfinite(value) else None

    return FitSummary(
        chains=draws.values.shape[1],
        draws=draws.count,
        max_rhat=number(rhats.max()),
        worst_variable=worst,
        min_ess_bulk=number(bulk.min()),
        min_ess_tail=number(tail.min()),
        divergences=divergences,
        max_treedepth_hits=int(
            (draws["treedepth__"] >= model.plan.request["sampler"]["max_treedepth"]).sum()
        ),
        problems=problems,
        supplied=bool(model.plan.fit_files),
    )
