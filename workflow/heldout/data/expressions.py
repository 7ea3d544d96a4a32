"""Expressions of a table's columns, such as `log(weight)` or `sex == "f"`."""

import ast
from collections.abc import Collection

import numpy as np

from heldout.data.evaluator import Evaluator, is_coding
from heldout.data.grammar import parse
from heldout.data.maths import SUMMARIES
from heldout.data.table import Table

_GRID_POINTS = 4001


def evaluate(text: str, table: Table) -> np.ndarray:
    """One value per row, or a 0-d array for `mean(y)`. A bare text column stays text."""
    evaluator = Evaluator(text, table)
    data = evaluator.result().data
    if data.ndim > 1:
        evaluator.fail("dummies() gives several columns, so it can only be part of a matrix.")
    return data


def used_columns(text: str, table: Table) -> set[str]:
    return _columns(parse(text, table), skip=())


def rowwise_columns(text: str, table: Table) -> set[str]:
    """The columns that are used outside any summary."""
    return _columns(parse(text, table), skip=SUMMARIES)


def _columns(node: ast.AST, skip: Collection[str]) -> set[str]:
    match node:
        case ast.Name(id=header):
            return {header}
        case ast.Call(func=ast.Name(id=function)):
            children: list[ast.AST] = [] if function in skip else list(node.args)
        case _:
            children = list(ast.iter_child_nodes(node))
    return set().union(*(_columns(child, skip) for child in children))


def log_jacobian(text: str, table: Table) -> np.ndarray | None:
    """log |d expression / d column| at each row, with summaries held fixed.

    None unless the expression is a smooth, strictly monotone function of one numeric column over
    the range of its values. A derivative that is zero or infinite at a row gives -inf or inf.
    """
    evaluator = Evaluator(text, table)
    result = evaluator.result()
    columns = _columns(evaluator.tree, skip=SUMMARIES)
    if len(columns) != 1 or result.is_text or any(map(is_coding, ast.walk(evaluator.tree))):
        return None
    (column,) = columns
    data = table.column(column)
    if data.dtype == object or not data.size or not np.isfinite(data).all():
        return None
    # Between the rows too: x^2 or 1/x can look monotone at the observed values alone.
    seen = np.unique(data)
    between = np.linspace(seen[0], seen[-1], _GRID_POINTS), seen[:-1] / 2 + seen[1:] / 2
    points = np.unique(np.concatenate([seen, *between]))
    curve = evaluator.at(column, points)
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
    rounding = 1e-9 * (np.abs(values[1:]) + np.median(np.abs(values)))
    return bool(np.all(np.diff(values) * signs.pop() >= -rounding))
