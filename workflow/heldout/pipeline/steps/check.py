"""All models are valid and predict one outcome. Results of other inputs are withdrawn."""

from collections.abc import Sequence

from heldout.core.files import digest, read_json_if_whole, write_text
from heldout.design.outcome import require_same_outcome
from heldout.pipeline.plan import Plan
from heldout.pipeline.steps import Job


def require_comparable(plans: Sequence[Plan]) -> None:
    rows = {plan.name: plan.design["number"] for plan in plans}
    require_same_outcome({plan.name: plan.outcome for plan in plans}, rows)


def inputs_digest(plans: Sequence[Plan]) -> str:
    return digest([(plan.name, plan.keys["folds"]) for plan in plans])


def run(job: Job) -> None:
    plans = [Plan.load(paths.plan) for paths in job.models]
    current = inputs_digest(plans)
    if read_json_if_whole(job.project.run).get("inputs_digest") != current:
        job.withdraw_results()
    require_comparable(plans)
    write_text(job.project.checked, current)
