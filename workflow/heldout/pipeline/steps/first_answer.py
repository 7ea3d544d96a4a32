"""The models score the same units. Show PSIS and the refits' cost before any refit starts."""

import numpy as np

from heldout.core.files import write_text
from heldout.criteria.totals import standard_error
from heldout.design.schemes import describe_task
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.comparable import require_same_units
from heldout.pipeline.steps.fitted import Fitted
from heldout.refit.jobs import duration, seconds_a_fold
from heldout.refit.refinement import first_posteriors


def run(job: Job) -> str:
    models = [Fitted(paths) for paths in job.models]
    require_same_units(models)
    lags = describe_task(models[0].plan.cv, None).lags
    width = max(5, *(len(model.plan.name) for model in models))
    lines = [f"{'model':{width}}  {'elpd_psis':>10} {'se':>7}  high k  refits  likely CPU"]
    for model in models:
        elpd = np.array(model.estimates["elpd"]) + model.log_jacobian
        high = np.sum(~(np.array(model.estimates["pareto_k"]) <= model.estimates["k_threshold"]))
        folds = len(first_posteriors(model.scheme, model.refitted))
        seconds = folds * seconds_a_fold(model.draws.seconds_per_iteration, len(model.scheme.folds))
        figures = f"{elpd.sum():10.1f} {standard_error(elpd, lags):7.1f}  {high:6d}  {folds:6d}"
        lines.append(
            f"{model.plan.name:{width}}  {figures}  {duration(seconds) if folds else '':>10}"
        )
    write_text(job.project.first_answer, "")
    return (
        "A first answer from PSIS, and the refits to come (refinement may add more):\n"
        + "\n".join(lines)
    )
