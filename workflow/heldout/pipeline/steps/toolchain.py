from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    job.withdraw_results()
    toolchain = ensure_toolchain()
    print(toolchain)
    toolchain.save(job.project.toolchain)
