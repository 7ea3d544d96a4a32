"""All models are valid and predict one outcome. Results of other inputs are withdrawn."""

from heldout.audit.together import check_together
from heldout.design.plan import old_syntax_notice
from heldout.pipeline.steps import Job


def run(job: Job) -> str:
    plans = [model.plan for model in job.models]
    job.withdraw(summary=True, posterior=lambda folder: folder not in job.stamp.content.folders)
    check_together(plans)
    return old_syntax_notice(plans)
