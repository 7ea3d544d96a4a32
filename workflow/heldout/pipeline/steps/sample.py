from pathlib import Path

from heldout.cmdstan.draws import Draws
from heldout.core.files import write_json, write_text
from heldout.fit.sampling import read_supplied, sample_posterior
from heldout.language.parser import parse_program
from heldout.pipeline.plan import Plan
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    paths, plan = job.paths, Plan.load(job.paths.plan)
    store = paths.stored_fit(plan.keys["fit"])
    if not _is_stored(store):
        program, messages = paths.program("user").read_text("utf-8"), ""
        if plan.fit_files:
            draws = read_supplied(plan.fit_files, parse_program(program))
        else:
            executable = paths.executable("user").read_text("utf-8")
            seed, sampler = plan.request["seed"], plan.request["sampler"]
            draws, messages = sample_posterior(
                executable, program, paths.data, seed, sampler, job.threads
            )
        write_text(store / "messages.txt", messages)
        draws.save(store)
    draws = Draws.load(store)
    facts = {"bytes": draws.values.nbytes, "seconds_per_iteration": draws.seconds_per_iteration}
    files = ["columns.json", "messages.txt", "values.npy"]
    write_json(paths.fit, facts | {"key": plan.keys["fit"], "stored": {str(store): files}})


def _is_stored(store: Path) -> bool:
    try:
        Draws.load(store)
    except (OSError, ValueError, EOFError):
        return False
    return (store / "messages.txt").exists()
