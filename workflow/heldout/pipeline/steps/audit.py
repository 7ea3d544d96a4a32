from heldout.audit.auditor import audit, complete
from heldout.audit.findings import Findings
from heldout.pipeline.steps import Job
from heldout.store.entries import fit_files, has_fit
from heldout.store.fits import load_fit, save_fit


def run(job: Job) -> None:
    model, plan, folder = job.model, job.model.plan, job.model.scored_draws
    if plan.account:
        if not has_fit(folder):
            executable = model.executable(plan.fold_program)
            save_fit(folder, complete(plan, model.data, load_fit(model.fit_folder), executable))
        job.receipt.sealed += map(str, fit_files(folder))

    def make() -> Findings:
        return audit(plan, model.data, load_fit(folder), model.executable(plan.fold_program))

    print(*model.keep(Findings, plan.keys.audit, make).notes, sep="\n")
