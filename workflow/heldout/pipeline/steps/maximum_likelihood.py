from dataclasses import asdict

import numpy as np

from heldout.cmdstan.draws import initial_values
from heldout.core.files import write_json
from heldout.fit.maximum_likelihood import MAX_AIC_PARAMETERS, Maximum, NoMaximum, maximise
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.fitted import Fitted
from heldout.refit.runner import Scratch
from heldout.refit.warm_start import inverse_metric

_STARTS = 4


def run(job: Job) -> None:
    model = Fitted(job.paths)
    try:
        result = asdict(find_maximum(model))
    except NoMaximum as reason:
        result = {"reason": str(reason)}
    print(result)
    write_json(job.paths.maximum, result | {"key": model.plan.keys["audit"]})


def find_maximum(model: Fitted) -> Maximum:
    reading, findings = model.reading, model.findings
    entries = model.scheme.order.tolist()
    if not (findings.factorises and model.plan.divides) or findings.weighted:
        raise NoMaximum("The likelihood was not shown to be the sum of the entries of log_lik.")
    if unused := [
        n for n in reading.parameters if n not in reading.log_lik_reads and n in model.draws.spans
    ]:
        raise NoMaximum(
            f"The likelihood does not involve {unused[0]}, so counting parameters means nothing "
            "here."
        )
    if reading.is_mixture and not findings.discrete:
        raise NoMaximum(
            "The likelihood of a continuous mixture is in general unbounded or singular."
        )
    names, values = model.draws.take(reading.parameters, model.draws.spread(200))
    with Scratch() as scratch:
        evaluator = model.evaluator(scratch)
        gradients = model.gradients(evaluator, 2 if len(names) > 2 * MAX_AIC_PARAMETERS else 200)
        count = gradients.shape[1]
        if count > MAX_AIC_PARAMETERS or count >= len(entries):
            raise NoMaximum(f"{count} parameters are too many for {len(entries)} points.")
        nothing = evaluator.log_prob(evaluator.holding([], with_model=False), jacobian=False)
        if nothing is None or nothing[:, 0].any():
            raise NoMaximum(
                "The program adds to the target outside its model block, so priors cannot be "
                "left out."
            )
        starts = initial_values(names, values[np.linspace(0, len(values) - 1, _STARTS).astype(int)])
        return maximise(evaluator, entries, starts, values.std(axis=0), inverse_metric(gradients))
