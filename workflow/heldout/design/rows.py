"""Read each row's group, stratum, time and censoring from the table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from heldout.config.settings import CrossValidation, Model
from heldout.core.errors import HeldoutError
from heldout.data.expressions import evaluate, marked_rows, used_columns
from heldout.data.table import Table
from heldout.design.plan import Rows
from heldout.design.points import row_axis


def design_columns(model: Model, cv: CrossValidation, table: Table) -> set[str]:
    named = {"cv.by": cv.by, "cv.stratify": cv.stratify, "cv.order_by": cv.order_by}
    found: set[str] = set()
    for key, name in (named | {"cv.folds": cv.folds, "units": model.units}).items():
        with about_key(key):
            found |= {table.header(name)} if name else set()
    for key, text in {"censored": model.censored, "cv.test": cv.test}.items():
        with about_key(key):
            found |= used_columns(text, table) if text else set()
    return found


@contextmanager
def about_key(key: str) -> Iterator[None]:
    try:
        yield
    except HeldoutError as error:
        raise HeldoutError(f"`{key}`: {error}") from None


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
    with about_key("cv.test"):
        test = marked_rows(cv.test, table).tolist() if cv.test else []
    rows = Rows(
        numbers=table.rows.tolist() if count == len(table.rows) else [*range(1, count + 1)],
        groups=table.labels(cv.by) if cv.by else [],
        strata=table.labels(cv.stratify) if cv.stratify else [],
        units=table.labels(model.units) if model.units else [],
        times=times,
        censored=(evaluate(model.censored, table) != 0).tolist() if model.censored else [],
        folds=table.labels(cv.folds) if cv.folds else [],
        test=test,
        units_column=model.units or "",
    )
    keys = ("", "by", "stratify", "units", "order_by", "censored", "folds", "test")
    for key, values in zip(keys, vars(rows).values(), strict=False):
        if values and len(values) != count:
            raise HeldoutError(
                f"`{key}` has {len(values)} values, but the response has {count} rows."
            )
    return rows
