"""Which values of the response each expression reads, by running the program on symbols.

A variable's trace maps each read to the variable's form as a function of the value read. In a
trace, `@0` and `@1` stand for the variable's own indices, and `?` for an index that varies.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from heldout.language import syntax as s
from heldout.language.flow import SHAPE_FUNCTIONS, assigned, root, terms
from heldout.language.freezing import SUMMARIES
from heldout.language.likelihood.algebra import (
    ZERO,
    bare,
    binary,
    shifted,
    split_offset,
    substitute,
)
from heldout.language.likelihood.elements import Elements
from heldout.language.likelihood.families import variate_of
from heldout.language.likelihood.increments import Increment, sites
from heldout.language.likelihood.kinds import Scope
from heldout.language.likelihood.transforms import OPAQUE, UNKNOWN, VALUE, either

_PASSES = 3  # of a loop: its first turn, what one turn leaves to the next, and that once more


class Use(Enum):
    VALUE = "as a number or an index"
    SCORED = "as what a distribution is evaluated at"
    CONTROL = "in a condition or a loop's range"
    SUMMARY = "within a summary of all rows"


@dataclass(frozen=True)
class Read:
    name: str
    at: tuple[s.Node, ...]
    use: Use = Use.VALUE

    @property
    def cell(self) -> s.Node:
        return s.Index(s.Name(self.name), self.at)


Trace = dict[Read, s.Node]


@dataclass(frozen=True)
class Facts:
    """What a statement reads where it stands."""

    reads: frozenset[Read]  # with those of the conditions around it
    # One element of each distribution's variate, and of each argument of a user's added function.
    variates: Mapping[s.Node, Trace]


def axis(number: int) -> s.Name:
    return s.Name(f"@{number}")


INNER = s.Name("#0")  # counts the elements of a variate that is a vector


def merged(*traces: Mapping[Read, s.Node]) -> Trace:
    found: Trace = {}
    for trace in traces:
        for read, form in trace.items():
            found[read] = either(found[read], form) if read in found else form
    return found


def _used(reads: Iterable[Read], use: Use) -> Trace:
    return {read if read.use is Use.SUMMARY else replace(read, use=use): OPAQUE for read in reads}


def _moved(trace: Trace, values: Mapping[str, s.Node]) -> Trace:
    """The trace with other expressions in place of some names."""

    def index(node: s.Node) -> s.Node:
        node = substitute(node, values)
        return UNKNOWN if UNKNOWN.name in s.names(node) else shifted(node)

    return merged(
        *(
            {replace(read, at=tuple(map(index, read.at))): bare(substitute(form, values))}
            for read, form in trace.items()
        )
    )


def latest(reads: Iterable[Read]) -> list[Read]:
    """Those reads of a variate that are not lags, as `y[t - 1]` is in `y[t] - y[t - 1]`."""
    values = [read for read in reads if read.use in (Use.VALUE, Use.SCORED)]

    def precedes(first: Read, second: Read) -> bool:
        pairs = zip(map(split_offset, first.at), map(split_offset, second.at), strict=False)
        return (
            first.name == second.name
            and first.at != second.at
            # A written number, as in `y[1]`, stands before the turns of a loop.
            and all(a[1] <= b[1] if a[0] == b[0] else a[0] in (UNKNOWN, ZERO) for a, b in pairs)
            and (UNKNOWN not in second.at or UNKNOWN in first.at)
        )

    return [read for read in values if not any(precedes(read, other) for other in values)]


class Tracer:
    def __init__(
        self, program: s.Program, transformed_data: s.Body, response: Collection[str], scope: Scope
    ) -> None:
        self.scope, self.elements, self.response = scope, Elements(scope), response
        self.settled: dict[str, Trace] = {}  # traces that hold whatever the statements write
        self.data = set(s.declarations(program.data + transformed_data))
        self.state: dict[str, Trace] = {
            name: {Read(name, tuple(map(axis, range(scope.rank(s.Name(name)))))): VALUE}
            for name in response
        }
        self.facts: dict[int, Facts] = {}
        self.fixed: set[str] = set()
        self.in_data = True
        self.data |= {n.name for n in s.walk(*transformed_data) if isinstance(n, s.Declare)}
        sizing = s.names(
            *(n for x in s.declarations(program.parameters).values() for n in x.type.shape)
        )
        for statement in transformed_data:
            self._statement(statement, {})
            for name in self.state.keys() - set(response):
                if name in sizing or not scope.rank(s.Name(name)):
                    self.state[name] = _used(self.state[name], Use.SUMMARY)
        self.in_data, self.start = False, self.state

    def run(self, model: s.Body) -> dict[int, Facts]:
        """The facts of each statement, by its `id`."""
        self.state, self.facts = self.start | self.settled, {}
        self.fixed = self.data | {n.variable for n in s.walk(*model) if isinstance(n, s.For)}
        self._body(model, {})
        return self.facts

    def trace_in_data(self, node: s.Node) -> Trace:
        """Of a number, once transformed data has run."""
        self.state = dict(self.start)
        return self.trace(node)

    def _numbers(self, node: s.Node, index: s.Node | None = None) -> s.Node:
        """One number of a container: at `index` on each axis, or else at `#0`, `#1`, ..."""
        for depth in range(self.scope.rank(node)):
            node = self.elements.at(node, index or s.Name(f"#{depth}"))
        return node

    def trace(self, node: s.Node) -> Trace:
        """Of a number; a container is read at every index."""
        if self.state.keys().isdisjoint(s.names(node)):
            return {}
        node = bare(self._numbers(node, UNKNOWN))
        match node:
            case s.Name(name):
                return self.state[name] if self.scope.kind(node).known else self._vague([node])
            case s.Index(s.Name(name), indices):
                own = _moved(
                    self.state.get(name, {}), {axis(a).name: x for a, x in enumerate(indices)}
                )
                return merged(own, *(dict.fromkeys(self.trace(x), OPAQUE) for x in indices))
            case s.Index(base, (_,)) if items := _listed(base):
                return merged(*map(self.trace, items))
            case s.Index(base, indices):
                return self._vague([*s.children(bare(base)), *indices])
            case s.Call(function) if function in SHAPE_FUNCTIONS:
                return {}
            case s.Call(function, (x, *_)) if function in SUMMARIES and self.scope.rank(x):
                found = self._vague(node.arguments)
                fixed = self.in_data or s.names(x) <= self.fixed
                if fixed and all(read.at[0] == UNKNOWN for read in found):
                    return _used(found, Use.SUMMARY)
                return found
            case s.Call(_, (variate, *arguments)) if variate_of(node):
                found = self.trace(variate)
                scored = latest(found)
                lags = dict.fromkeys(found.keys() - set(scored), OPAQUE)
                return merged(_used(scored, Use.SCORED), lags, self._vague(arguments))
        return self._combined(node)

    def _vague(self, nodes: Iterable[s.Node]) -> Trace:
        """Of an unknown function of the nodes."""
        found: Trace = {}
        for node in nodes:
            if isinstance(node, s.Name) and not self.scope.kind(node).known:
                lost = {axis(a).name: UNKNOWN for a in range(self.scope.kind(node).dims + 2)}
                found |= _moved(self.state.get(node.name, {}), lost)
            else:
                found |= self.trace(node)
        return dict.fromkeys(found, OPAQUE)

    def _combined(self, node: s.Node) -> Trace:
        if isinstance(node, s.Range) or any(map(self.scope.rank, s.children(node))):
            return self._vague(s.children(node))
        traces = {child: self.trace(child) for child in s.children(node)}

        def form(read: Read) -> s.Node:
            inner = {c: trace[read] for c, trace in traces.items() if read in trace}
            if read.use is not Use.VALUE or OPAQUE in inner.values():
                return OPAQUE
            return s.map_children(node, lambda c: substitute(VALUE, {VALUE.name: inner.get(c, c)}))

        return {read: form(read) for trace in traces.values() for read in trace}

    def _body(self, body: s.Body, control: Trace) -> None:
        for node in body:
            self._statement(node, control)

    def _scoped(self, body: s.Body, control: Trace) -> None:
        self._body(body, control)
        for name in s.declarations(body):
            self.state.pop(name, None)
            self._forget(name)

    def _forget(self, name: str) -> None:
        """The variable has changed, so what was written in terms of it no longer holds."""
        for variable, trace in self.state.items():
            if any(name in s.names(form, *read.at) for read, form in trace.items()):
                self.state[variable] = _moved(trace, {name: UNKNOWN})

    def _join(self, other: Mapping[str, Trace]) -> None:
        names = {**other, **self.state}
        self.state = {n: merged(other.get(n, {}), self.state.get(n, {})) for n in names}

    def _statement(self, node: s.Node, control: Trace) -> None:
        if isinstance(node, s.Block):
            self._scoped(node.body, control)
        elif isinstance(node, s.If):
            control = control | _used(self.trace(node.condition), Use.CONTROL)
            before = dict(self.state)
            self._scoped(node.body, control)
            after, self.state = self.state, before
            self._scoped(node.otherwise, control)
            self._join(after)
        elif isinstance(node, s.For | s.While):
            self._loop(node, control)
        else:
            self._record(node, control)
            if assigned(node) & self.settled.keys():
                return
            if isinstance(node, s.Declare):
                self.state.pop(node.name, None)
                if node.value:
                    self._write(s.Name(node.name), node.value, control)
            elif isinstance(node, s.Assign):
                operator = node.operator[:-1]
                value = binary(node.left, operator, node.value) if operator else node.value
                self._write(node.left, value, control)

    def _record(self, node: s.Node, control: Trace) -> None:
        reads = set(control)
        if isinstance(node, Increment):
            reads |= self._vague(s.children(node)).keys()
        variates = [x for call in s.calls(node) if (x := variate_of(call))]
        if isinstance(node, Increment) and isinstance(node.value, s.Call):
            variates += node.value.arguments if self.scope.function(node.value) else ()
        traces = {variate: self.trace(self._numbers(variate)) for variate in variates}
        self.facts[id(node)] = Facts(frozenset(reads), traces)

    def _loop(self, node: s.For | s.While, control: Trace) -> None:
        head, scratch = node.over if isinstance(node, s.For) else node.condition, _scratch(node)
        for _ in range(_PASSES):
            before = dict(self.state)
            self.state = {n: trace for n, trace in before.items() if n not in scratch}
            self._scoped(node.body, control | _used(self.trace(head), Use.CONTROL))
            if isinstance(node, s.For):
                self._forget(node.variable)
            self._join(before)
            if self.state == before:
                return

    def _write(self, left: s.Node, value: s.Node, control: Trace) -> None:
        element = self._numbers(left)
        found = merged(self.trace(self._numbers(value)), control)
        if isinstance(element, s.Index) and isinstance(element.base, s.Name):
            found = merged(found, *(_used(self.trace(x), Use.CONTROL) for x in element.indices))
            for number, index in enumerate(element.indices):
                found = _relative(found, index, axis(number))
        found = _moved(found, {f"#{depth}": UNKNOWN for depth in range(self.scope.rank(left))})
        for name in assigned(s.Assign(left, "=", value)):
            if self.in_data and self.scope.kind(s.Name(name)).base == "int":
                # Counts and lists of the rows that meet a condition on the response.
                chosen = {read for read in found if read.use is Use.CONTROL}
                if not self.scope.rank(s.Name(name)) or any(UNKNOWN in r.at for r in chosen):
                    found = {r: f for r, f in found.items() if r not in chosen}
                    found |= _used(chosen, Use.SUMMARY)
            old = self.state.pop(name, {})
            if new := found if isinstance(left, s.Name) else merged(old, found):
                self.state[name] = new
            self._forget(name)


def _relative(trace: Trace, index: s.Node, own: s.Name) -> Trace:
    """The trace of an element that is written at `index`, in terms of the element's `own` index."""
    base, offset = split_offset(index)
    if isinstance(base, s.Name) and base != UNKNOWN:
        return _moved(trace, {base.name: shifted(own, -offset)})
    return merged(
        *(
            {replace(read, at=tuple(own if x == index else x for x in read.at)): form}
            for read, form in trace.items()
        )
    )


def _listed(node: s.Node) -> tuple[s.Node, ...]:
    """The items of `[a, b]'` or `{a, b}`."""
    node = bare(node)
    return node.items if isinstance(node, s.Brackets) else ()


def _scratch(loop: s.For | s.While) -> set[str]:
    """Variables that each turn of the loop writes, at no place of its own, before it reads them."""
    moving = set().union(*map(assigned, s.walk(loop)), {getattr(loop, "variable", "")})
    seen: set[str] = set()
    found = set()
    for site in sites(loop.body):
        node = site.statement
        seen |= s.names(*site.heads)
        if isinstance(node, s.Assign) and node.operator == "=" and (name := root(node.left)):
            unread = name not in seen | s.names(node.value)
            if unread and _counters_in(node.left).isdisjoint(moving):
                found.add(name)
        seen |= s.names(node)
    return found


def _counters_in(place: s.Node) -> set[str]:
    """The names that stand directly in the indices: `t` in `x[t - 1, first[i]]`."""
    if not isinstance(place, s.Index):
        return set()
    parts = (part for index in place.indices for _, part in terms(index))
    return _counters_in(place.base) | s.names(*(x for x in parts if not isinstance(x, s.Index)))
