from heldout.audit.auditor import audit
from heldout.audit.findings import Findings
from heldout.core import progress
from heldout.pipeline.steps import Job
from heldout.store.fits import load_fit


def run(job: Job) -> None:
    model, plan, folder = job.model, job.model.plan, job.model.scored_draws()
    progress.begin("likelihood at the draws")
    model.complete_draws()
    progress.begin("audit")

    def make() -> Findings:
        return audit(plan, model.data, load_fit(folder), model.executable(plan.fold_program))

    print(*model.keep(Findings, plan.keys.audit, make).notes, sep="\n")
