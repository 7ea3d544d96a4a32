"""Hold data to its declared type and bounds, so that a fault is named before Stan sees it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.inputs import Input, is_opaque
from heldout.data.table import Table, label
from heldout.language.values import stan_value

_LARGEST_INT = 2**31 - 1  # Stan's integers have 32 bits
_ROUNDING = 1e-12  # lets 100 * 0.29 count as a whole number


def typed(given: Input, table: Table) -> Any:
    """The data as plain Python, with integers where they are declared."""
    data = given.data
    if given.type.base != "int":
        return data if is_opaque(given.type) else data.tolist()
    whole = np.round(data)
    with np.errstate(invalid="ignore"):
        fractional = ~(np.abs(data - whole) <= _ROUNDING * np.maximum(1, np.abs(whole)))
    if fractional.any():
        raise HeldoutError(
            f"it takes whole numbers, but {_culprit(given, fractional, table)}. "
            "Correct the data, or declare it as real."
        )
    if (large := np.abs(whole) > _LARGEST_INT).any():
        raise HeldoutError(
            f"Stan's integers end at {_LARGEST_INT:,}, but {_culprit(given, large, table)}. "
            "If these are labels, use index()."
        )
    given.data = whole
    return whole.astype(int).tolist()


def check_bounds(given: Input, values: Mapping[str, Any], table: Table) -> None:
    for side, within in (("lower", np.greater_equal), ("upper", np.less_equal)):
        node = getattr(given.type, side)
        bound = stan_value(node, values) if node and not is_opaque(given.type) else None
        if bound is None or np.shape(bound) != given.data.shape[given.data.ndim - np.ndim(bound) :]:
            continue
        if (broken := ~within(given.data, bound)).any():
            limit = label(np.broadcast_to(bound, broken.shape)[broken][0])
            shown = f"{side}={node}" + (f" ({limit})" if limit != str(node) else "")
            raise HeldoutError(
                f"it has the bound {shown}, but {_culprit(given, broken, table)}. {_fix(given)}"
            )


def _fix(given: Input) -> str:
    if any(part.levels for part in given.parts):
        return 'Labels are numbered from 1; for 0 and 1, write a test such as column == "yes".'
    if given.type.base == "int" and str(given.type.lower) == "1" and given.row_axis is not None:
        return "Correct the data or the bound, or number the groups from 1 with index()."
    return "Correct the data or the bound."


def _culprit(given: Input, marked: np.ndarray, table: Table) -> str:
    """Say where the first marked value came from, as "'x' is 2.5 in row 3"."""
    first = tuple(np.argwhere(marked)[0])
    value = label(given.data[first])
    if given.rows is not None:
        rows = np.isin(np.arange(len(table.rows)), given.rows[marked])
        if not rows.any():
            return f"its padding is {value} (`fill` sets that)"
        value = label(given.data[given.rows == np.argmax(rows)][0])
        return f"{given.origin} breaks this in {table.where(rows)}, first with {value}"
    if given.row_axis is None:
        place = f" at [{', '.join(str(i + 1) for i in first)}]" if first else ""
        return f"{given.origin} gives {value}{place}"
    origin = given.origin
    if marked.ndim == 2:
        column = first[1 - given.row_axis]
        marked = np.take(marked, column, axis=1 - given.row_axis)
        origin = f"'{np.repeat(given.texts, given.widths)[column]}'" if given.texts else origin
    if marked.sum() == 1:
        return f"{origin} is {value} in {table.where(marked)}"
    return f"{origin} breaks this in {table.where(marked)}, first with {value}"
