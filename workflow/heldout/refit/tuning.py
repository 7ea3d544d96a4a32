"""Set up a model's refits from its full fit."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from heldout.cmdstan.draws import POSITIONS, initial_values, variable_of
from heldout.cmdstan.evaluator import Evaluator, fold_data, json_members
from heldout.core.scratch import Scratch
from heldout.criteria.blocks import blocks
from heldout.criteria.controls import MAX_QUADRATIC_PARAMETERS
from heldout.criteria.diagnostics import ess_bulk
from heldout.design.schemes import FULL, NOTHING, Posterior, Span
from heldout.fit.coordinates import Coordinates, learn_coordinates
from heldout.fit.fitted import FittedModel
from heldout.fit.main_parameters import main_columns
from heldout.fit.metric import gradients_for_metric, inverse_metric, refit_metric
from heldout.fit.sampling import has_constraints
from heldout.language.roles import ordering_data
from heldout.language.smoothness import is_smooth
from heldout.refit.own_effects import find_own_effects
from heldout.refit.runner import Runner
from heldout.refit.runs import CAREFUL_DELTA, Effort, Refitter, Request, Size, first_draws
from heldout.refit.samples import Slopes
from heldout.refit.warm_start import WarmStart

POOL_SIZE = 256  # draws of the full fit from which chains start
_PILOT_SIZE = Size(chains=3, warmup=60, draws=60)
_STEP_SIZE_WITHOUT_PILOT = 0.1  # if Stan gives up on it; a run that this does not suit adapts
_WANDERING_DRAWS = 32
_LEVERS = 4  # such as a group's intercept and slope, a common slope and the residual sd


class _Pilot(Refitter):
    """Its runs say how the sampler fares, and report nothing else."""

    def watched(self, request: Request) -> Span:
        return NOTHING

    def gradients(self, request: Request) -> list[int]:
        return []


def refitter_for(model: FittedModel, warm: WarmStart, executable: str, store: Path) -> Refitter:
    plan, replicates, columns = model.plan, model.replicates, model.parameter_columns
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
        metric=[",".join(map(repr, row)) for row in np.atleast_2d(warm.inverse_metric).tolist()],
        starts=warm.starts,
        parameters=len(columns),
        averaged=list(map(columns.index, main_columns(model.draws, model.reading.parameters))),
        constrained=has_constraints(model.reading.original),
    )
    sampler, before = plan.request.model.sampler, replicates.before if replicates else None
    return Refitter(runner, model.scheme, plan.roles, warm, sampler, plan.request.seed, before)


def tune(model: FittedModel, executable: str) -> WarmStart:
    scheme = model.scheme
    with Scratch() as scratch:
        evaluator = model.evaluator(executable, scratch)
        warm = _piloted(model, _from_fit(model, evaluator), executable, Path(scratch))
        if all(warm.is_near(Posterior(fold)) for fold in scheme.folds):
            return warm
        draws = 2 * first_draws(len(scheme.folds))
        own = find_own_effects(model, evaluator, warm.coordinates, draws)
    return replace(warm, own_effects=own)


def _from_fit(model: FittedModel, evaluator: Evaluator) -> WarmStart:
    draws, columns = model.draws, model.parameter_columns
    starts = initial_values(columns, model.parameters(POOL_SIZE))
    count = gradients_for_metric(len(columns))
    gradients = model.gradients(evaluator, count)
    coordinates = _coordinates(evaluator, starts[0], gradients, len(columns))
    positions = coordinates.positions(model.parameters(count), coordinates.known)
    pool = draws.take([model.plan.roles.log_lik], draws.spread(POOL_SIZE))[1].T[model.scheme.order]
    return WarmStart(
        starts=starts,
        running_log_lik=np.vstack([np.zeros(len(starts)), np.cumsum(pool, axis=0)]),
        inverse_metric=refit_metric(gradients, positions, coordinates.known),
        coordinates=coordinates,
        levers=_levers(model, gradients, count),
        # Stein's identity needs a density without jumps; a wall in it shows as divergences.
        suits_controls=is_smooth(model.reading.original) and not draws["divergent__"].any(),
        delta=model.plan.request.model.sampler.adapt_delta,
    )


def _levers(model: FittedModel, gradients: np.ndarray, count: int) -> np.ndarray:
    """By Stein's identity, log_lik varies with a gradient only if it reads that coordinate."""
    paths, likelihood = model.scheme.paths, model.likelihood
    chosen = model.draws.spread(count)
    if len(gradients) < len(chosen) or gradients.shape[1] <= MAX_QUADRATIC_PARAMETERS:
        return np.empty((len(paths), 0), int)
    terms = [term - term.mean(axis=0) for term in (gradients, gradients**2)]
    terms = [term / np.maximum(term.std(axis=0), 1e-150) for term in terms]
    found = []
    for block in blocks((len(paths), gradients.shape[1])):
        log_lik = np.array([likelihood.of_fit(path.scored)[chosen] for path in paths[block]])
        strength = sum((log_lik @ term) ** 2 for term in terms)
        found.append(np.argsort(-strength, axis=1, kind="stable")[:, :_LEVERS])
    return np.concatenate(found)


def _coordinates(
    evaluator: Evaluator, start: str, gradients: np.ndarray, columns: int
) -> Coordinates:
    path = evaluator.wander(start, inverse_metric(gradients, dense=False), _WANDERING_DRAWS)
    parameters, positions = path or (np.empty((0, columns)), gradients[:0])
    return learn_coordinates(parameters[:, :columns], positions)


def _piloted(model: FittedModel, warm: WarmStart, executable: str, store: Path) -> WarmStart:
    """With the step size that Stan adapts under the refits' metric, and how fast it then moves."""
    draws = model.draws
    diverged = (draws["divergent__"].sum() - len(draws.at_constraint)) / draws.count
    for number, delta in enumerate(sorted({warm.delta, max(warm.delta, CAREFUL_DELTA)})):
        warm, request = replace(warm, delta=delta), Request(FULL, Effort.FAR, -1 - number)
        pilot = _Pilot(**vars(refitter_for(model, warm, executable, store)))
        pilot.runner.run(pilot.order(request, _PILOT_SIZE))
        run = pilot.load(request)
        if run.count and not (run.column("divergent__") > 0).any() and not diverged:
            break
    if not run.count:
        steps = float(model.draws["n_leapfrog__"].mean())
        return replace(warm, step_size=_STEP_SIZE_WITHOUT_PILOT, steps=steps)
    efficiency, of_fit = (
        float(np.nan_to_num(ess_bulk(lp), nan=1) / lp.size)
        for lp in (run.column("lp__"), model.draws["lp__"][0])
    )
    return replace(
        warm,
        step_size=float(np.median(run.column("stepsize__"))),
        steps=float(np.median(run.column("n_leapfrog__").mean(axis=1))),
        efficiency=float(np.sqrt(efficiency * of_fit)),  # the pilot alone is too short to tell
        divergent_share=float(diverged),
    )


def slopes_of_fit(model: FittedModel, refitter: Refitter) -> Slopes | None:
    draws, coordinates = model.draws, refitter.warm.coordinates
    with Scratch() as scratch:
        evaluator = model.evaluator(refitter.runner.executable, scratch)
        gradients = model.gradients(evaluator, draws.count)
    if len(gradients) < draws.count:
        return None
    if POSITIONS in draws.spans:  # these cover a simplex or an ordered vector too
        every = np.arange(gradients.shape[1])
        return Slopes(gradients, draws[POSITIONS].reshape(-1, draws.count).T, every, every)
    known = coordinates.known
    names = [variable_of(model.parameter_columns[column]) for column in coordinates.column[known]]
    positions = coordinates.positions(model.parameters(draws.count), known)
    return Slopes(gradients, positions, known, np.unique(names, return_inverse=True)[1])
