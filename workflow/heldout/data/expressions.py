"""Expressions of a table's columns, such as `log(weight)` or `sex == "f"`."""

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.grammar import parse
from heldout.data.interpreter import CODINGS, SEVERAL_COLUMNS, Interpreter
from heldout.data.maths import SUMMARIES
from heldout.data.table import Table

_GRID_POINTS = 4001  # finds a turn as narrow as 1/4000 of the range, within a millisecond
_ROUNDING = 1e-9  # far above a double's relative error, and far below the jump at a pole


def evaluate(text: str, table: Table) -> np.ndarray:
    """One value per row, or a 0-d array for `mean(y)`. A bare text column stays text."""
    interpreter = Interpreter(text, table)
    data = interpreter.result().data
    if data.ndim > 1:
        interpreter.fail(f"{SEVERAL_COLUMNS}, so they can only be part of a matrix.")
    return data


def evaluate_columns(text: str, table: Table) -> list[np.ndarray]:
    """As `evaluate`, for an expression that may give several columns."""
    data = Interpreter(text, table).result().data
    return list(data.T) if data.ndim > 1 else [data]


def marked_rows(text: str, table: Table) -> np.ndarray:
    """Where a test holds, or a column of 0 and 1 is 1."""
    values = evaluate(text, table)
    if not values.ndim or values.dtype == object or not np.isin(values, (0, 1)).all():
        raise HeldoutError(
            f"'{text}' should be true or false in each row, as `age >= 18` and "
            '`site == "north"` are.'
        )
    return values == 1


def used_columns(text: str, table: Table) -> set[str]:
    return parse(text, table).columns()


def rowwise_columns(text: str, table: Table) -> set[str]:
    """The columns that are used outside any summary."""
    return parse(text, table).columns(skip=SUMMARIES)


def log_jacobian(text: str, table: Table) -> np.ndarray | None:
    """log |d expression / d column| at each row, with summaries held fixed.

    None unless the expression is a smooth, strictly monotone function of one numeric column over
    the range of its values. A derivative that is zero or infinite at a row gives -inf or inf.
    """
    interpreter = Interpreter(text, table)
    result = interpreter.result()
    columns = interpreter.tree.columns(skip=SUMMARIES)
    is_coded = any(node.function in CODINGS for node in interpreter.tree.walk())
    if len(columns) != 1 or result.is_text or is_coded:
        return None
    (column,) = columns
    data = table.column(column)
    if data.dtype == object or not data.size or not np.isfinite(data).all():
        return None
    # Between the rows too: x^2 or 1/x can look monotone at the observed values alone.
    seen = np.unique(data)
    between = np.linspace(seen[0], seen[-1], _GRID_POINTS), seen[:-1] / 2 + seen[1:] / 2
    points = np.unique(np.concatenate([seen, *between]))
    curve = interpreter.at(column, points)
    slope = np.broadcast_to(curve.slope, points.shape)
    if not _is_monotone(curve.data, slope):
        return None
    with np.errstate(divide="ignore"):
        return np.log(np.abs(slope[np.searchsorted(points, data)]))


def _is_monotone(values: np.ndarray, slope: np.ndarray) -> bool:
    if np.isnan(slope).any() or not np.isfinite(values).all():
        return False
    signs = set(np.sign(slope).tolist()) - {0.0}
    if len(signs) != 1:
        return False
    # A step against the slope, beyond rounding, is a pole between two points.
    rounding = _ROUNDING * (np.abs(values[1:]) + np.median(np.abs(values)))
    return bool(np.all(np.diff(values) * signs.pop() >= -rounding))
