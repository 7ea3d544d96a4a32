"""Inputs that are computed from the response's own columns."""

from collections.abc import Collection, Iterator

import numpy as np

from heldout.audit.reading import Reading
from heldout.config.settings import CrossValidation
from heldout.core.errors import HeldoutError, listing
from heldout.data.binding import Bound
from heldout.data.expressions import rowwise_columns
from heldout.data.grammar import Expression, parse
from heldout.data.maths import SUMMARIES
from heldout.data.table import Table
from heldout.language import syntax as s
from heldout.language.flow import Dependencies, is_density, simple_statements
from heldout.language.roles import Roles

# A value this near to a group's mean, in standard errors, comes by chance once in 60 times.
_ROUNDING = 0.02
_MIN_GROUPS = 3  # so that all of them do so once in 200,000 times


def response_columns(roles: Roles, bound: Bound, table: Table) -> set[str]:
    texts = [text for name in roles.response for text in bound.expressions.get(name, [])]
    return set().union(*(rowwise_columns(text, table) for text in texts))


def summary_inputs(roles: Roles, bound: Bound, table: Table) -> dict[str, list[str]]:
    """Such as `prior_scale: sd(weight)` and `y: scale(weight)`, whose leak the audit measures."""
    response = response_columns(roles, bound, table)

    def summarises(text: str) -> bool:
        calls = (x for x in parse(text, table).walk() if x.function in (*SUMMARIES, "scale"))
        return any(call.columns() & response for call in calls)

    found = {name: list(filter(summarises, texts)) for name, texts in bound.expressions.items()}
    return {name: texts for name, texts in found.items() if texts}


def check_inputs(reading: Reading, bound: Bound, table: Table, trust: bool) -> None:
    """Refuse other data from which a row's response can be worked out."""
    predictors, suspects = _predictors(reading), _suspects(reading, bound, table, trust)
    shown = set().union(*(columns for *_, columns in suspects))
    for needed in _made_from(reading.roles, bound, table):
        if needed <= shown:
            culprits = [(name, text) for name, text, columns in suspects if columns & needed]
            name, texts = culprits[0][0], listing(f"`{text}`" for _, text in culprits)
            raise HeldoutError(
                f"the input `{name}` is computed from the response ({texts}), so a held-out value "
                "would stay in the fit and predict itself. Leave it out of the model."
                + " If it is no predictor, set `trust_log_lik: true`."
                * (name not in predictors and name not in bound.by_group)
            )
    own = response_columns(reading.roles, bound, table)
    responses = [*(table.columns[name] for name in own), *map(bound.by_row, reading.response)]
    for name, _, columns in suspects:
        given = [table.columns[column] for column in columns - own if name in predictors]
        given += bound.by_group[name].by_row if name in bound.by_group else ()
        if any(_are_group_means(x, y) for x in given for y in responses):
            raise HeldoutError(
                f"the input `{name}` holds each group's mean of the response, so a held-out value "
                "would stay in the fit and predict itself. Give each group a parameter instead."
            )


def _are_group_means(x: np.ndarray, y: np.ndarray) -> bool:
    """As a column may be that was worked out beforehand. The rows of one value are a group."""
    if object in (x.dtype, y.dtype) or x.shape != y.shape or not np.isfinite([x, y]).all():
        return False
    values, group, sizes = np.unique(x, return_inverse=True, return_counts=True)
    if (sizes > 1).sum() < _MIN_GROUPS:
        return False
    means = np.bincount(group, y) / sizes
    spread = (y - means[group]).std()
    return bool(spread and (np.abs(values - means) <= _ROUNDING * spread / np.sqrt(sizes)).all())


def check_selection(
    reading: Reading, bound: Bound, table: Table, row_filter: str | None, cv: CrossValidation
) -> None:
    """Rows that are chosen by their response no longer follow the model's density of it."""
    shown = set().union(*(columns for *_, columns in _suspects(reading, bound, table, True)))
    counts = _are_counts(reading.roles, bound)
    choices = {
        "filter": row_filter and parse(row_filter, table),
        "cv.test": cv.test and parse(cv.test, table),
        "cv.folds": cv.folds and Expression(column=table.header(cv.folds)),
        "cv.by": cv.by and cv.scheme != "group" and Expression(column=table.header(cv.by)),
    }
    for key, tree in choices.items():
        read = set(_columns_given_away(tree, counts, ())) if tree else set()
        for needed in _made_from(reading.roles, bound, table):
            if read & needed and needed <= read | shown:
                fix = (
                    "Remove those rows from the file if they hold no real measurement, or else "
                    "truncate the likelihood in the program as well."
                    if key == "filter"
                    else "Split them by other columns; `cv.stratify` balances random folds."
                )
                raise HeldoutError(
                    f"`{key}` reads the response ({listing(sorted(read & needed))}). Rows that are "
                    "chosen by their response do not follow the density that the model gives it, "
                    f"so their scores would not be those of new data. {fix}"
                )


def _made_from(roles: Roles, bound: Bound, table: Table) -> list[set[str]]:
    """The columns behind each response. With `y: after - before`, either alone is no secret."""
    texts = (text for name in roles.response for text in bound.expressions.get(name, []))
    return [columns for text in texts if (columns := rowwise_columns(text, table))]


def _are_counts(roles: Roles, bound: Bound) -> bool:
    return all(np.asarray(bound.values[name]).dtype.kind == "i" for name in roles.response)


def _suspects(
    reading: Reading, bound: Bound, table: Table, trust: bool
) -> list[tuple[str, str, set[str]]]:
    """The inputs that may help to predict: a name, an expression and the columns it shows."""
    predictors, counts = _predictors(reading), _are_counts(reading.roles, bound)
    read = (reading.in_model.of(*reading.model) | reading.log_lik_reads) - reading.response
    by_group = [
        (name, source.text, source.columns)
        for name, source in bound.by_group.items()
        if name in read | reading.response
    ]
    return by_group + [
        (name, text, set(_columns_given_away(parse(text, table), counts, SUMMARIES)))
        for name, texts in bound.expressions.items()
        if name in read and (name in predictors or (_is_measured(bound.by_row(name)) and not trust))
        for text in texts
    ]


def _is_measured(values: object) -> bool:
    """As against an indicator, which may only say that a row is censored."""
    array = np.asarray(values)
    return array.dtype.kind == "f" and len(np.unique(array)) > 2


def _columns_given_away(tree: Expression, counts: bool, skip: Collection[str]) -> Iterator[str]:
    """A count of successes plus one of failures is the number of trials, which is given."""
    is_total = set(tree.operators) == {"+"} and all(part.column for part in tree.arguments)
    if tree.column:
        yield tree.column
    elif tree.function not in skip and not (counts and is_total and len(tree.columns()) > 1):
        for part in tree.arguments:
            yield from _columns_given_away(part, counts, skip)


def _predictors(reading: Reading) -> set[str]:
    """What the arguments of the response's built-in densities are computed from."""
    given: list[s.Node] = []
    for node in s.walk(*reading.likelihood):
        if isinstance(node, s.Tilde) and reading.is_builtin_density(node):
            given += node.distribution.arguments
        elif isinstance(node, s.Call) and is_density(node) and reading.is_builtin_density(node):
            given += node.arguments[1:]
    # A condition only chooses among terms, as an indicator of censoring does.
    body = reading.program.transformed_data + reading.model
    plain = tuple(node for node, _ in simple_statements(body) if not _is_counter(node))
    return Dependencies(plain).of(*given)


def _is_counter(node: s.Node) -> bool:
    return isinstance(node, s.Declare) and isinstance(node.value, s.Range)
