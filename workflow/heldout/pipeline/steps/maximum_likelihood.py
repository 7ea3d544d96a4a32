from heldout.core.scratch import Scratch
from heldout.fit.maximum_likelihood import Maximum, find_maximum
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    model, plan = job.model, job.model.plan

    def make() -> Maximum:
        with Scratch() as scratch:
            evaluator = model.fitted.evaluator(model.executable(plan.fold_program), scratch)
            return find_maximum(model.fitted, evaluator)

    print(model.keep(Maximum, plan.keys.audit, make))
