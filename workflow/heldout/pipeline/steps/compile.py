from heldout.core.records import load_record
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    model = job.model
    programs = load_record(model.paths.record("programs", model.stamp.nonce), dict[str, str])
    if program := programs[job.arguments[0]]:  # the user's is not needed once there is a full fit
        model.executable(program)
