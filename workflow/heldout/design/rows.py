"""Read each row's group, stratum, time and censoring from the table."""

from collections.abc import Mapping

import numpy as np

from heldout.config.settings import CrossValidation, Model
from heldout.core.errors import HeldoutError
from heldout.data.expressions import evaluate, used_columns
from heldout.data.table import Table
from heldout.design.plan import Rows
from heldout.design.points import row_axis


def design_columns(model: Model, cv: CrossValidation, table: Table) -> set[str]:
    named = {"cv.by": cv.by, "cv.stratify": cv.stratify, "cv.order_by": cv.order_by}
    found = used_columns(model.censored, table) if model.censored else set()
    for key, name in (named | {"units": model.units}).items():
        try:
            found |= {table.header(name)} if name else set()
        except HeldoutError as error:
            raise HeldoutError(f"`{key}`: {error}") from None
    return found


def describe_rows(
    model: Model,
    cv: CrossValidation,
    table: Table,
    response: Mapping[str, np.ndarray],
    entries: int | None,
) -> Rows:
    design_columns(model, cv, table)
    lengths = [
        y.shape[row_axis(y.shape, len(table.rows) or entries or 0)] for y in response.values()
    ]
    count = len(table.rows) if len(table.rows) in lengths else max(lengths)
    times = []
    if cv.order_by:
        from heldout.data.dates import time_order

        times = time_order(table, cv.order_by).tolist()
    rows = Rows(
        numbers=table.rows.tolist() if count == len(table.rows) else [*range(1, count + 1)],
        groups=table.labels(cv.by) if cv.by else [],
        strata=table.labels(cv.stratify) if cv.stratify else [],
        units=table.labels(model.units) if model.units else [],
        times=times,
        censored=(evaluate(model.censored, table) != 0).tolist() if model.censored else [],
    )
    keys = ("", "by", "stratify", "units", "order_by", "censored")
    for key, values in zip(keys, vars(rows).values(), strict=True):
        if values and len(values) != count:
            raise HeldoutError(
                f"`{key}` has {len(values)} values, but the response has {count} rows."
            )
    return rows
