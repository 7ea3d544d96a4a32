import platform
from importlib.metadata import version

import yaml

from heldout.core.files import to_json
from heldout.core.records import load_record
from heldout.pipeline.steps import Job
from heldout.report.exports import write_latex, write_markdown
from heldout.results.comparison import MAIN_METHOD, compare_run
from heldout.results.records import RunRecord, Scored
from heldout.results.schema import CRITERIA, POINTWISE
from heldout.results.tables import read_table, write_table
from heldout.results.version import FORMAT_VERSION

_LIBRARIES = ("heldout", "cmdstanpy", "snakemake", "numpy", "pandas")


def run(job: Job) -> None:
    results, config = job.project.results, job.stamp.content.in_force
    job.rest_on("criteria")
    scored = load_record(job.project.scored, Scored)
    criteria, pointwise = (read_table(results / table.file_name) for table in (CRITERIA, POINTWISE))
    comparison, headline = compare_run(criteria, pointwise, scored.task, scored.models)
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    record = RunRecord(
        format_version=FORMAT_VERSION,
        seed=config["seed"],
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        versions=versions | {"cmdstan": job.models[0].toolchain.version},
        headline=headline,
        main_method=MAIN_METHOD[scored.task.refit].name,
        **vars(scored),
    )
    job.publish(
        {
            results / "comparison.csv": lambda path: write_table(path, comparison),
            results / "comparison.md": lambda path: write_markdown(path, comparison),
            results / "comparison.tex": lambda path: write_latex(path, comparison),
            job.project.run: lambda path: path.write_text(to_json(record, indent=1)),
        }
    )
