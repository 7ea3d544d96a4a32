"""Read each row's group, stratum, time and censoring from the table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from heldout.config.settings import CrossValidation, Model
from heldout.core.errors import HeldoutError
from heldout.data.arrangement import Arrangement
from heldout.data.binding import Bound
from heldout.data.dates import time_order
from heldout.data.expressions import evaluate, marked_rows, used_columns
from heldout.data.table import Table
from heldout.design.plan import Rows
from heldout.design.points import row_axis

Shape = tuple[str, ...]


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


def with_arrangement(
    rows: Rows,
    bound: Bound,
    table: Table,
    response: list[str],
    shapes: Mapping[str, Shape],
    log_lik: str,
    entries: int | None,
) -> Rows:
    """`rows`, with where each went in the response and in log_lik. `shapes` are as declared."""
    arranged, count = bound.arrangement, len(rows)
    padded = [name for name in response if name in arranged.group_axes]
    for name in response:
        if name in bound.by_group and name not in padded:
            raise HeldoutError(
                f"the response `{name}` is filled by group, but it needs a value for each row. "
                "Give it a column, or give the model a table with one row for each group."
            )
        moved = arranged.group_axes or arranged.order != sorted(arranged.order)
        if (moved and name not in arranged) or (padded and name not in padded):
            raise HeldoutError(
                f"the response `{name}` cannot be matched with the rows, which are gathered by "
                f"'{arranged.by}'. Fill it from a column in `inputs`, padded if another is."
            )
    if not arranged.by or not entries:
        return replace(rows, arrangement=arranged)
    of_entry = arranged.order[count - entries :] if count / 2 < entries <= count else []
    for name in padded[:1]:
        cells = arranged.rows_of(name, np.shape(bound.values[name]))
        if shapes[log_lik] in (shapes[name], shapes[name][::-1]):
            of_entry = cells.ravel("F" if shapes[log_lik] == shapes[name] else "C").tolist()
    if entries == len(arranged.sizes) != count and len(shapes[log_lik]) == 1:
        of_entry = arranged.first_rows
        if not rows.units:
            rows = replace(rows, units=table.labels(arranged.by), units_column=arranged.by)
    elif rows.units:
        of_entry = []
    return replace(rows, arrangement=arranged, of_entry=of_entry)


def units_in_order(units: list[str], arranged: Arrangement) -> list[str]:
    """Each row's unit in the program's order of rows, or each group's if they are padded."""
    if not (units and arranged.by):
        return units
    in_order = [units[row] for row in arranged.order]
    if not arranged.group_axes:
        return in_order
    of_group = [units[row] for row in arranged.first_rows]
    if np.repeat(of_group, arranged.sizes).tolist() != in_order:
        raise HeldoutError(
            f"`units` varies within the groups of '{arranged.by}', which are padded. Pad by the "
            "column of `units`, or hold those out with `cv: {scheme: group, by: COLUMN}`."
        )
    return of_group


def describe_rows(
    model: Model,
    cv: CrossValidation,
    table: Table,
    response: Mapping[str, np.ndarray],
    entries: int | None,
) -> Rows:
    """`response` is in the table's order, without padding."""
    design_columns(model, cv, table)
    lengths = [
        y.shape[row_axis(y.shape, len(table.rows) or entries or 0)] for y in response.values()
    ]
    count = len(table.rows) if len(table.rows) in lengths else max(lengths)
    with about_key("cv.test"):
        test = marked_rows(cv.test, table).tolist() if cv.test else []
    rows = Rows(
        numbers=table.rows.tolist() if count == len(table.rows) else [*range(1, count + 1)],
        groups=table.labels(cv.by) if cv.by else [],
        strata=table.labels(cv.stratify) if cv.stratify else [],
        units=table.labels(model.units) if model.units else [],
        times=time_order(table, cv.order_by).tolist() if cv.order_by else [],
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
