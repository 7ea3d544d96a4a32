"""Find the extremes of the response that bound a parameter, in the program or among its data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.data.binding import Bound
from heldout.data.expressions import rowwise_columns
from heldout.data.grammar import parse
from heldout.data.table import Table
from heldout.design.bounds import Bounds, GivenExtreme
from heldout.design.points import Response
from heldout.language import syntax as s
from heldout.language.extremes import bounded_by, separate_extremes
from heldout.language.roles import Roles

_ROUNDING = 1e-9  # relative, between a response and the same number written elsewhere


@dataclass(frozen=True)
class ExtremeInput:
    """An input such as `min(t) - 0.01`."""

    expression: str
    of: set[str]  # the data variables that are made from the columns whose extreme it takes


def extreme_inputs(bound: Bound, table: Table) -> dict[str, ExtremeInput]:
    made_from = {
        name: set().union(*(rowwise_columns(text, table) for text in texts))
        for name, texts in bound.expressions.items()
    }
    found = {}
    for name, texts in bound.expressions.items():
        if len(texts) == 1 and not made_from[name]:
            calls = (x for x in parse(texts[0], table).walk() if x.function in ("min", "max"))
            columns = set().union(*(call.columns() for call in calls))
            found[name] = ExtremeInput(texts[0], {x for x in made_from if made_from[x] & columns})
    return found


def separate_bounds(
    program: s.Program, roles: Roles, data: Mapping[str, Any], inputs: Mapping[str, ExtremeInput]
) -> tuple[s.Program, Roles, Bounds | None]:
    """The program with bounds that a fold can move. One with `weights` moves its own."""
    if roles.weights:
        return program, roles, None
    response, computed, given = set(roles.response), {}, {}
    for name, node in s.declarations(program.data).items():
        is_computed = name in inputs and bool(inputs[name].of & response)
        is_copied = (
            name not in response
            and node.type.base in ("real", "vector", "row_vector", "matrix")
            and _holds_responses(np.asarray(data[name], float), roles.response, data)
        )
        if not ((is_computed or is_copied) and bounded_by(program, response, {name})):
            continue
        if is_computed:
            computed[name] = inputs[name]
        elif found := next(_as_extreme(np.asarray(data[name], float), roles.response, data), None):
            given[name] = found
        elif _is_declared_bound(name, program) and np.ptp(data[name]):
            raise HeldoutError(
                f"`{name}` repeats values of `{listing(roles.response)}` and bounds a parameter, "
                f"so a held-out value would still limit its own refit. Compute `{name}` in "
                "`transformed data` with `min` or `max`, where each fold can take it from its "
                "training rows."
            )
    program, extremes = separate_extremes(program, response, {*computed, *given}, roles.prefix)
    if not extremes:
        return program, roles, None
    read = set(extremes.copies).union(*(extreme.group_of_value for extreme in given.values()))
    read |= response & set().union(*(extreme.of for extreme in computed.values()))
    expressions = {name: extreme.expression for name, extreme in computed.items()}
    bounds = Bounds(sorted(read), extremes.copies, given, expressions)
    return program, replace(roles, bounded=extremes.bounded), bounds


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
    """The ways to get these values from the response."""
    arrays = {name: np.asarray(data[name]) for name in response}
    measured = {name: y for name, y in arrays.items() if y.dtype.kind == "f"}
    # Times may be split by the choice made, so all variables together go before each alone.
    for ys in [measured] * (len(measured) > 1) + [{name: y} for name, y in arrays.items()]:
        for groups, places in _groupings(ys, values.shape, data):
            unpadded = {name: np.where(y > 0, groups[name], -1) for name, y in ys.items()}
            for counted, greatest in product((groups, unpadded), (False, True)):
                extreme = GivenExtreme(greatest, counted, places)
                if places.shape == values.shape and np.allclose(
                    extreme.of(ys), values, rtol=_ROUNDING, atol=0
                ):
                    yield extreme


def _groupings(
    ys: Response, shape: tuple[int, ...], data: Mapping[str, Any]
) -> Iterator[tuple[Response, np.ndarray]]:
    """Each value's group and each element's: by an index in the data, by an axis, or all as one."""
    first, *others = ys.values()
    indices = [
        index - 1
        for name, value in data.items()
        if name not in ys and (index := np.asarray(value)).dtype.kind == "i"
        if all(y.shape == index.shape for y in ys.values())
        if index.size and 1 <= index.min() <= index.max() <= index.size
    ]
    # The finest goes first: a coarser one can only match as well through ties.
    for index in sorted(indices, key=lambda index: -len(np.unique(index))):
        yield dict.fromkeys(ys, index), np.arange(index.max() + 1)
        yield dict.fromkeys(ys, index), index
    if first.ndim > 1 and all(y.ndim == first.ndim for y in others):
        for axis, size in enumerate(first.shape):
            yield {name: np.indices(y.shape)[axis] for name, y in ys.items()}, np.arange(size)
    yield {name: np.zeros(y.shape, int) for name, y in ys.items()}, np.zeros(shape, int)
