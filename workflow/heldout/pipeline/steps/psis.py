from heldout.fit.estimates import FitEstimates, estimate_from_fit
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    model = job.model
    model.keep(FitEstimates, model.plan.keys.audit, lambda: estimate_from_fit(model.fitted))
