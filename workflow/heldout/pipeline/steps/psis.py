from heldout.fit.estimates import FitEstimates, estimate_from_fit
from heldout.pipeline.steps import Job
from heldout.refit.scoring import RefitScores, score_without_refits


def run(job: Job) -> None:
    model = job.model
    model.keep(FitEstimates, model.plan.keys.audit, lambda: estimate_from_fit(model.fitted))
    if not model.is_refitted:
        model.keep(
            RefitScores, model.plan.keys.refinement, lambda: score_without_refits(model.fitted)
        )
