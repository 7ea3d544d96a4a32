"""Find the extremes of the response that bound a parameter, in the program or among its data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.audit.scored import ScoredProgram
from heldout.core.errors import HeldoutError, listing
from heldout.data.binding import Bound
from heldout.data.expressions import rowwise_columns
from heldout.data.grammar import parse
from heldout.data.table import Table
from heldout.design.bounds import Bounds, GivenExtreme
from heldout.language import syntax as s
from heldout.language.extremes import bounded_by, separate_extremes

_ROUNDING = 1e-9  # relative, between a response and the same number written elsewhere


def separate_bounds(
    scored: ScoredProgram, bound: Bound, table: Table
) -> tuple[ScoredProgram, Bounds | None]:
    """The program with bounds that a fold can move. One with `weights` moves its own."""
    program, roles, data = scored.program, scored.roles, scored.data
    if roles.weights:
        return scored, None

    def bounds_a_parameter(name: str) -> bool:
        return bool(bounded_by(program, set(roles.response), {name}))

    sources = {
        name: variables
        for name in s.declarations(program.data).keys() - set(roles.response)
        if (variables := _extremes_taken(name, roles.response, bound, table))
        and bounds_a_parameter(name)
    }
    given = {}
    for name, node in s.declarations(program.data).items():
        is_real = node.type.base in ("real", "vector", "row_vector", "matrix")
        if not is_real or name in (*sources, *roles.response):
            continue
        values = np.asarray(data[name], float)
        if _holds_responses(values, roles.response, data) and bounds_a_parameter(name):
            if found := next(_as_extreme(values, roles.response, data), None):
                given[name] = found
            elif _is_declared_bound(name, program) and np.ptp(values):
                raise HeldoutError(
                    f"`{name}` repeats values of `{listing(roles.response)}` and bounds a "
                    "parameter, so a held-out value would still limit its own refit. Compute "
                    f"`{name}` in `transformed data` with `min` or `max`, where each fold can "
                    "take it from its training rows."
                )
    program, extremes = separate_extremes(program, roles.response, {*sources, *given}, roles.prefix)
    if not extremes:
        return scored, None
    read = set(extremes.copies).union(*sources.values(), (g.response for g in given.values()))
    expressions = {name: bound.expressions[name][0] for name in sorted(sources)}
    separated = replace(
        scored,
        program=program,
        roles=replace(roles, bounded=extremes.bounded),
        data=data | {copy: data[name] for name, copy in extremes.copies.items()},
    )
    return separated, Bounds(sorted(read), extremes.copies, given, expressions)


def _extremes_taken(name: str, response: list[str], bound: Bound, table: Table) -> list[str]:
    """The response variables of whose columns this input takes `min` or `max`."""
    texts = bound.expressions.get(name, [])
    if len(texts) != 1 or rowwise_columns(texts[0], table):
        return []
    extremes = [node for node in parse(texts[0], table).walk() if node.function in ("min", "max")]
    columns = set().union(*(node.columns() for node in extremes))
    return [
        variable
        for variable in response
        if any(
            rowwise_columns(text, table) & columns for text in bound.expressions.get(variable, [])
        )
    ]


def _is_declared_bound(name: str, program: s.Program) -> bool:
    return name in s.names(*program.parameters, *program.transformed_parameters)


def _holds_responses(values: np.ndarray, response: list[str], data: Mapping[str, Any]) -> bool:
    """A limit of zero is a constant, even where some responses are zero."""
    if not values.any():
        return False
    seen = np.unique(np.concatenate([np.ravel(data[name]) for name in response]))
    with np.errstate(invalid="ignore"):
        above = np.searchsorted(seen, values - _ROUNDING * np.abs(values))
    return np.allclose(seen[np.minimum(above, len(seen) - 1)], values, rtol=_ROUNDING, atol=0)


def _as_extreme(
    values: np.ndarray, response: list[str], data: Mapping[str, Any]
) -> Iterator[GivenExtreme]:
    """The ways to get these values: over all, by an index among the data, or along an axis."""
    for name in response:
        y = np.asarray(data[name])
        indices = [
            index - 1
            for other, value in data.items()
            if other not in response and (index := np.asarray(value)).dtype.kind == "i"
            if index.shape == y.shape and 1 <= index.min() <= index.max() <= y.size
        ]
        # The finest grouping goes first: a coarser one can only match as well through ties.
        indices.sort(key=lambda index: -len(np.unique(index)))
        for groups in (*indices, *(np.indices(y.shape) if y.ndim > 1 else ())):
            for places in (np.arange(groups.max() + 1), groups):
                yield from _matching(values, y, GivenExtreme(name, False, groups, places))
        whole = GivenExtreme(name, False, np.zeros(y.shape, int), np.zeros(values.shape, int))
        yield from _matching(values, y, whole)


def _matching(values: np.ndarray, y: np.ndarray, least: GivenExtreme) -> Iterator[GivenExtreme]:
    if least.group_of_element.shape == values.shape:
        for extreme in (least, replace(least, greatest=True)):
            if np.allclose(extreme.of(y), values, rtol=_ROUNDING, atol=0):
                yield extreme
