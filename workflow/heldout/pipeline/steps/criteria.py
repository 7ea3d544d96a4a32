from functools import partial

from heldout.audit.comparable import require_same_units
from heldout.core.files import digest
from heldout.core.records import save_record
from heldout.fit.maximum_likelihood import Maximum
from heldout.pipeline.steps import Job
from heldout.refit.scoring import RefitScores
from heldout.results.records import Scored
from heldout.results.scores import ModelScores, score_tables
from heldout.results.tables import write_table


def run(job: Job) -> None:
    audited = [model.audited for model in job.models]
    require_same_units(audited)
    same_rows = all(model.fitted_rows == audited[0].fitted_rows for model in audited)
    other_rows = Maximum(reason="The models' likelihoods do not cover the same rows.")
    scores = [
        ModelScores(
            model.audited,
            model.estimates,
            model.load(RefitScores, model.plan.keys.refinement),
            model.load(Maximum, model.plan.keys.audit) if same_rows else other_rows,
        )
        for model in job.models
    ]
    tables = score_tables(scores).items()
    job.publish({job.project.results / name: partial(write_table, frame=t) for name, t in tables})
    records = {each.plan.name: each.record() for each in scores}
    inputs = digest([(each.plan.name, each.plan.keys.refinement) for each in scores])
    save_record(job.project.scored, Scored(audited[0].task, records, inputs))
    job.receipt.sealed.append(str(job.project.scored))
