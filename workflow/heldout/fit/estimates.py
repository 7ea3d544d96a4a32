"""All that the full fit alone tells: LPPD, WAIC, PSIS and convergence."""

from dataclasses import dataclass

import numpy as np

from heldout.criteria.diagnostics import split_rhat
from heldout.criteria.psis import Psis, is_high_k, k_threshold, pointwise_psis
from heldout.fit.convergence import summarise_fit
from heldout.fit.fitted import FittedModel
from heldout.fit.parameters import ParameterSummaries, summarise_parameters
from heldout.fit.summary import FitSummary

_UNITS_AT_ONCE = 128  # so that no copy of the whole log_lik is made


@dataclass(frozen=True)
class FitEstimates:
    """Arrays hold one value a unit, on the scale that the program sees."""

    lppd: np.ndarray
    p_waic: np.ndarray
    elpd_psis: np.ndarray
    pareto_k: np.ndarray
    missed_weight: np.ndarray  # beyond the draws' reach, by which elpd_psis is likely too high
    rhat: np.ndarray
    k_threshold: float
    summary: FitSummary
    parameters: ParameterSummaries
    seconds_per_iteration: float
    steps: float  # leapfrog steps an iteration
    size: int  # columns of parameters

    @property
    def high_k(self) -> np.ndarray:
        return is_high_k(self.pareto_k, self.k_threshold)


def _derived(model: FittedModel) -> list[str]:
    """The user's transformed parameters and generated quantities, but for those that are scored."""
    roles = model.plan.roles
    others = {*model.reading.parameters, roles.log_lik, roles.predictive}
    own = (n for n in model.draws.spans if not (n.endswith("__") or n.startswith(roles.prefix)))
    return [name for name in own if name not in others]


def estimate_from_fit(model: FittedModel) -> FitEstimates:
    likelihood, units, draws = model.likelihood, model.scheme.units, model.draws
    shape = (-1, *draws.values.shape[1:])
    held_out = likelihood.held_out(unit.out for unit in units)
    blocks: list[Psis] = []
    rhats = []
    for start in range(0, len(units), _UNITS_AT_ONCE):
        block = units[start : start + _UNITS_AT_ONCE]
        scored = np.reshape([likelihood.of_fit(unit.scored) for unit in block], shape)
        blocks.append(pointwise_psis(scored, np.reshape([next(held_out) for _ in block], shape)))
        rhats.append(split_rhat(scored))
    rhat, plan = np.concatenate(rhats), model.plan
    parameters = summarise_parameters(draws, model.reading.parameters, _derived(model))
    summary = summarise_fit(
        draws,
        parameters,
        {plan.roles.log_lik: rhat.max()},
        plan.request.model.sampler.max_treedepth,
        supplied=bool(plan.fit_files),
    )
    pareto_k = np.concatenate([block.pareto_k for block in blocks])
    # Such a fold allows parameters that the full posterior rules out, so no weights can reach it.
    pareto_k[sorted(model.moved_units)] = np.inf
    return FitEstimates(
        lppd=np.concatenate([block.lppd for block in blocks]),
        p_waic=np.concatenate([block.p_waic for block in blocks]),
        elpd_psis=np.concatenate([block.elpd for block in blocks]),
        pareto_k=pareto_k,
        missed_weight=np.concatenate([block.missed_weight for block in blocks]),
        rhat=rhat,
        k_threshold=k_threshold(draws.count),
        summary=summary,
        parameters=parameters,
        seconds_per_iteration=draws.seconds_per_iteration,
        steps=float(draws["n_leapfrog__"].mean()),
        size=len(model.parameter_columns),
    )
