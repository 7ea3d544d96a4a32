import shutil
from pathlib import Path

from heldout.core.files import to_json
from heldout.core.records import save_record
from heldout.core.sealed import write_sealed
from heldout.pipeline.prepare import prepare
from heldout.pipeline.receipts import Costs
from heldout.pipeline.steps import Job

_BYTES_A_DRAWN_POINT = 24  # its log_lik, its replicate and a transformed parameter


def run(job: Job) -> None:
    model, paths, stamp = job.model, job.model.paths, job.model.stamp
    job.withdraw(summary=True, posterior=job.folder.__eq__)
    prepared = prepare(stamp.content, model.toolchain, stamp.code)
    plan, data = prepared.plan, to_json(prepared.data).encode()
    print(plan.roles)
    job.require_current()
    keys = (stamp.nonce, *vars(plan.keys).values())
    for outdated in (path for path in paths.records.glob("*") if not path.name.endswith(keys)):
        (shutil.rmtree if outdated.is_dir() else Path.unlink)(outdated)

    fit = job.project.store.fit(plan.keys.fit)
    is_sampled = plan.fit_files or fit.exists() or job.project.store.released(fit.name)
    programs = {"user": "" if is_sampled else plan.user_program, "fold": plan.fold_program}
    records = {
        paths.record("plan", stamp.nonce): plan,
        paths.record("programs", stamp.nonce): programs,
        paths.record("build", stamp.nonce): prepared.build,
    }
    for path, record in records.items():
        save_record(path, record)
    write_sealed(data_path := paths.record("data", plan.keys.audit), data)

    sampler = plan.request.model.sampler
    values = sampler.chains * sampler.draws_a_chain * (plan.entries or len(plan.rows))
    job.receipt.costs = Costs(data_bytes=len(data), fit_bytes=_BYTES_A_DRAWN_POINT * values)
    job.receipt.digests |= plan.sources
    job.receipt.sealed += map(str, [*records, data_path])
