"""Save the full fit for ArviZ."""

from functools import partial

from heldout.pipeline.steps import Job
from heldout.results.posterior import write_posterior
from heldout.results.posterior_layout import layout_of


def run(job: Job) -> None:
    model = job.model.fitted
    write = partial(write_posterior, draws=model.draws, layout=layout_of(model))
    job.publish({job.model.paths.posterior: write})
