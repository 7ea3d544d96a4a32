"""The models score the same units. Show PSIS, convergence and the cost before any refit starts."""

from tabulate import tabulate

from heldout.audit.comparable import require_same_units
from heldout.core.records import save_record
from heldout.criteria.totals import standard_error
from heldout.fit.extension import disagreement
from heldout.pipeline.models import ModelFiles
from heldout.pipeline.monitor import span
from heldout.pipeline.steps import Job
from heldout.refit.budget import units_to_refit
from heldout.refit.forecast import forecast

_HEADINGS = ("model", "elpd_psis", "se", "high k", "R-hat", "ESS", "divergent", "refits", "CPU")


def run(job: Job) -> str:
    require_same_units([model.audited for model in job.models])
    sides = ["left"] + ["right"] * (len(_HEADINGS) - 1)
    rows = list(map(_row, job.models))
    table = tabulate(rows, _HEADINGS, "plain", disable_numparse=True, colalign=sides)
    heading = "A first answer from PSIS, the full fit's convergence, and the refits to come:"
    return "\n".join([heading, table, *filter(None, map(_remark, job.models))])


def _row(files: ModelFiles) -> list[str]:
    model, estimates, fit = files.audited, files.estimates, files.estimates.summary
    elpd = estimates.elpd_psis + model.log_jacobian
    request = model.plan.request
    units = units_to_refit(request.cv, estimates)
    folds = len(model.scheme.first_posteriors(units)) if files.is_refitted else 0
    seconds = (0.0, 0.0)
    if files.is_refitted:
        seconds = forecast(request.cv, request.model.sampler, model.scheme, estimates)
    save_record(files.paths.forecast, seconds)
    return [
        model.plan.name,
        f"{elpd.sum():.1f}",
        f"{standard_error(elpd, model.task.lags):.1f}",
        str(estimates.high_k.sum()),
        "?" if fit.max_rhat is None else f"{fit.max_rhat:.2f}",
        "?" if fit.min_ess_bulk is None else f"{fit.min_ess_bulk:.0f}",
        str(fit.divergences),
        str(folds),
        span(*seconds) if seconds[1] else "",
    ]


def _remark(files: ModelFiles) -> str:
    fit, subject = files.estimates.summary, f"Model '{files.plan.name}'"
    if files.plan.request.cv.refits and not files.is_refitted:
        return f"{subject} gets no score. {disagreement(fit)}"
    longer = [f"it was run on to {fit.length} times its length to converge"] * (fit.length > 1)
    remarks = "; ".join(longer + fit.problems)
    return remarks and f"{subject}, full fit: {remarks}."
