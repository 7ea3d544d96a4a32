"""Save the full fit for ArviZ."""

from functools import partial

import numpy as np

from heldout.pipeline.steps import Job
from heldout.results.posterior import write_posterior


def run(job: Job) -> None:
    model = job.model.fitted
    roles = model.plan.roles
    write = partial(
        write_posterior,
        draws=model.draws,
        log_lik=roles.log_lik,
        predictive=roles.predictive,
        observed={name: model.data[name] for name in roles.response},
        units=model.disjoint_units,
        log_jacobian=np.array(model.findings.log_jacobian),
    )
    job.publish({job.model.paths.posterior: write})
