from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.core.records import save_record
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    job.withdraw(summary=True, posterior=lambda _: False)
    print(toolchain := ensure_toolchain())
    save_record(job.project.toolchain, toolchain)
