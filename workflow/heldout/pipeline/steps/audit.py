from heldout.audit.auditor import audit
from heldout.audit.findings import Findings
from heldout.pipeline.steps import Job
from heldout.store.fits import load_fit


def run(job: Job) -> None:
    model, plan = job.model, job.model.plan

    def make() -> Findings:
        executable = model.executable(plan.fold_program)
        return audit(plan, model.data, load_fit(model.fit_folder), executable)

    print(*model.keep(Findings, plan.keys.audit, make).notes, sep="\n")
