"""Put a density of a transformed response on the scale of the data."""

from collections.abc import Mapping
from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.flow import terms
from heldout.language.freezing import SUMMARIES
from heldout.language.likelihood.algebra import ZERO, grouped, loop, substitute, total
from heldout.language.likelihood.elements import Elements
from heldout.language.likelihood.families import family_of, variate_of
from heldout.language.likelihood.increments import Increment
from heldout.language.likelihood.sources import Sources
from heldout.language.likelihood.tracing import INNER, Facts, Trace, latest
from heldout.language.likelihood.transforms import UNKNOWN, is_known, log_jacobian


class Jacobians:
    """A Jacobian that parameters move is the model's to add, as it changes the posterior."""

    def __init__(self, sources: Sources, response: set[str]) -> None:
        self.sources, self.scope, self.response = sources, sources.scope, response
        self.added: set[s.Origin | None] = set()
        self.unknown: list[tuple[s.Origin | None, s.Node]] = []  # statements, with their variates
        self.summaries: dict[s.Node, s.Declare] = {}

    def with_summaries_named(self, node: s.Node) -> s.Node:
        """With `sd(y)` and its like computed once, not for each row."""
        data = self.sources.data.keys() | self.sources.derived.keys()
        if isinstance(node, s.Call) and node.function in SUMMARIES and s.names(node) <= data:
            if node not in self.summaries:
                self.summaries[node] = Elements(self.scope).declaration(f"{node.function}_y", node)
            return s.Name(self.summaries[node].name)
        return s.map_children(node, self.with_summaries_named)

    def _of(self, variate: s.Node, trace: Trace, origin: s.Origin | None) -> list[s.Node]:
        """A term for each value of the response in the variate; none where the slope is one."""
        reads = latest(trace)
        found = [log_jacobian(trace[read], read.cell) for read in reads]
        if len(reads) > 1 and not self.scope.rank(variate):
            self.unknown.append((origin, variate))  # no one value can be recovered
            return []
        if not all(map(is_known, found)) or any(UNKNOWN in read.at for read in reads):
            if not self.sources.has_parameters(variate):
                self.unknown.append((origin, variate))
            return []
        if self.sources.has_parameters(*found):
            return []
        found = [self.with_summaries_named(term) for term in found if term != ZERO]
        self.added |= {origin} if found else set()
        return found

    def is_by_hand(self, node: s.Node) -> bool:
        """Whether the term is a function of the response alone, as a Jacobian is."""
        reads = self.sources.dependencies.of(node)
        return bool(reads & self.response) and reads.isdisjoint(self.sources.parameters)

    def within(self, statement: s.Node, facts: Facts) -> s.Node:
        """The statement with a Jacobian beside each density of one transformed value."""

        def changed(node: s.Node, by_hand: bool = False) -> s.Node:
            parts = [part for _, part in terms(node)]
            if parts != [node]:
                by_hand = by_hand or any(map(self.is_by_hand, parts))
                return s.map_children(node, lambda child: changed(child, by_hand))
            variate = variate_of(node)
            if not variate or family_of(node)[1] != "lpdf":
                return s.map_children(node, changed)
            if by_hand or (self.scope.rank(variate) and node is getattr(statement, "value", None)):
                return node
            found = self._of(variate, facts.variates[variate], statement.origin)
            if any(INNER.name in s.names(term) for term in found):
                self.unknown.append((statement.origin, variate))
                return node
            return grouped(total((1, term) for term in (node, *found)))

        return s.map_children(statement, changed)

    def of_vector(self, term: Increment, variates: Mapping[s.Node, Trace]) -> s.Body:
        """The further terms of a multivariate density."""
        variate = variate_of(term.value)
        if not variate or family_of(term.value)[1] != "lpdf" or self.scope.rank(variate) != 1:
            return ()
        body: list[s.Node] = []
        for value in self._of(variate, variates[variate], term.origin):
            if INNER.name in s.names(value):
                counter = self.scope.fresh("k")
                each = replace(term, value=substitute(value, {INNER.name: counter}))
                body.append(loop(counter, Elements(self.scope).length(variate), [each]))
            else:
                body.append(replace(term, value=value))
        return tuple(body)
