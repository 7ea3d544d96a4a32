"""What a model predicts, in terms that can be set beside another model's."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.core.files import digest
from heldout.data.binding import Bound
from heldout.data.expressions import evaluate, log_jacobian, rowwise_columns
from heldout.data.table import Table
from heldout.design.plan import Outcome, Plan


def describe_outcome(response: Sequence[str], bound: Bound, table: Table) -> Outcome:
    """The scale is the column's own if the response is a one-to-one function of one column."""
    values: dict[str, Any] = {}
    jacobians, expressions = {}, []
    for variable in response:
        y = bound.by_row(variable)
        texts = bound.expressions.get(variable)
        if not texts:
            values[variable] = y.ravel(order="F").tolist()
            expressions.append(variable)
            continue
        slopes = []
        for text in texts:
            name, column, slope = _on_own_scale(text, table, y.dtype.kind == "i")
            values[name] = column.tolist()
            slopes.append(slope)
        expressions += texts
        stacked = np.column_stack(slopes)
        if stacked.any():
            transposed = stacked.T.shape == y.shape != stacked.shape
            by_row = stacked.T if transposed else stacked.reshape(y.shape)
            padding = np.zeros(np.shape(bound.values[variable]))
            jacobians[variable] = bound.arrangement.placed(variable, by_row, padding)
    return Outcome(values, ", ".join(expressions), jacobians)


def _on_own_scale(text: str, table: Table, integer: bool) -> tuple[str, Any, np.ndarray]:
    result = evaluate(text, table)
    columns, no_slope = rowwise_columns(text, table), np.zeros(len(result))
    if len(columns) == 1:
        (name,) = columns
        if integer:
            labels = table.categories(name).tolist()
            if len(set(labels)) == len(set(result.tolist())):
                # The audit drops the slope if the model turns out to be discrete.
                slope = log_jacobian(text, table)
                return name, table.column(name), no_slope if slope is None else slope
        elif (slope := log_jacobian(text, table)) is not None:
            return name, table.column(name), slope
    return text, result, no_slope


def column_digests(table: Table) -> dict[str, tuple[str, str]]:
    """Of each column as it stands and sorted, by which two tables show a different row order."""
    digests = {}
    for name, column in table.columns.items():
        # Seven digits, so that a copy saved by another program has the same digest.
        texts = [
            f"{cell:.7g}" if isinstance(cell, float) else str(cell) for cell in column.tolist()
        ]
        digests[name] = digest(texts), digest(sorted(texts))
    return digests


def same_values(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two outcomes hold the same columns, whatever their names and order."""

    def same(a: np.ndarray, b: np.ndarray) -> bool:
        if a.shape != b.shape:
            return False
        numeric = a.dtype.kind in "if" and b.dtype.kind in "if"
        return bool(np.allclose(a, b, rtol=1e-9, atol=0) if numeric else (a == b).all())

    ours, theirs = ([np.asarray(column) for column in side.values()] for side in (first, second))
    if len(ours) != len(theirs):
        return same(np.concatenate(ours), np.concatenate(theirs))
    return all(any(same(a, b) for b in theirs) for a in ours)


def require_same_outcome(plans: Sequence[Plan]) -> None:
    first, *others = plans
    for other in others:
        pair = f"Models '{first.name}' and '{other.name}'"
        if odd := sorted(set(first.rows.numbers) ^ set(other.rows.numbers)):
            raise HeldoutError(
                f"{pair} do not have the same rows: only one has rows {listing(odd)}. Models are "
                "compared on the same rows or not at all; give them one table."
            )
        if not same_values(first.outcome.values, other.outcome.values):
            raise HeldoutError(
                f"{pair} do not predict the same outcome: `{listing(first.outcome.values)}` and "
                f"`{listing(other.outcome.values)}` differ row by row. Give them one table, in one "
                "order. To compare scales, derive each response from one column in `inputs`, as "
                "in `y: log(weight)`."
            )
    # Equal outcomes can hide rows that trade places, as in two files sorted by a 0/1 response.
    for first, other in combinations(plans, 2):
        for column, (in_order, sorted_) in first.column_digests.items():
            theirs = other.column_digests.get(column)
            if theirs and theirs[1] == sorted_ and theirs[0] != in_order:
                raise HeldoutError(
                    f"Models '{first.name}' and '{other.name}' do not have the same rows: their "
                    f"tables hold the column '{column}' in different orders. Give them one table."
                )
