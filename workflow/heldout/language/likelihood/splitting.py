"""Break each term of the target into the terms of single observations."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import eq

from heldout.language import syntax as s
from heldout.language.flow import is_density
from heldout.language.likelihood.accumulators import without_accumulators
from heldout.language.likelihood.algebra import bare, binary, call, loop
from heldout.language.likelihood.conditionals import conditionals, has_conditionals
from heldout.language.likelihood.elements import Elements, Hoisting
from heldout.language.likelihood.families import repeated, twin, variate_of, without_glm
from heldout.language.likelihood.increments import Flattener, Increment, Site, replaced, sites
from heldout.language.likelihood.kinds import MATRIX, ROW_VECTOR, VECTOR
from heldout.language.likelihood.tracing import Facts, Tracer, latest

_MAX_ROUNDS = 8  # of opening functions that other functions call
_SUMS = ("sum", "dot_product", "dot_self", "squared_distance")


@dataclass(frozen=True)
class _Sum:
    """A term that is a sum over `length` elements."""

    length: s.Node
    element: Callable[[Elements, s.Node], Increment]


class Splitter:
    def __init__(self, flattener: Flattener, row_counts: Collection[s.Node]) -> None:
        self.flattener, self.row_counts = flattener, row_counts
        self.scope, self.elements = flattener.scope, flattener.elements

    def split(self, tracer: Tracer, spans_rows: Callable[[Site, Facts], bool]) -> s.Body:
        """`spans_rows` says whether a term is more than one point's, and so has to be opened."""
        body = self.flattener.model
        for _ in range(_MAX_ROUNDS):
            body = s.map_statements(without_accumulators(body, self.scope), self._parts)
            facts = tracer.run(body)
            opened = {
                id(node): new
                for site in sites(body)
                if isinstance(node := site.statement, Increment)
                and (
                    new := self._opened(node, facts[id(node)])
                    if spans_rows(site, facts[id(node)])
                    else self._unwrapped(node, facts[id(node)])
                )
            }
            if not opened:
                break
            body = replaced(body, opened)
        return self._loops(body)

    def _holds_terms(self, node: s.Node) -> bool:
        return any(
            (
                isinstance(x, s.Call)
                and (variate_of(x) or x.function in _SUMS or self.scope.function(x))
            )
            or self._factors(x)
            for x in s.walk(node)
        )

    def _parts(self, node: s.Node) -> s.Body:
        if not isinstance(node, Increment):
            return (node,)
        found: list[s.Node] = []
        for part in node.parts(self.scope, self._holds_terms):
            if isinstance(
                value := _choice_outermost(bare(part.value)), s.Ternary
            ) and self._holds_terms(value):
                then, other = (replace(part, value=x) for x in (value.then, value.otherwise))
                found.append(s.If(value.condition, self._parts(then), self._parts(other)))
            else:
                found.append(replace(part, value=value))
        return tuple(found)

    def _opened(self, term: Increment, facts: Facts) -> s.Body | None:
        if not isinstance(term.value, s.Call) or term.truncation:
            return None
        if has_conditionals(term.value, self.scope):
            scored = latest(facts.variates[term.value.arguments[0]])
            return conditionals(term, self.scope) if scored else None
        return self.flattener.opened(
            term.value, lambda value, origin: (replace(term, value=value, origin=origin),)
        )

    def _unwrapped(self, term: Increment, facts: Facts) -> s.Body | None:
        """A user's function of the response that only ends in one density, as that density."""
        if not isinstance(term.value, s.Call) or term.truncation or not facts.reads:
            return None
        own = self.scope.function(term.value)
        body = (own and own.body) or ()
        returns = [x for x in s.walk(*body) if isinstance(x, s.Command) and x.keyword == "return"]
        if len(returns) != 1 or not (last := returns[0].value) or not is_density(last):
            return None
        return self.flattener.opened(term.value, lambda value, _: (replace(term, value=value),))

    def _loops(self, body: s.Body) -> s.Body:
        found: list[s.Node] = []
        for origin, group in groupby(body, lambda x: isinstance(x, Increment) and x.origin):
            if origin:
                found += self._statement([x for x in group if isinstance(x, Increment)])
                continue
            for node in group:
                if isinstance(node, s.If):
                    node = replace(node, otherwise=self._loops(node.otherwise))
                if isinstance(node, s.If | s.Block | s.For | s.While):
                    node = replace(node, body=self._loops(node.body))
                found.append(node)
        return tuple(found)

    def _statement(self, parts: list[Increment]) -> s.Body:
        """The parts of one statement. Those that sum over as many elements share a loop."""
        sums = [self._as_sum(part) for part in parts]
        lengths = [*dict.fromkeys(found.length for found in sums if found), *self.row_counts]
        by_length: dict[s.Node, list[_Sum]] = {}
        body: list[s.Node] = []
        for part, found in zip(parts, sums, strict=True):
            if found := found or _repeats(part, lengths):
                by_length.setdefault(found.length, []).append(found)
            elif isinstance(part.value, s.Call):
                body.append(replace(part, value=without_glm(part.value, self.scope)))
            else:
                body.append(part)
        for length, members in by_length.items():
            elements, counter = Hoisting(self.scope, length), self.scope.fresh("i")
            inner: list[s.Node] = []
            for member in members:
                term = member.element(elements, counter)
                factors, divisors = (
                    tuple(map(elements.once, x)) for x in (term.factors, term.divisors)
                )
                inner += self._parts(replace(term, factors=factors, divisors=divisors))
            body += [*elements.before.values(), loop(counter, length, self._loops(tuple(inner)))]
        return tuple(body)

    def _factors(self, node: s.Node) -> tuple[s.Node, s.Node] | None:
        """The two vectors of an inner product."""
        match node:
            case s.Call("dot_product", (left, right)):
                return left, right
            case s.Binary(left, "*", right) if self.scope.kind(right) == VECTOR:
                return (left, right) if self.scope.kind(left) == ROW_VECTOR else None
        return None

    def _as_sum(self, term: Increment) -> _Sum | None:
        value, scope, length = term.value, self.scope, self.elements.length
        if isinstance(value, s.Call) and scope.function(value) and not scope.rank(value):
            return None
        if pair := self._factors(value):
            return _Sum(
                length(pair[0]),
                lambda e, i: replace(term, value=binary(e.at(pair[0], i), "*", e.at(pair[1], i))),
            )
        match value:
            case s.Call("sum", (inner,)):
                value = inner
            case s.Call("log_mix", (shares, densities)) if scope.rank(densities) == 2:
                return _Sum(
                    length(densities),
                    lambda e, i: replace(
                        term, value=call("log_mix", e.once(shares), e.at(densities, i))
                    ),
                )
            case s.Call("dot_self", (inner,)):
                value = call("square", inner)
            case s.Call("squared_distance", (left, right)) if scope.kind(left) == scope.kind(right):
                value = call("square", binary(left, "-", right))
            case s.Call(_, arguments) if any(many := repeated(value, scope)):
                density = value
                # A `_glm` call may give one response to all rows of its matrix.
                matrices = [
                    x for x in arguments if scope.kind(x) == MATRIX and "_glm" in value.function
                ]
                first = arguments[0] if many[0] else (matrices or [arguments[many.index(True)]])[0]
                return _Sum(length(first), lambda e, i: replace(term, value=twin(density, e, i)))
        if not scope.rank(value) or not scope.kind(value).known:
            return None
        return _Sum(length(value), lambda e, i: replace(term, value=e.at(value, i)))


def _choice_outermost(node: s.Node) -> s.Node:
    """A density of one value or another, as one density or another."""
    if isinstance(node, s.Call) and isinstance(choice := variate_of(node), s.Ternary):
        then, otherwise = (
            call(node.function, x, *node.arguments[1:]) for x in (choice.then, choice.otherwise)
        )
        return s.Ternary(choice.condition, then, otherwise)
    return node


def _repeats(term: Increment, lengths: list[s.Node]) -> _Sum | None:
    """`N * x` as a sum of N terms."""
    found = ((n, term.without_factor(partial(eq, n))) for n in lengths if s.names(n))
    length, each = next(((n, each) for n, each in found if each), (None, term))
    return _Sum(length, lambda _elements, _index: each) if length else None
