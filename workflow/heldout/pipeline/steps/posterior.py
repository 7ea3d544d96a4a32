"""Save the full fit for ArviZ."""

import numpy as np

from heldout.core.files import replacing
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted
from heldout.results.posterior import write_posterior


def run(job: Job) -> None:
    model = Fitted(job.paths)
    scheme, roles = model.scheme, model.roles
    if scheme.name == "future":  # its units overlap, and skip the first rows
        units = [
            (model.points.labels[model.findings.point[e[0]]], e) for e in scheme.order[:, None]
        ]
    else:
        units = [(unit.label, scheme.entries(unit.scored)) for unit in scheme.units]
    with replacing(job.paths.posterior) as partial:
        write_posterior(
            partial,
            model.draws,
            log_lik=roles.log_lik,
            predictive=roles.predictive,
            observed={name: model.data[name] for name in roles.response},
            units=units,
            log_jacobian=np.array(model.findings.log_jacobian),
        )
