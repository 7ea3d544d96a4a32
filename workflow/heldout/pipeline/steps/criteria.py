import platform
from functools import partial
from importlib.metadata import version

import yaml

from heldout.audit.comparable import require_same_units
from heldout.core.files import digest, to_json
from heldout.fit.maximum_likelihood import Maximum
from heldout.pipeline.steps import Job
from heldout.refit.scoring import RefitScores
from heldout.report.exports import write_latex, write_markdown
from heldout.results.comparison import MAIN_METHOD, compare_run
from heldout.results.records import RunRecord
from heldout.results.schema import CRITERIA, POINTWISE
from heldout.results.scores import ModelScores, score_tables
from heldout.results.tables import write_table
from heldout.results.version import FORMAT_VERSION

_LIBRARIES = ("heldout", "cmdstanpy", "snakemake", "numpy", "pandas")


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
    tables, task = score_tables(scores), audited[0].task
    models, config = {each.plan.name: each.record() for each in scores}, job.stamp.content.in_force
    criteria, pointwise = (tables[table.file_name] for table in (CRITERIA, POINTWISE))
    comparison, headline = compare_run(criteria, pointwise, task, models)
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    record = RunRecord(
        format_version=FORMAT_VERSION,
        seed=config["seed"],
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        versions=versions | {"cmdstan": job.models[0].toolchain.version},
        headline=headline,
        main_method=MAIN_METHOD[task.refit].name,
        task=task,
        models=models,
        inputs_digest=digest([(each.plan.name, each.plan.keys.refinement) for each in scores]),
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
