from heldout.cmdstan.toolchain import Toolchain
from heldout.core.files import read_json, read_json_if_whole, write_json, write_text
from heldout.pipeline.plan import STAGES
from heldout.pipeline.prepare import prepare
from heldout.pipeline.steps import Job


def run(job: Job) -> None:
    paths = job.paths
    job.withdraw_results()
    prepared = prepare(read_json(paths.request), Toolchain.load(job.project.toolchain))
    write_json(paths.data, prepared.data)
    for kind, text in prepared.programs.items():
        write_text(paths.program(kind), text)
    keys, earlier = prepared.plan.keys, read_json_if_whole(paths.made_from)
    for stage in STAGES:
        # Snakemake's own comparison would not do: it skips every job that lies beyond an
        # `ancient` input of a job that is to run, and looks only for their missing outputs.
        if keys[stage] != earlier.get(stage):
            for stale in paths.products(stage):
                stale.unlink(missing_ok=True)
        write_text(paths.key(stage), keys[stage])
    write_json(paths.made_from, keys)
    prepared.plan.save(paths.plan)
    print(prepared.plan.roles)
