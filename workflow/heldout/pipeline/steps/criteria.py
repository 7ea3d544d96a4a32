from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import yaml

from heldout.audit.comparable import require_same_units
from heldout.core.files import digest, to_json
from heldout.fit.maximum_likelihood import Maximum
from heldout.pipeline.environment import versions
from heldout.pipeline.lock import wait_to_report
from heldout.pipeline.models import ModelFiles
from heldout.pipeline.steps import Job
from heldout.refit.scoring import RefitScores
from heldout.report.exports import write_latex, write_markdown
from heldout.results.comparison import compare_run, main_method
from heldout.results.records import RunRecord
from heldout.results.schema import CRITERIA, POINTWISE
from heldout.results.scores import ModelScores, score_tables
from heldout.results.tables import write_table
from heldout.results.version import FORMAT_VERSION


def run(job: Job) -> None:
    wait_to_report(job.project)
    publish_tables(job, job.models, {})


def publish_tables(
    job: Job, files: Sequence[ModelFiles], unfinished: Mapping[str, RefitScores], missing: str = ""
) -> None:
    """For partial results, `unfinished` has scores so far, and `missing` says what they lack."""
    audited = [model.audited for model in files]
    require_same_units(audited)
    same_rows = all(model.fitted_rows == audited[0].fitted_rows for model in audited)
    other_rows = Maximum(reason="The models' likelihoods do not cover the same rows.")
    scores = [
        ModelScores(
            model.audited,
            model.estimates,
            unfinished.get(model.plan.name) or model.load(RefitScores, model.plan.keys.refinement),
            model.load(Maximum, model.plan.keys.audit) if same_rows else other_rows,
            model.plan.name in unfinished,
        )
        for model in files
    ]
    tables, task = score_tables(scores), audited[0].task
    models, config = {each.plan.name: each.record() for each in scores}, job.stamp.content.in_force
    criteria, pointwise = (tables[table.file_name] for table in (CRITERIA, POINTWISE))
    comparison, headline = compare_run(criteria, pointwise, task, models)
    if any(model.task != task for model in audited):
        task = replace(task, refit=config["cv"]["refit"])
    if missing:
        tables = {name: _marked_partial(table) for name, table in tables.items()}
        comparison = _marked_partial(comparison).assign(clear=False)
        headline = f"{missing} So far: {headline}"
    record = RunRecord(
        format_version=FORMAT_VERSION,
        seed=config["seed"],
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        versions=versions(files[0].toolchain),
        toolchain_packages=files[0].toolchain.packages(),
        headline=headline,
        main_method=main_method(task, models).name,
        task=task,
        models=models,
        inputs_digest=digest([(each.plan.name, each.plan.keys.refinement) for each in scores]),
        partial=missing,
    )
    results = job.project.results
    job.publish(
        {results / name: partial(write_table, frame=table) for name, table in tables.items()}
        | {
            results / "comparison.csv": lambda path: write_table(path, comparison),
            results / "comparison.md": lambda path: write_markdown(path, comparison),
            results / "comparison.tex": lambda path: write_latex(path, comparison),
            job.project.run: lambda path: path.write_text(to_json(record, indent=1)),
        }
    )


def _marked_partial(table: pd.DataFrame) -> pd.DataFrame:
    """A column of the user's data may have that name, and then stays."""
    return table if "partial" in table else table.assign(partial=True)
