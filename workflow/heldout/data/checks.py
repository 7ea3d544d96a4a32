"""Hold data to its declared type and bounds, so that a fault is named before Stan sees it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.sources import Source
from heldout.data.table import Table, label
from heldout.language.values import stan_value

_LARGEST_INT = 2**31 - 1


def typed(source: Source, table: Table) -> Any:
    """The data as plain Python, with integers where they are declared."""
    data = source.data
    if source.type.base != "int":
        return data.tolist()
    whole = np.round(data)
    with np.errstate(invalid="ignore"):
        # The tolerance is for rounding in expressions such as 100 * 0.29.
        fractional = ~(np.abs(data - whole) <= 1e-12 * np.maximum(1, np.abs(whole)))
    if fractional.any():
        raise HeldoutError(
            f"it takes whole numbers, but {_culprit(source, fractional, table)}. "
            "Correct the data, or declare it as real."
        )
    if (large := np.abs(whole) > _LARGEST_INT).any():
        raise HeldoutError(
            f"Stan's integers end at {_LARGEST_INT:,}, but {_culprit(source, large, table)}. "
            "If these are labels, use index()."
        )
    source.data = whole
    return whole.astype(int).tolist()


def check_bounds(source: Source, values: Mapping[str, Any], table: Table) -> None:
    for side, within in (("lower", np.greater_equal), ("upper", np.less_equal)):
        node = getattr(source.type, side)
        bound = stan_value(node, values) if node else None
        if (
            bound is None
            or np.shape(bound) != source.data.shape[source.data.ndim - np.ndim(bound) :]
        ):
            continue
        if (broken := ~within(source.data, bound)).any():
            limit = label(np.broadcast_to(bound, broken.shape)[broken][0])
            shown = f"{side}={node}" + (f" ({limit})" if limit != str(node) else "")
            raise HeldoutError(
                f"it has the bound {shown}, but {_culprit(source, broken, table)}. {_fix(source)}"
            )


def _fix(source: Source) -> str:
    if any(part.levels for part in source.parts):
        return 'Labels are numbered from 1; for 0 and 1, write a test such as column == "yes".'
    if source.type.base == "int" and str(source.type.lower) == "1" and source.row_axis is not None:
        return "Correct the data or the bound, or number the groups from 1 with index()."
    return "Correct the data or the bound."


def _culprit(source: Source, marked: np.ndarray, table: Table) -> str:
    """Say where the first marked value came from, as "'x' is 2.5 in row 3"."""
    first = tuple(np.argwhere(marked)[0])
    value = label(source.data[first])
    if source.row_axis is None:
        place = f" at [{', '.join(str(i + 1) for i in first)}]" if first else ""
        return f"{source.origin} gives {value}{place}"
    origin = source.origin
    if marked.ndim == 2 and source.texts:
        column = first[1 - source.row_axis]
        widths = [part.data.shape[1] if part.data.ndim == 2 else 1 for part in source.parts]
        origin = f"'{np.repeat(source.texts, widths)[column]}'"
    if marked.ndim == 2:
        marked = np.take(marked, first[1 - source.row_axis], axis=1 - source.row_axis)
    if marked.sum() == 1:
        return f"{origin} is {value} in {table.where(marked)}"
    return f"{origin} breaks this in {table.where(marked)}, first with {value}"
