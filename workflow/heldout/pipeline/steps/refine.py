"""Check and refine the refits, then score every unit."""

from dataclasses import asdict
from typing import Any

import numpy as np

from heldout.core.files import write_json
from heldout.criteria.logspace import logmeanexp
from heldout.design.schemes import FULL, Posterior
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted
from heldout.refit.estimate import CvEstimate
from heldout.refit.predictions import Predictor
from heldout.refit.refinement import Refinement, first_posteriors
from heldout.refit.warm_start import WarmStart
from heldout.results.records import RefitSummary

# The budget of sampler iterations for refinement: the greater of these multiples.
_TIMES_FIRST_REFITS = 3
_TIMES_FULL_FIT = 100
_TIMES_IF_ASKED = 10


def run(job: Job) -> None:
    model = Fitted(job.paths)
    refitter, samples = model.refitter(WarmStart.load(job.paths.warm_start)), model.samples()
    findings, scheme = model.findings, model.scheme
    refinement = Refinement(
        refitter, samples, model.refitted, findings.bridged, findings.partial, job.threads
    )
    result: dict[str, Any] = {"refits": None}
    links = {}
    if model.plan.cv["refit"] != "none":
        p_waic = np.array(model.estimates["p_waic"])
        asked = model.plan.cv["mcse"]
        wanted = max(0.1, 0.01 * float(np.sqrt(p_waic.sum()))) if asked == "auto" else asked
        first = sum(
            refitter.size(refitter.first_request(s)).iterations
            for s in first_posteriors(scheme, model.refitted)
        )
        sampler = model.plan.request["sampler"]
        fit = sampler["chains"] * (sampler["iter_warmup"] + sampler["iter_sampling"])
        budget = max(_TIMES_FIRST_REFITS * first, _TIMES_FULL_FIT * fit)
        estimate = refinement.run(
            p_waic, wanted, budget * (1 if asked == "auto" else _TIMES_IF_ASKED)
        )
        links = {p: found for p, found in estimate.links.items() if not refinement.is_broken(p)}
        result = {
            "units": _score_units(model, refinement, estimate),
            "mcse": estimate.total_mcse,
            "refits": asdict(_summarise(refinement, estimate, wanted)),
        }
    if model.replicate_order and model.roles.predictive:
        replicates = model.draws[model.roles.predictive].reshape(-1, model.draws.count)
        observed = np.ravel(model.data[model.roles.response[0]], order="F").astype(float)
        predictor = Predictor(refitter, samples, replicates, model.replicate_order[0])
        result["predictions"] = predictor.predict(observed, links, model.plan.request["seed"])
    stored = {refitter.setup.store: sorted(set(map(str, refinement.used)))}
    print(result["refits"])
    write_json(job.paths.refined, result | {"key": model.plan.keys["folds"], "stored": stored})


def _score_units(
    model: Fitted, refinement: Refinement, estimate: CvEstimate
) -> list[dict[str, Any]]:
    rows = []
    for u, unit in enumerate(model.scheme.units):
        row: dict[str, Any] = {"method": "psis", "status": "ok"}
        if u not in refinement.by_psis:
            health = refinement.health_of(u)
            own = refinement.samples.log_lik(Posterior(unit.out), unit.scored)
            row = {
                "method": "refit",
                "status": "ok" if refinement.is_sound(u, estimate) else "failed",
                "rhat": max((h.rhat for h in health), default=np.nan),
                "ess": min((h.ess for h in health), default=np.nan),
                "divergences": sum(h.divergences for h in health),
                "draws": refinement.draws_of(u),
            }
            if row["status"] == "ok":
                row["elpd_plain"] = float(logmeanexp(own))
        if row["status"] == "ok":
            row |= {"elpd_exact": estimate.elpd[u], "mcse_exact": estimate.mcse[u]}
        rows.append(row)
    return rows


def _summarise(refinement: Refinement, estimate: CvEstimate, wanted: float) -> RefitSummary:
    samples = refinement.samples
    return RefitSummary(
        runs=len(refinement.used),
        intermediate=sum(len(ladder) - 2 for ladder in refinement.ladders.values()),
        draws=sum(
            samples.count(posterior) for posterior in list(samples.runs) if posterior != FULL
        ),
        extra_full_draws=sum(run.count for run in samples.runs[FULL]),
        cold_checks=refinement.cold_checks,
        unbridged=sum(
            all(estimate.links[p][0].one_sided for p in samples.scheme.units[u].paths)
            for u in refinement.refitted
        ),
        controlled=samples.controlled,
        unsmoothed=estimate.unsmoothed,
        wanted_mcse=wanted,
        met=estimate.total_mcse <= wanted,
    )
