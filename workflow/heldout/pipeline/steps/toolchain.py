from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.core.files import file_digest
from heldout.core.records import save_record
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    job.withdraw(summary=True, posterior=lambda _: False)
    print(toolchain := ensure_toolchain())
    own_flags = f"{toolchain.home}/make/local"
    job.receipt.digests[own_flags] = file_digest(own_flags) or ""
    save_record(job.project.toolchain, toolchain)
