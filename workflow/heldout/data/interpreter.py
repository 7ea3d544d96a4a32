"""Walk the tree of an expression over a table's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from heldout.core import limits
from heldout.core.errors import HeldoutError, listing
from heldout.data import maths
from heldout.data.bases import BASES, products
from heldout.data.dates import date_ranks
from heldout.data.grammar import COMPARISONS, Expression, parse
from heldout.data.maths import Value
from heldout.data.names import suggestion
from heldout.data.table import Table, label

CODINGS = ("index", "levels", "dummies")
SEVERAL_COLUMNS = "dummies(), poly() and powers() give several columns"
_FUNCTIONS = (*maths.SMOOTH, *maths.STEPPED, *maths.SUMMARIES, "scale", *CODINGS, *BASES)


def coded(labels: Value, levels: Sequence[Any] | None = None) -> Value:
    """Number the labels from 1, in the order of `levels` or else sorted."""
    items = labels.data.tolist()
    order = tuple(sorted(set(items)) if levels is None else levels)
    code = {level: float(position) for position, level in enumerate(order, 1)}
    return replace(labels, data=np.array([code[item] for item in items]), levels=order)


def indexed(labels: Value, table: Table) -> Value:
    table.refuse_alike(labels.column)
    if labels.levels:
        return labels
    if (column := table.as_read.get(labels.column)) and column.levels:
        held = set(labels.data.tolist())
        levels = [level for level in column.levels if column.ordered or level in held]
        return coded(replace(labels, ordered=column.ordered), levels)
    return coded(labels)


class Interpreter:
    """Evaluates one expression. Summaries keep the value that they had the first time."""

    def __init__(self, text: str, table: Table) -> None:
        self.text, self.table = text, table
        self.tree = parse(text, table)
        self.replaced: dict[str, Value] = {}
        self.summaries: dict[tuple[str, Expression], Value] = {}

    def result(self) -> Value:
        with np.errstate(all="ignore"):
            return self._finite(self._visit(self.tree))

    def at(self, column: str, points: np.ndarray) -> Value:
        """The value and derivative with `points` in the column's place. Call `result` first."""
        self.replaced = {column: Value(points, 1.0)}
        with np.errstate(all="ignore"):
            return self._visit(self.tree)

    def fail(self, problem: str) -> NoReturn:
        raise HeldoutError(f"In '{self.text}': {problem}")

    def _finite(self, value: Value) -> Value:
        if not value.is_text and (bad := ~np.isfinite(value.data)).any():
            rows = bad.any(axis=1) if bad.ndim > 1 else bad
            where = f" in {self.table.where(rows)}" if bad.ndim else ""
            self.fail(
                f"the value is {value.data[bad][0]}{where}. Change the expression or the data "
                "so that every value is finite."
            )
        return value

    def _visit(self, node: Expression) -> Value:
        if node.column in self.replaced:
            return self.replaced[node.column]
        if node.column:
            data = self.table.column(node.column)
            self.table.require_complete(node.column)
            return Value(data if data.dtype == object else data.astype(float), column=node.column)
        if node.function:
            return self._call(node.function, node.arguments)
        if node.constant is not None:
            return Value(
                np.array(node.constant, object if isinstance(node.constant, str) else float)
            )
        operators, values = node.operators, [self._visit(side) for side in node.arguments]
        if operators[0] in COMPARISONS:  # 1 < x < 6 means 1 < x & x < 6
            values = list(map(self._compare, operators, values, values[1:]))
            operators = ("&",) * (len(values) - 1)
        result = values[0]
        for at, (operator, value) in enumerate(zip(operators, values[1:], strict=True), 1):
            if operator == "*" and max(result.data.ndim, value.data.ndim) > 1:
                before = replace(node, operators=operators[: at - 1], arguments=node.arguments[:at])
                texts = (
                    str(before) if at > 1 else node.arguments[0].operand,
                    node.arguments[at].operand,
                )
                result = self._interaction(result, value, texts)
            else:
                result = self._operate(operator, result, value)
        return result

    def _aligned(self, *values: Value) -> tuple[Value, ...]:
        if any(value.data.ndim > 1 for value in values):
            self.fail(f"{SEVERAL_COLUMNS}, which can only be multiplied, as in x * dummies(g).")
        if len(lengths := {len(value.data) for value in values if value.data.ndim}) > 1:
            self.fail(f"the columns differ in length ({listing(sorted(lengths))}).")
        return values

    def _numbers(self, *values: Value) -> tuple[Value, ...]:
        for value in values:
            if value.is_text:
                example = value.data.flat[0]
                self.fail(
                    f"'{example}' is text, where a number is needed. Compare the column, as in "
                    f'column == "{example}", or use index(), levels() or dummies(). A name '
                    "with spaces goes in backticks, not quotes."
                )
        return self._aligned(*values)

    def _operate(self, operator: str, *values: Value) -> Value:
        return maths.apply(*maths.OPERATORS[operator], *self._numbers(*values))

    def _interaction(self, left: Value, right: Value, texts: tuple[str, str]) -> Value:
        self._numbers(*(Value(v.data.sum(axis=1)) if v.data.ndim > 1 else v for v in (left, right)))
        first, second = (
            v.data if v.data.ndim > 1 else v.data.reshape(-1, 1) for v in (left, right)
        )
        self._check_size(max(len(first), len(second)), first.shape[1] * second.shape[1])
        own, other = left.headings or texts[:1], right.headings or texts[1:]
        headings = tuple(f"{a} * {b}" for b in other for a in own)
        return Value(products(first, second), headings=headings[: first.shape[1] * second.shape[1]])

    def _check_size(self, rows: int, columns: int) -> None:
        if rows * columns > limits.MAX_ARRAY_VALUES:
            self.fail(
                f"{rows:,} rows × {columns:,} columns is past the limit of "
                f"{limits.MAX_ARRAY_VALUES:,} values."
            )

    def _basis(self, function: str, nodes: Sequence[Expression]) -> Value:
        values = [self._finite(value).data for value in self._numbers(*map(self._visit, nodes))]
        if [value.ndim for value in values] != [1, 0] or values[1] < 1 or values[1] % 1:
            self.fail(f"give a column and a whole degree, as in {function}(age, 2).")
        x, degree = values[0], int(values[1])
        if degree >= (distinct := len(np.unique(x))):
            self.fail(f"the degree must be less than the number of distinct values, {distinct}.")
        self._check_size(len(x), degree)
        name = f"{function}({nodes[0]})"
        headings = tuple(f"{name}, degree {power}" for power in range(1, degree + 1))
        return Value(BASES[function](x, degree), headings=headings)

    def _compare(self, operator: str, left: Value, right: Value) -> Value:
        if not (left.is_text or right.is_text):
            return self._operate(operator, left, right)
        if not (left.is_text and right.is_text):
            self.fail("text is compared with a number. Only text takes quotes.")
        if operator not in ("==", "!="):
            return self._operate(operator, *self._in_time(*self._aligned(left, right)))
        constant, column = sorted(self._aligned(left, right), key=lambda side: side.data.ndim)
        known = sorted(set(column.data.flat))
        # A misspelt label would otherwise give a predictor that is all zeros.
        word = None if constant.data.ndim else constant.data.item()
        if word is not None and word not in known:
            self.fail(f"no row holds '{word}'. {suggestion(word, known, 'values')}")
        self.table.refuse_alike(left.column, right.column, like=word)
        same = left.data == right.data
        return Value(np.asarray(same == (operator == "=="), dtype=float))

    def _in_time(self, left: Value, right: Value) -> tuple[Value, Value]:
        def fail(text: str, problem: str) -> NoReturn:
            self.fail(
                f"text has no order unless it is dates, and '{text}' {problem} Compare labels by "
                "== or !=, or give them an order with levels()."
            )

        ranks = np.split(date_ranks(np.append(left.data, right.data), fail), [left.data.size])
        return Value(ranks[0].reshape(left.data.shape)), Value(ranks[1].reshape(right.data.shape))

    def _call(self, function: str, nodes: Sequence[Expression]) -> Value:
        if function not in _FUNCTIONS:
            advice = suggestion(function, _FUNCTIONS, "functions")
            self.fail(f"there is no function {function}(). {advice}")
        counts = maths.STEPPED[function][1] if function in maths.STEPPED else (1,)
        if function == "levels":
            return self._levels(nodes)
        if function in BASES:
            return self._basis(function, nodes)
        if len(nodes) not in counts:
            hint = f" For each row's, use p{function}()." if function in ("min", "max") else ""
            wanted = " or ".join(map(str, counts))
            self.fail(f"{function}() takes {wanted} argument{'s' * (counts != (1,))}.{hint}")
        if function in CODINGS:
            codes = indexed(self._categories(nodes[0]), self.table)
            if function == "index":
                return codes
            self._check_size(len(codes.data), len(codes.levels) - 1)
            indicators = (codes.data[:, None] == np.arange(2, len(codes.levels) + 1)) * 1.0
            name = nodes[0].arguments[0] if nodes[0].function == "levels" else nodes[0]
            return Value(
                indicators, headings=tuple(f"{name.operand} = {label(v)}" for v in codes.levels[1:])
            )
        if function in maths.SUMMARIES:
            return self._summary(function, nodes[0])
        values = self._numbers(*map(self._visit, nodes))
        if function == "scale":
            centred = self._operate("-", values[0], self._summary("mean", nodes[0]))
            return self._operate("/", centred, self._summary("sd", nodes[0]))
        if function in maths.STEPPED:
            return maths.apply(maths.STEPPED[function][0], (), *values)
        value, derivative = maths.SMOOTH[function]
        return maths.apply(value, (derivative,), *values)

    def _summary(self, function: str, node: Expression) -> Value:
        if (function, node) not in self.summaries:
            data = self._finite(*self._numbers(self._visit(node))).data
            if not (data.ndim and data.size):
                self.fail(f"{function}() needs a column with values.")
            if limited := node.columns() & self.table.summarised_rows.keys():
                data = data[self.table.summarised_rows[min(limited)]]
            self.summaries[function, node] = Value(self.summarise(function, data))
        return self.summaries[function, node]

    def summarise(self, function: str, data: np.ndarray) -> np.ndarray:
        return np.asarray(maths.SUMMARIES[function](data))

    def _categories(self, node: Expression) -> Value:
        if node.column:
            return Value(self.table.categories(node.column), column=node.column)
        (value,) = self._aligned(self._visit(node))
        if not value.data.ndim:
            self.fail("a column is needed. Its name takes no quotes, or else backticks.")
        return self._finite(value)

    def _levels(self, nodes: Sequence[Expression]) -> Value:
        listed = [self._visit(node).data for node in nodes[1:]]
        if not listed or any(level.ndim for level in listed):
            self.fail('list the values in order, as in levels(dose, "low", "high").')
        levels = [label(level.item()) for level in listed]
        if len(set(levels)) < len(levels):
            self.fail("a level is listed twice.")
        data = np.array([label(item) for item in self._categories(nodes[0]).data], dtype=object)
        if unlisted := sorted(set(data) - set(levels)):
            where = self.table.where(data == unlisted[0])
            advice = suggestion(unlisted[0], levels, "levels")
            self.fail(f"'{unlisted[0]}' in {where} is not among the levels. {advice}")
        return coded(Value(data, ordered=True), levels)
