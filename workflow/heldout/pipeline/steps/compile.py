from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.toolchain import Toolchain
from heldout.core.files import write_text
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    program = job.paths.program(job.argument).read_text("utf-8")
    executable = compile_program(Toolchain.load(job.project.toolchain), program)
    write_text(job.paths.executable(job.argument), str(executable))
