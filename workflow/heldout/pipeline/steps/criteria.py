from dataclasses import asdict

import numpy as np
import pandas as pd

from heldout.core.files import replacing, write_json
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.check import inputs_digest
from heldout.pipeline.steps.comparable import require_same_units, scored_rows
from heldout.pipeline.steps.fitted import Fitted
from heldout.pipeline.steps.scores import PREDICTION_COLUMNS, Scores, fitted_rows
from heldout.results.tables import write_table


def run(job: Job) -> None:
    models = [Fitted(paths) for paths in job.models]
    require_same_units(models)
    same_rows = all(fitted_rows(model) == fitted_rows(models[0]) for model in models)
    scores = [Scores(model, same_rows) for model in models]
    predictions = [s.predictions for s in scores if len(s.predictions)] or [scores[0].predictions]
    tables = {
        "criteria": pd.DataFrame([s.criteria for s in scores]).astype({"n_parameters": "Int64"}),
        "pointwise": pd.concat([s.pointwise for s in scores]),
        "predictions": pd.concat(predictions)[list(PREDICTION_COLUMNS)],
        "observations": _observations(models),
    }
    for name, table in tables.items():
        with replacing(job.project.results / f"{name}.csv") as partial:
            write_table(partial, table)
    records = {s.plan.name: asdict(s.record()) for s in scores}
    digest = inputs_digest([model.plan for model in models])
    write_json(
        job.project.scored,
        {"task": asdict(scores[0].task), "models": records, "inputs_digest": digest},
    )


def _observations(models: list[Fitted]) -> pd.DataFrame:
    first = models[0]
    pairs = [
        (unit.label, row)
        for unit, (_, rows) in zip(first.scheme.units, scored_rows(first), strict=True)
        for row in rows
    ]
    table = pd.DataFrame(pairs, columns=["unit", "row"])
    positions = np.searchsorted(first.plan.design["number"], table["row"])
    columns = {name: values for model in models for name, values in model.plan.observations.items()}
    data = pd.DataFrame(
        {name + " (data)" * (name in table): values for name, values in columns.items()}
    )
    return pd.concat([table, data.reindex(positions).reset_index(drop=True)], axis=1)
