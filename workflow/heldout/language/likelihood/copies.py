"""Follow the response into an array that holds its values in other places.

It may be flattened, filtered, or merged with parameters that stand for missing values. The writes
to such an array are replayed on integers, which say where each element came from, or 0.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from heldout.language import syntax as s
from heldout.language.flow import assigned, calls_rng, needed_for, root
from heldout.language.likelihood.algebra import ZERO, bare, call, grouped, loop, substitute
from heldout.language.likelihood.increments import Boundary, Flattener, replaced, sites
from heldout.language.likelihood.sources import Sources
from heldout.language.likelihood.tracing import Facts, Read, Trace, Tracer, Use, axis, latest
from heldout.language.likelihood.transforms import OPAQUE, UNKNOWN, VALUE


class _Untraceable(Exception):
    """An element is made from the response, but is no function of one known value."""


@dataclass(frozen=True)
class Copy:
    trace: Trace
    origins: tuple[str, ...]  # an array of integers for each axis of the response
    statements: s.Body  # that declare and fill those


def find_copies(
    flattener: Flattener, sources: Sources, tracer: Tracer, facts: Mapping[int, Facts]
) -> dict[str, Copy]:
    """Of the arrays that are given a distribution, those whose places tracing cannot follow."""
    scored: dict[str, bool] = {}
    for found in facts.values():
        for variate, trace in found.variates.items():
            lost = any(UNKNOWN in read.at for read in latest(trace))
            for name in s.names(variate) & sources.values.keys() if trace else ():
                scored[name] = scored.get(name, False) or lost
    copies = {}
    for name, lost in sorted(scored.items()):
        replay = _Replay(name, flattener, sources, tracer)
        if replay.is_possible() and (lost or replay.holds_parameters()):
            try:
                copies[name] = replay.copy()
            except _Untraceable:
                continue
    return copies


class _Replay:
    def __init__(self, name: str, flattener: Flattener, sources: Sources, tracer: Tracer) -> None:
        self.name, self.sources, self.tracer = name, sources, tracer
        self.scope, self.elements = flattener.scope, flattener.elements
        self.body = flattener.transformed_data + flattener.model
        self.writes = [site for site in sites(self.body) if name in assigned(site.statement)]
        self.data = sources.data.keys() | sources.derived.keys()
        self.forms: set[tuple[str, s.Node]] = set()

    def is_possible(self) -> bool:
        """Whether it is one array for the whole program, and each write only sets elements."""
        if not (self.writes and self.scope.rank(s.Name(self.name))):
            return False
        declared, *others = self.writes
        return (
            not declared.loops
            and s.names(*self.scope.types[self.name].shape) <= self.data
            and all(
                isinstance(x := site.statement, s.Assign) and x.operator == "=" and root(x.left)
                for site in others
            )
        )

    def holds_parameters(self) -> bool:
        return any(map(self.sources.has_parameters, self.sources.values[self.name]))

    def copy(self) -> Copy:
        shape, rank = self.scope.types[self.name].shape, self._rank()
        kind = s.Type("int", shape)
        origins = [self.scope.fresh(f"{self.name}_from", kind) for _ in range(rank)]
        changes = {
            id(site.statement): (site.statement, *self._replayed(site.statement, origins))
            for site in self.writes
        }
        names = tuple(origin.name for origin in origins)
        body = needed_for(replaced(self.body, changes), names)
        if len(self.forms) != 1 or calls_rng(*body):
            raise _Untraceable
        ((response, form),) = self.forms
        end = self.body.index(Boundary())
        outer = s.declarations(body).keys() & s.declarations(self.body[:end]).keys()
        local = {name: self.scope.fresh(name, self.scope.types[name]) for name in sorted(outer)}
        own = tuple(map(axis, range(len(shape))))
        return Copy(
            {Read(response, tuple(s.Index(origin, own) for origin in origins)): form},
            names,
            (
                *(s.Declare(kind, name, call("rep_array", ZERO, *shape)) for name in names),
                substitute(s.Block(body), local),
            ),
        )

    def _rank(self) -> int:
        reached = self.sources.dependencies.of(s.Name(self.name)) & set(self.tracer.response)
        if len(reached) != 1:
            raise _Untraceable
        return self.scope.rank(s.Name(reached.pop()))

    def _replayed(self, node: s.Node, origins: list[s.Name]) -> s.Body:
        assert isinstance(node, s.Declare | s.Assign)
        if not node.value:
            return ()
        left, value = node.left if isinstance(node, s.Assign) else s.Name(self.name), node.value
        loops = []
        while self.scope.rank(left):
            counter = self.scope.fresh("k")
            loops.append((counter, self.elements.length(left)))
            left, value = self.elements.at(left, counter), self.elements.at(value, counter)
        body: s.Body = tuple(
            s.Assign(substitute(left, {self.name: origin}), "=", self._place(value, number))
            for number, origin in enumerate(origins)
        )
        for counter, length in reversed(loops):
            body = (loop(counter, length, body),)
        return body

    def _place(self, value: s.Node, number: int) -> s.Node:
        """The index on one axis of the response at which the value is read."""
        if isinstance(value := bare(value), s.Ternary):
            then, otherwise = (self._place(x, number) for x in (value.then, value.otherwise))
            return s.Ternary(value.condition, grouped(then), grouped(otherwise))
        if self.sources.dependencies.of(value).isdisjoint(self.tracer.response):
            return ZERO
        trace = self.tracer.trace_in_data(value)
        reads = [read for read in trace if read.use is Use.VALUE]
        if len(reads) != 1 or UNKNOWN in reads[0].at or self.sources.has_parameters(value):
            raise _Untraceable
        form = trace[reads[0]]
        self.forms.add((reads[0].name, form if _holds_anywhere(form, self.data) else OPAQUE))
        return reads[0].at[number]


def _holds_anywhere(form: s.Node, data: Collection[str]) -> bool:
    return s.names(form) <= {*data, VALUE.name}
