"""Set up a model's refits from its full fit."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from heldout.cmdstan.evaluator import fold_data, json_members
from heldout.core.files import to_json
from heldout.core.scratch import Scratch
from heldout.core.sealed import keep_if_whole
from heldout.design.schemes import FULL
from heldout.fit.fitted import FittedModel
from heldout.fit.sampling import has_constraints
from heldout.language.roles import ordering_data
from heldout.refit.runner import Runner
from heldout.refit.runs import Effort, Refitter, Request, Size
from heldout.refit.warm_start import WarmStart, gradients_for_metric, suits_controls, warm_start

# The step size that Stan adapts under the refits' metric, at the full posterior.
PILOT, _PILOT_SIZE = Request(FULL, Effort.FAR, -1), Size(chains=2, warmup=120, draws=1)
_STEP_SIZE_WITHOUT_PILOT = 0.1  # if Stan gives up on it; a run that this does not suit adapts


def refitter_for(model: FittedModel, warm: WarmStart, executable: str, store: Path) -> Refitter:
    plan, replicates = model.plan, model.replicates
    orders = ordering_data(
        plan.roles.prefix,
        model.scheme.order.tolist(),
        replicates.order.tolist() if replicates else [],
    )
    runner = Runner(
        model=plan.name,
        executable=executable,
        store=str(store),
        data=json_members(fold_data(model.data, plan.roles) | orders),
        metric=to_json({"inv_metric": warm.inverse_metric}),
        starts=warm.starts,
        gradients=warm.gradients_kept,
        constrained=has_constraints(model.reading.original),
    )
    sampler, before = plan.request.model.sampler, replicates.before if replicates else None
    return Refitter(runner, model.scheme, plan.roles, warm, sampler, plan.request.seed, before)


def tune(model: FittedModel, executable: str, store: Path) -> WarmStart:
    draws, parameters = model.draws, list(model.reading.parameters)
    size = sum(len(draws[name]) for name in parameters)
    controls = suits_controls(model.reading.original, size, int(draws["divergent__"].sum()))
    count = draws.count if controls else gradients_for_metric(size)
    with Scratch() as scratch:
        gradients = model.gradients(model.evaluator(executable, scratch), count)
    controls = controls and len(gradients) == count
    warm = warm_start(
        draws, parameters, model.plan.roles.log_lik, model.scheme, gradients, controls
    )
    refitter = refitter_for(model, warm, executable, store)
    if not keep_if_whole(refitter.path(PILOT)):
        refitter.runner.run(refitter.order(PILOT, _PILOT_SIZE))
    pilot = refitter.load(PILOT)
    if not pilot.count:
        return replace(warm, step_size=_STEP_SIZE_WITHOUT_PILOT)
    return replace(warm, step_size=float(np.exp(np.log(pilot.column("stepsize__")).mean())))
