"""Check and refine the refits, then score every unit."""

from heldout.core.sealed import keep_if_whole
from heldout.pipeline.steps import Job
from heldout.refit.scoring import RefitScores, score_by_refits, score_without_refits
from heldout.refit.tuning import refitter_for
from heldout.refit.warm_start import WarmStart
from heldout.store.entries import FOLD_PROGRAM


def run(job: Job) -> None:
    model, plan = job.model, job.model.plan

    def make() -> RefitScores:
        if not plan.request.cv.refits:
            return score_without_refits(model.fitted)
        warm, executable = (
            model.load(WarmStart, plan.keys.audit),
            model.executable(plan.fold_program),
        )
        refitter = refitter_for(model.fitted, warm, executable, model.refit_folder)
        return score_by_refits(model.fitted, model.estimates, refitter, job.threads)

    scores = model.keep(
        RefitScores, plan.keys.refinement, make, lambda found: all(map(keep_if_whole, found.runs))
    )
    print(scores.summary)
    job.receipt.sealed += [*scores.runs, str(model.refit_folder / FOLD_PROGRAM)]
