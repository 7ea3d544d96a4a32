"""The models score the same units. Show PSIS and the refits' cost before any refit starts."""

from heldout.audit.comparable import require_same_units
from heldout.criteria.totals import standard_error
from heldout.pipeline.steps import Job
from heldout.refit.jobs import duration, seconds_a_fold


def run(job: Job) -> str:
    require_same_units([model.audited for model in job.models])
    width = max(5, *(len(model.plan.name) for model in job.models))
    lines = [
        "A first answer from PSIS, and the refits to come (refinement may add more):",
        f"{'model':{width}}  {'elpd_psis':>10} {'se':>7}  high k  refits  likely CPU",
    ]
    for model, estimates in ((files.audited, files.estimates) for files in job.models):
        elpd, scheme = estimates.elpd_psis + model.log_jacobian, model.scheme
        folds = len(scheme.first_posteriors(estimates.to_refit(model.task.refit)))
        seconds = folds * seconds_a_fold(estimates.seconds_per_iteration, len(scheme.folds))
        score = f"{elpd.sum():10.1f} {standard_error(elpd, model.task.lags):7.1f}"
        cost = f"{estimates.high_k.sum():6d}  {folds:6d}  {duration(seconds) if folds else '':>10}"
        lines.append(f"{model.plan.name:{width}}  {score}  {cost}")
    return "\n".join(lines)
