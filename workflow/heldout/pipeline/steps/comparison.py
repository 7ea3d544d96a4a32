import platform
from dataclasses import asdict
from importlib.metadata import version

import msgspec
import yaml

from heldout.core.files import read_json, replacing, write_json
from heldout.pipeline.steps import Job
from heldout.report.exports import write_latex, write_markdown
from heldout.results.comparison import MAIN_METHOD, compare_run
from heldout.results.records import FORMAT_VERSION, ModelRecord, RunRecord, Task
from heldout.results.tables import read_table, write_table

_LIBRARIES = ("heldout", "cmdstanpy", "snakemake", "numpy", "pandas")


def run(job: Job) -> None:
    results, scored = job.project.results, read_json(job.project.scored)
    task = msgspec.convert(scored["task"], Task)
    models = msgspec.convert(scored["models"], dict[str, ModelRecord])
    criteria, pointwise = (read_table(results / f"{n}.csv") for n in ("criteria", "pointwise"))
    comparison, headline = compare_run(criteria, pointwise, task, models)
    for kind, write in {"csv": write_table, "md": write_markdown, "tex": write_latex}.items():
        with replacing(results / f"comparison.{kind}") as partial:
            write(partial, comparison)
    config = read_json(job.project.settings)["config"]
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    record = RunRecord(
        format_version=FORMAT_VERSION,
        seed=config["seed"],
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        versions=versions | {"cmdstan": read_json(job.project.toolchain)["version"]},
        headline=headline,
        main_method=MAIN_METHOD[task.refit].name,
        task=task,
        models=models,
        inputs_digest=scored["inputs_digest"],
    )
    write_json(job.project.run, asdict(record), indent=1)
