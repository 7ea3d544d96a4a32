"""A table that stands beside Stan JSON, and names the rows that the JSON only numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data.expressions import evaluate
from heldout.data.table import Table, label

# Of the response's spread. It allows for JSON written to four decimals, as R's jsonlite does.
ROUNDING = 1e-3
_UNLIKE_SCALES = ("{}", "log({})", "log1p({})", "sqrt({})", "1 / {}", "logit({})")
_SCALES = (*_UNLIKE_SCALES, "log10({})", "log2({})")  # these are the logarithm in other units
_STANDARD_SDS = (1, 0.5)  # the second comes of dividing by two standard deviations
_MIN_VALUES_TO_RESCALE = 5  # a line through fewer distinct values says little about the scale


def with_json_columns(table: Table, stan: Table) -> Table:
    """The table, and under the names that it leaves free, the JSON's lists of its length."""
    further = {
        name: values
        for name, values in stan.columns.items()
        if len(values) == len(table.rows) and name not in table.columns
    }
    return replace(
        table,
        columns=table.columns | further,
        json=stan.json,
        can_drop=False,
        as_read={name: stan.as_read[name] for name in further} | table.as_read,
        doubtful_labels={*table.doubtful_labels, *further.keys() & set(stan.doubtful_labels)},
    )


def response_expressions(
    response: Mapping[str, np.ndarray], stated: Sequence[str], table: Table, stan: Table
) -> dict[str, list[str]]:
    """For each column of the response, the expression of the table that gives it row by row."""
    columns = {name: _columns(name, y, table, stan) for name, y in response.items()}
    if stated and len(stated) != (count := sum(map(len, columns.values()))):
        raise HeldoutError(
            f"`outcome` has {len(stated)} expression(s), but the response has {count} column(s)."
        )
    left = iter(stated)
    found = {
        name: [_expression(name, y, next(left, ""), table, stan) for y in own]
        for name, own in columns.items()
    }
    _check_order(table, stan)
    return found


def _columns(name: str, y: np.ndarray, table: Table, stan: Table) -> np.ndarray:
    count = len(table.rows)
    if count not in y.shape or y.ndim > 2:
        raise HeldoutError(
            f"`table`: {table.path.name} has {count} rows, but the response `{name}` of "
            f"{stan.path.name} has {' × '.join(map(str, y.shape))} values. Give the rows that the "
            "JSON was made from, in its order, without those that were dropped."
        )
    return np.moveaxis(y, y.shape.index(count), 0).reshape(count, -1).T.astype(float)


def _differs(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    whole = (y % 1 == 0).all()
    return ~(np.abs(values - y) <= ROUNDING * (min(y.std(), 1) if whole else y.std()))


def _values(text: str, table: Table) -> np.ndarray | None:
    try:
        values = evaluate(text, table)
    except HeldoutError:
        return None
    return None if values.dtype == object else values


def _expression(name: str, y: np.ndarray, stated: str, table: Table, stan: Table) -> str:
    ours = f"the response `{name}` of {stan.path.name}"
    if stated:
        values = evaluate(stated, table)
        if values.dtype == object or not values.ndim:
            raise HeldoutError(f"`outcome`: `{stated}` should give a number for each row.")
        if (wrong := _differs(values, y)).any():
            raise HeldoutError(
                f"`outcome`: `{stated}` differs from {ours} in {table.where(wrong)} of "
                f"{table.path.name}. Give the rows that the JSON was made from, in its order."
            )
        return stated
    for text in _candidates(y, table):
        if (found := _values(text, table)) is not None and not _differs(found, y).any():
            return text
    numeric = {c: x for c, x in table.columns.items() if x.dtype != object}
    cause = (
        "If the response is a function of the columns, state it, as in `outcome: log(weight + 2)`."
    )
    for column, values in numeric.items():
        if not _differs(np.sort(values), np.sort(y)).any():
            cause = f"The column '{column}' has its values in another order."
        elif (wrong := _differs(values, y)).mean() < 0.5:
            cause = f"The column '{column}' differs from it in {table.where(wrong)}."
    raise HeldoutError(
        f"`table`: no column of {table.path.name} agrees with {ours} row by row. {cause} The "
        "table must hold the rows that the JSON was made from, in its order."
    )


def _candidates(y: np.ndarray, table: Table) -> Iterator[str]:
    """The plainest first: a column or a usual transform, that in other units, and codes."""
    names = {c: c if c.isidentifier() else f"`{c}`" for c in table.columns}
    numeric = [names[c] for c, values in table.columns.items() if values.dtype != object]
    plain = (scale.format(name) for scale in _SCALES for name in numeric)
    errors = {
        text: np.abs(x - y).max() for text in plain if (x := _values(text, table)) is not None
    }
    # The nearest goes first: log(x) and log1p(x) may agree to rounding, but their slopes add up.
    yield from sorted(errors, key=errors.__getitem__)[:1]
    distinct = np.unique(y)
    for name in numeric if len(distinct) >= _MIN_VALUES_TO_RESCALE else ():
        if lines := [line for s in _UNLIKE_SCALES if (line := _rescaled(s.format(name), y, table))]:
            yield min(lines)[1]
    # Labels that are all different would agree with any response.
    if 2 * len(distinct) <= len(y) and (np.diff(distinct) == 1).all():
        first_rows = np.unique(y, return_index=True)[1]
        for column, values in table.columns.items():
            if not table.missing(column).any():
                levels = [label(value) for value in values[first_rows]]
                listed = ", ".join(f"'{x}'" if '"' in x else f'"{x}"' for x in levels)
                yield f"levels({names[column]}, {listed}){_plus(distinct[0] - 1)}"


def _rescaled(text: str, y: np.ndarray, table: Table) -> tuple[float, str] | None:
    """How far the response is from a line in `text`, and that line."""
    if (x := _values(text, table)) is None or not x.std():
        return None
    slope = np.mean((x - x.mean()) * y) / x.var()
    shift = y.mean() - slope * x.mean()
    error = float(np.abs(shift + slope * x - y).max())
    near = ROUNDING * y.std() / 10
    centred = abs(y.mean()) <= near and (y % 1).any()  # not so a balanced rating from -2 to 2
    scaled = any(abs(y.std(ddof=lost) - sd) <= near for lost in (0, 1) for sd in _STANDARD_SDS)
    # With its summaries named, the audit measures what they leak. The factor stays the fitted one.
    if scaled:
        slope, text = slope * x.std(ddof=1), f"scale({text})" if centred else f"{text} / sd({text})"
    elif centred:
        text = f"({text} - mean({text}))"
    factor = f"{slope:.9g} * ".removeprefix("1 * ")
    return error, f"{factor}{text}{_plus(shift * (not centred and abs(shift) > near))}"


def _plus(number: float) -> str:
    return f" {'-' if number < 0 else '+'} {abs(number):.9g}" if number else ""


def _check_order(table: Table, stan: Table) -> None:
    """Equal responses can hide rows that trade places, as when both are sorted by a 0/1 one."""
    count = len(table.rows)
    numeric = {c: x for c, x in table.columns.items() if x.dtype != object}
    ordered = {column: np.sort(values) for column, values in numeric.items()}
    for key, values in _lists_by_row(stan.json or {}, count):
        # Two factors of a balanced design hold the same values, and so do two indices.
        telling = 2 * len(np.unique(values)) > count and (values % 1 != 0).any()
        own = np.sort(values)
        alike = [c for c in numeric if telling or c == key]
        alike = [c for c in alike if not _differs(ordered[c], own).any()]
        if alike and all(_differs(numeric[c], values).any() for c in alike):
            raise HeldoutError(
                f"`table`: {table.path.name} holds the column {listing(alike)} in another "
                f"order than `{key}` of {stan.path.name} does. Give the rows in one order."
            )


def columns_given(table: Table, data: Mapping[str, Any]) -> set[str]:
    """The table's columns whose values Stan's data hold as they are."""
    numeric = {c: x for c, x in table.columns.items() if x.dtype != object}
    lists = (values for _, values in _lists_by_row(data, len(table.rows)))
    return {c for values in lists for c, x in numeric.items() if not _differs(x, values).any()}


def _lists_by_row(data: Mapping[str, Any], count: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each column of the numbers whose first dimension has this length, with their name."""
    for key, given in data.items():
        array = np.asarray(given, object)
        if array.shape[:1] == (count,) and all(isinstance(x, int | float) for x in array.flat):
            yield from ((key, values) for values in array.reshape(count, -1).T.astype(float))
