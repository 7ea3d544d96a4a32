"""The faults that show in the program and the table, before anything is compiled."""

import re
from collections.abc import Collection

import numpy as np

from heldout.audit.inputs import response_columns
from heldout.audit.lags import find_lag
from heldout.audit.own_terms import left_out
from heldout.audit.reading import Reading
from heldout.audit.support import moving_support
from heldout.config.settings import CrossValidation
from heldout.core.errors import HeldoutError, listing
from heldout.data.binding import Bound
from heldout.data.expressions import used_columns
from heldout.data.table import Table
from heldout.design.plan import Rows
from heldout.design.points import row_axis
from heldout.design.schemes import Scheme
from heldout.language.account import Itemisation
from heldout.language.roles import Roles


def check_program(reading: Reading, cv: CrossValidation) -> None:
    roles = reading.roles
    if roles.bounded:  # the audit tests whether those bounds are the only ones
        bounded = [name for name in reading.bounded_by_response if name in reading.parameters]
    else:
        bounded = reading.bounded_by_response or ([] if roles.weights else reading.truncated_by)
    if bounded:
        raise moving_support(bounded, roles)
    if reading.is_random and not roles.weights and cv.refits:
        raise HeldoutError(
            f"`{roles.log_lik}` depends on an `_rng` call, so it cannot be divided out of the "
            "model. Have the program weight its likelihood and set `weights: NAME`, or set `cv: "
            "{refit: none}`."
        )


def check_left_out(reading: Reading, terms: Itemisation) -> None:
    """Where log_lik and the model both have a whole density, log_lik holds nothing beside it."""
    if terms.built_in and reading.log_lik_is_one_density:
        for subtotal in (x for x in terms.subtotals if x.may_normalise):
            raise left_out(subtotal, reading.roles.log_lik)


def check_order(reading: Reading, bound: Bound, table: Table) -> None:
    """Text is numbered alphabetically, which is seldom the order of ordered categories."""
    for name in reading.roles.response if reading.is_ordinal else ():
        for text in bound.expressions.get(name, []):
            columns = sorted(used_columns(text, table))
            if len(columns) != 1 or re.search(r"\blevels\s*\(", text):
                continue
            if (read := table.as_read.get(columns[0])) and read.ordered:
                continue
            labels = table.column(columns[0])
            found = sorted(set(labels)) if labels.dtype == object else []
            if len(found) > 2 and len(np.unique(bound.by_row(name))) == len(found):
                quoted = listing(f'"{label}"' for label in found)
                raise HeldoutError(
                    f"`{name}` is ordinal, but the column '{columns[0]}' is text, which has no "
                    f"order. List its values from lowest to highest in `inputs`: `{name}: "
                    f"levels({columns[0]}, {quoted})`."
                )


def check_lags(
    roles: Roles, bound: Bound, table: Table, columns: Collection[str], rows: Rows, scheme: Scheme
) -> None:
    """Refuse other data that repeat the response: the program cannot hold those out."""
    response = response_columns(roles, bound, table)
    count = len(rows)
    series = {f"`{name}`": table.columns[name] for name in sorted(columns)}
    for name, given in bound.values.items():
        value = bound.by_row(name) if name in rows.arrangement else given
        if (
            not isinstance(value, dict)
            and count in (array := np.asarray(value, object)).shape
            and array.ndim <= 2
        ):
            by_row = np.moveaxis(array, row_axis(array.shape, count), 0).reshape(count, -1)
            if not any(isinstance(cell, dict) for cell in by_row[0]):
                series |= {
                    f"`{name}`" + " " * (k + 1): column.astype(float)
                    for k, column in enumerate(by_row.T)
                }
    series = {name: x for name, x in series.items() if len(x) == count and x.dtype.kind == "f"}
    order = np.array(rows.arrangement.order or range(count))  # in which a series runs
    series = {name: x[order] for name, x in series.items() if not np.isinf(x).any()}  # brms's NA
    outcomes = {f"`{name}`" for name in (*response, *roles.response)}
    predictors = {name: x for name, x in series.items() if name.strip() not in outcomes}
    for name in series.keys() - predictors.keys():
        found = find_lag(series[name], predictors)
        if found and _crosses_folds(scheme, rows, order[found[1]], order[found[2]]):
            numbers = listing(rows.numbers[row] for row in order[found[1]])
            raise HeldoutError(
                f"{found[0].strip()} repeats the response of other rows, so a held-out response "
                f"(points {numbers}) comes back as a lagged predictor. Score forecasts with `cv: "
                "{scheme: future, min_train: N}` in time order, or hold out whole series with "
                "`scheme: group`."
            )


def _crosses_folds(scheme: Scheme, rows: Rows, source: np.ndarray, holder: np.ndarray) -> bool:
    if scheme.forecasts:
        time = np.asarray(rows.times or rows.numbers)
        return bool(np.mean(time[holder] < time[source]) > 0.5)
    together = rows.groups or rows.units
    if not together:
        return True
    # Where one group ends and the next begins, a few values match by chance or are placeholders.
    return bool(np.mean(np.asarray(together)[holder] != np.asarray(together)[source]) > 0.5)
