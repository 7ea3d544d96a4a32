from dataclasses import replace

from heldout.fit.sampling import read_supplied, sample_posterior
from heldout.pipeline.receipts import Costs
from heldout.pipeline.resources import costs_after
from heldout.pipeline.steps import Job
from heldout.store.entries import Entry, fit_files, has_fit
from heldout.store.fits import load_fit, save_fit
from heldout.store.migration import adopt_fit


def run(job: Job) -> None:
    model, plan, folder = job.model, job.model.plan, job.model.fit_folder
    if not (has_fit(folder) or adopt_fit(job.project.store, folder)):
        if plan.fit_files:
            save_fit(folder, read_supplied(plan))
        else:
            executable = model.executable(plan.user_program)
            save_fit(folder, sample_posterior(plan, model.data, executable, job.threads))
    draws = load_fit(folder)
    Entry(folder).label_once(f"model '{plan.name}', {draws.count:,} draws")
    job.receipt.sealed += map(str, fit_files(folder))
    guess = costs_after(model.paths, "stan_data") or Costs()
    job.receipt.costs = replace(
        guess,
        # A likelihood that is taken from the model block is added later.
        fit_bytes=draws.values.nbytes + guess.fit_bytes * bool(plan.account),
        seconds_per_iteration=draws.seconds_per_iteration,
    )
