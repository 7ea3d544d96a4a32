import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import pandas as pd
import yaml

from heldout.core.files import read_json, replacing, write_json
from heldout.criteria.compare import compare_pointwise, headline
from heldout.criteria.psis import is_high_k
from heldout.criteria.waic import P_WAIC_THRESHOLD
from heldout.pipeline.steps import Job
from heldout.report.exports import write_exports
from heldout.results.records import FORMAT_VERSION, ModelRecord
from heldout.results.tables import read_table, write_table

_LIBRARIES = ("heldout", "cmdstanpy", "snakemake", "numpy", "pandas")
_MAIN_METHOD = {"all": "exact", "unreliable": "psis+refit", "none": "psis"}


def run(job: Job) -> None:
    results, scored = job.project.results, read_json(job.project.scored)
    settings = read_json(job.project.settings)
    criteria = read_table(results / "criteria.csv").set_index("model")
    tables = dict(list(read_table(results / "pointwise.csv").groupby("model", sort=False)))
    main = _MAIN_METHOD[scored["task"]["refit"]]
    rows, answer = [], ""
    for method, column in (
        {main: "elpd_exact"} | {"psis": "elpd_psis", "waic": "elpd_waic"}
    ).items():
        pointwise = {name: table[column].to_numpy(float) for name, table in tables.items()}
        options: dict[str, Any] = {
            "mcse": criteria["mcse_exact"].dropna().to_dict() if column == "elpd_exact" else None,
            "doubts": {
                name: _doubts(column, scored["models"][name], tables[name]) for name in tables
            },
            "lags": scored["task"]["lags"],
        }
        rows += [
            {"method": method} | asdict(row) for row in compare_pointwise(pointwise, **options)
        ]
        answer = headline(pointwise, **options) if method == main else answer
    comparison = pd.DataFrame(rows).astype({"rank": "Int64"})
    with replacing(results / "comparison.csv") as partial:
        write_table(partial, comparison)
    write_exports(comparison, results)
    versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
    record = {
        "format_version": FORMAT_VERSION,
        "seed": settings["config"]["seed"],
        "config": yaml.safe_dump(
            settings["config"], sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
        "versions": versions | {"cmdstan": read_json(job.project.toolchain)["version"]},
        "headline": answer,
        "main_method": main,
    }
    write_json(job.project.run, record | scored, indent=1)


def _doubts(column: str, record: ModelRecord, table: pd.DataFrame) -> list[str]:
    problems = record["fit"]["problems"]
    doubts = [f"its full fit has not converged ({problems[0]})"] if problems else []
    if column == "elpd_psis" and (
        count := is_high_k(table["pareto_k"], record["k_threshold"]).sum()
    ):
        doubts.append(f"Pareto k is too high for {count} of its points")
    if column == "elpd_waic" and (count := (table["p_waic"] > P_WAIC_THRESHOLD).sum()):
        doubts.append(f"p_waic is above {P_WAIC_THRESHOLD} for {count} of its points")
    return doubts
