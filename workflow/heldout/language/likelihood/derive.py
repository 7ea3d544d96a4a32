"""From a program and its response to the classified terms and the statements that fill log_lik."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from heldout.language import syntax as s
from heldout.language.account import Itemisation
from heldout.language.flow import is_density, needed_for, root
from heldout.language.likelihood.algebra import ONE, ZERO, call, shifted, substitute
from heldout.language.likelihood.copies import find_copies
from heldout.language.likelihood.families import family_of, truncated, variate_of
from heldout.language.likelihood.increments import (
    Boundary,
    Flattener,
    Increment,
    Site,
    replaced,
    sites,
)
from heldout.language.likelihood.itemising import itemise, subtotalled
from heldout.language.likelihood.jacobians import Jacobians
from heldout.language.likelihood.layout import DerivationSettings
from heldout.language.likelihood.replicates import Replicator
from heldout.language.likelihood.sources import Sources
from heldout.language.likelihood.splitting import Splitter
from heldout.language.likelihood.terms import Classifier, Piece, Role, is_lagged
from heldout.language.likelihood.tracing import INNER, Facts, Tracer, Use, latest
from heldout.language.likelihood.transforms import UNKNOWN, VALUE, inverse

_LOG_LIK, _REPLICATE, _OTHERS = s.Name("@log_lik"), s.Name("@y_rep"), s.Name("@others")
TALLY = "@tally"


@dataclass(frozen=True)
class Term:
    """A statement of the user's program in one of its roles. A sum may have several."""

    line: int
    text: str
    role: Role
    about: tuple[str, ...] = ()  # the data that it is the likelihood of
    free: bool = False  # of the response, so that the config may give it another role
    by_row: bool = False  # it can be shared out among the entries
    looped: bool = False  # it stands in a loop
    lagged: bool = False  # it reads the response of other entries
    conditional: bool = False  # it is scored by each value's density given all the others
    jacobian: bool = False  # it is a density of a transformed response, and got its Jacobian
    untraced: str = ""  # its variate, if that is no one-to-one function of one response value
    factor: str = ""  # an array of data that multiplies it
    tempered: bool = False  # it is the only term, and a density, yet a number multiplies it


@dataclass(frozen=True)
class Likelihood:
    response: tuple[str, ...]
    terms: tuple[Term, ...]
    shape: tuple[s.Node, ...]  # of log_lik
    by_value: bool  # each entry covers one value of the response
    by_unit: bool  # each entry covers one of the `units`
    conditions: tuple[s.Node, ...]  # on the data; where one is false, the model has no likelihood
    replicate_shape: tuple[s.Node, ...] | None  # None if no replicates can be drawn
    built_from: Mapping[int, s.Declare]  # by line: what it scores, if transformed data builds that
    as_given: bool  # the response is scored on its own scale, and in its own order
    body: s.Body
    other_terms: s.Body | None  # None if entries and other terms cannot be summed to the target
    itemisation: Itemisation
    subtotals: s.Body | None  # None if the model's terms of the response cannot all be had
    tallies: Mapping[str, s.Body]  # by response: they count its multivariate densities in `TALLY`

    def of_role(self, *roles: Role) -> list[Term]:
        return [term for term in self.terms if term.role in roles]

    def statements(self, log_lik: str, replicate: str | None = None) -> s.Body:
        """For generated quantities: declare and fill `log_lik`, and `replicate` if it can be."""
        wanted = {_LOG_LIK.name: s.Name(log_lik)}
        declared = [_filled(log_lik, self.shape, ZERO)]
        if replicate and self.replicate_shape:
            wanted[_REPLICATE.name] = s.Name(replicate)
            declared.append(_filled(replicate, self.replicate_shape, call("not_a_number")))
        return (*declared, substitute(s.Block(needed_for(self.body, wanted)), wanted))

    def sum_of_other_terms(self, name: str) -> s.Body:
        """For generated quantities: declare `name`, and add to it all that log_lik leaves out."""
        if self.other_terms is None:
            return ()
        body = s.Block(needed_for(self.other_terms, [_OTHERS.name]))
        return s.Declare(s.Type("real"), name, ZERO), substitute(body, {_OTHERS.name: s.Name(name)})

    def subtotals_in(self, name: str) -> s.Body:
        """For generated quantities: declare `name`, and fill it with the itemised subtotals."""
        size = s.Literal(str(len(self.itemisation.subtotals)))
        body = s.Block(needed_for(self.subtotals or (), [_OTHERS.name]))
        return _filled(name, (size,), ZERO), substitute(body, {_OTHERS.name: s.Name(name)})


def _filled(name: str, shape: tuple[s.Node, ...], value: s.Node) -> s.Declare:
    if len(shape) <= 2:
        base = ("vector", "matrix")[len(shape) - 1]
        return s.Declare(s.Type(base, sizes=shape), name, call(f"rep_{base}", value, *shape))
    value = call("rep_matrix", value, *shape[-2:])
    for size in reversed(shape[:-2]):
        value = call("rep_array", value, size)
    return s.Declare(s.Type("matrix", shape[:-2], shape[-2:]), name, value)


def derive_likelihood(
    program: s.Program, response: Sequence[str], settings: DerivationSettings | None = None
) -> Likelihood:
    return _Derivation(program, response, settings or DerivationSettings()).likelihood()


class _Derivation:
    def __init__(
        self, program: s.Program, response: Sequence[str], settings: DerivationSettings
    ) -> None:
        self.program, self.settings = program, settings
        flattener = Flattener(program)
        self.scope = scope = flattener.scope
        self.shapes = {name: scope.types[name].shape for name in response}
        counts = [shifted(x[settings.row_axes.get(name, 0)]) for name, x in self.shapes.items()]
        tracer = Tracer(program, flattener.transformed_data, response, scope)
        body = Splitter(flattener, counts).split(tracer, self._spans_rows)
        self.body = s.map_statements(body, self._unweighted)
        self.sources = Sources(program, flattener, self.body)
        self.facts = tracer.run(self.body)
        self.copies = find_copies(flattener, self.sources, tracer, self.facts)
        if self.copies:
            tracer.settled = {name: copy.trace for name, copy in self.copies.items()}
            self.facts = tracer.run(self.body)
        self.classified = Classifier(self.body, self.facts, self.shapes, self.sources, settings)
        self.layout, self.pieces = self.classified.layout, self.classified.pieces
        self.jacobians = Jacobians(self.sources, set(response))

    def _spans_rows(self, site: Site, facts: Facts) -> bool:
        if self.settings.units and site.loops:
            return False
        reads = [read for read in facts.reads if read.use is Use.SCORED]
        reads = reads or [read for read in facts.reads if read.use is Use.VALUE]
        return any(read.at[self.settings.row_axes.get(read.name, 0)] == UNKNOWN for read in reads)

    def _unweighted(self, node: s.Node) -> s.Body:
        weights = self.settings.weights
        if weights and isinstance(node, Increment):
            node = node.without_factor(lambda factor: root(factor) == weights) or node
        return (replace(node),)  # a copy, as facts go by `id` and a branch may share statements

    def likelihood(self) -> Likelihood:
        changes = self._with_jacobians()
        by_hand = [p for p in self._counted() if self._is_jacobian_by_hand(p)]
        for piece in by_hand if self.jacobians.added else ():
            piece.role = Role.CONSTANT
        counted = self._counted()
        drawn, named = None, self.jacobians.with_summaries_named
        replicator = Replicator(_REPLICATE, self.scope, self.classified.sites, self.facts, named)
        if len(self.shapes) == 1 and not any(map(self._reads_held_out, counted)):
            drawn = replicator.fill(counted)
        for piece in self.pieces:
            key, is_counted = id(piece.term), piece.role is Role.LIKELIHOOD
            written = self._entry(piece, changes[key]) if is_counted else ()
            changes[key] = written + (drawn or {}).get(key, ())
            if is_counted and (place := self._copied_from(piece)):
                changes[key] = (s.If(place, changes[key]),)
        for site in self.classified.sites if drawn else ():
            if first := replicator.before.get(key := id(site.statement)):
                changes[key] = first + changes.get(key, (site.statement,))
        body, conditions = self._unguarded(self._runnable(changes))
        origins = [node for copy in self.copies.values() for node in copy.statements]
        others, subtotals = self._other_terms(), self._subtotals(body)
        return Likelihood(
            tuple(self.shapes),
            self._terms(untraced=not by_hand),
            self.layout.shape,
            self.layout.by_value,
            bool(self.layout.units),
            conditions,
            next(iter(self.shapes.values())) if drawn else None,
            self._built_variates(),
            not self.jacobians.added and _scores_as_given(counted),
            (*self.jacobians.summaries.values(), *origins, *replicator.declared, *body),
            None if others is None else (*origins, *others),
            itemise(self.classified),
            None if subtotals is None else (*origins, *subtotals),
            {name: tally for name in self.shapes if (tally := self._tally(name))},
        )

    def _tally(self, name: str) -> s.Body:
        """Statements on the data that count the multivariate densities starting at each value."""
        changes: dict[int, s.Body] = {id(piece.term): () for piece in self.pieces}
        for piece in self._counted():
            term, variate = piece.term, variate_of(piece.term.value)
            whole = is_density(term.value) and term.is_unscaled
            if not (whole and variate and self.scope.rank(variate) == 1):
                continue
            match latest(piece.facts.variates[variate]):
                case [read] if read.name == name and UNKNOWN not in read.at:
                    place = substitute(s.Index(s.Name(TALLY), read.at), {INNER.name: ONE})
                    changes[id(term)] = (s.Assign(place, "+=", ONE),)
        if not any(changes.values()):
            return ()
        counts = s.Declare(s.Type("int", self.shapes[name]), TALLY)
        body = (*self.program.transformed_data, *self._runnable(changes))
        return counts, *needed_for(body, [TALLY])

    def _subtotals(self, entries: s.Body) -> s.Body | None:
        if any(piece.term.conditional for piece in self.pieces):
            return None
        changes: dict[int, s.Body] = {id(piece.term): () for piece in self.pieces}
        for number, pieces in enumerate(subtotalled(self.classified), 1):
            place = s.Index(_OTHERS, (s.Literal(str(number)),))
            changes |= {id(piece.term): _added(piece, (piece.term,), place) for piece in pieces}
        body = self._runnable(changes)
        # What a function adds out of sight is no obstacle, unless it may be the likelihood's.
        needed = (*needed_for(entries, [_LOG_LIK.name]), *needed_for(body, [_OTHERS.name]))
        doubtful = any(
            self.classified.may_normalise_rows(x)
            or self.sources.dependencies.of(x) & self.shapes.keys()
            for x in _adding_unseen(*self.body)
        )
        return None if doubtful or _adding_unseen(*needed) else body

    def _built_variates(self) -> dict[int, s.Declare]:
        built = self.sources.arrays(set(self.sources.derived))
        return {
            piece.line: self.sources.derived[name]
            for piece in self.pieces
            for variate, trace in piece.facts.variates.items()
            if trace and (name := root(variate)) and name in built
        }

    def _reads_held_out(self, piece: Piece) -> bool:
        """Whether a replicate would be drawn given values that are held out with its own."""
        own = {read.cell for read in piece.reads(Use.SCORED)}
        others = {read.cell for read in piece.reads(Use.VALUE, Use.CONTROL)} - own
        forecasts = self.settings.forecast and self.layout.by_value
        return bool(own and others) and not (piece.term.conditional or forecasts)

    def _other_terms(self) -> s.Body | None:
        if _adding_unseen(*self.body) or any(piece.term.conditional for piece in self.pieces):
            return None
        changes: dict[int, s.Body] = {}
        for piece in self.pieces:
            added = _added(piece, (piece.term,), _OTHERS) * (not piece.term.is_jacobian)
            if piece.role is Role.LIKELIHOOD:
                place = self._copied_from(piece)
                added = (s.If(s.Prefix("!", place), added),) if place else ()
            changes[id(piece.term)] = added
        return self._runnable(changes)

    def _copied_from(self, piece: Piece) -> s.Node | None:
        """An index that is 0 where the term scores no response, but a value that is imputed."""
        origins = {name for copy in self.copies.values() for name in copy.origins}
        return next((x for x in piece.address or () if root(x) in origins), None)

    def _counted(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.role is Role.LIKELIHOOD]

    def _is_jacobian_by_hand(self, piece: Piece) -> bool:
        return not piece.reads(Use.SCORED) and self.jacobians.is_by_hand(piece.term)

    def _with_jacobians(self) -> dict[int, s.Body]:
        """Each term, and each other statement that a Jacobian changes."""
        changes: dict[int, s.Body] = {}
        counted = {id(piece.term) for piece in self._counted()}
        for site in self.classified.sites:
            node, facts = site.statement, self.facts[id(site.statement)]
            if isinstance(node, Increment):
                changes[id(node)] = (node,)
                if id(node) in counted:
                    more = self.jacobians.of_vector(node, facts.variates)
                    changes[id(node)] = (self.jacobians.within(node, facts), *more)
            elif facts.variates and (new := self.jacobians.within(node, facts)) != node:
                changes[id(node)] = (new,)
        return changes

    def _entry(self, piece: Piece, terms: s.Body) -> s.Body:
        assert piece.address
        entry = s.Index(_LOG_LIK, self.layout.indices(piece.address))
        counters = [s.Name(x.variable) for x in piece.site.loops if isinstance(x, s.For)]
        alone = len(terms) == len(self._counted()) == 1 and self.layout.by_value
        once = alone and len(counters) == len(piece.site.loops) == len(piece.address)
        once = once and set(counters) == set(piece.address)
        return _added(piece, terms, entry, "=" if once else "+=")

    def _runnable(self, changes: dict[int, s.Body]) -> s.Body:
        """The changed model block, after a copy of transformed parameters if they change too."""
        end = next(i for i, node in enumerate(self.body) if isinstance(node, Boundary))
        before, body = self.body[:end], replaced(self.body[end + 1 :], changes)
        if any(changes.get(id(site.statement)) for site in sites(before)):
            local = {name: self.scope.fresh(name) for name in s.declarations(before)}
            body = tuple(substitute(node, local) for node in replaced(before, changes) + body)
        return body

    def _unguarded(self, body: s.Body) -> tuple[s.Body, tuple[s.Node, ...]]:
        """Without an `if (!prior_only)` around it all, a fold can skip the rows it keeps."""
        body = tuple(x for node in body for x in _opened_blocks(node))
        writing = [node for node in body if _LOG_LIK.name in s.names(node)]
        match writing:
            case [s.If(condition, inner, otherwise) as node] if s.names(condition) <= set(
                self.sources.data
            ) and _LOG_LIK.name not in s.names(*otherwise):
                position = body.index(node)
                body, conditions = self._unguarded(body[:position] + inner)
                return body, (condition, *conditions)
        return body, ()

    def _terms(self, untraced: bool) -> tuple[Term, ...]:
        variates = dict(self.jacobians.unknown) if untraced else {}
        variates |= self._many_to_one()
        arrays = self.sources.arrays(set(self.sources.data))
        found: dict[tuple[s.Origin, Role], Term] = {}
        for piece in self.pieces:
            origin, role, address = piece.term.origin, piece.role, piece.address
            assert origin and role
            counted = role is Role.LIKELIHOOD
            term = Term(
                origin.line,
                origin.text,
                role,
                tuple(sorted(piece.about)),
                free=role is Role.SUMMARY or any(piece is x for x in self.classified.free),
                by_row=bool(address),
                looped=bool(piece.site.loops),
                lagged=bool(counted and address and is_lagged(piece, address, self.layout)),
                conditional=piece.term.conditional,
                jacobian=counted and origin in self.jacobians.added,
                untraced=str(variates.get(origin, "")) if counted else "",
                factor=min(arrays & set(map(root, piece.term.factors)), default="")
                if piece.reads(Use.SCORED)
                else "",
                tempered=self._counted() == [piece]
                and is_density(piece.term.value)
                and not piece.term.is_unscaled
                and arrays.isdisjoint(self.sources.dependencies.of(*piece.term.factors)),
            )
            found[origin, role] = _joined(found.get((origin, role), term), term)
        for site in self.classified.sites:
            node = site.statement
            if node.origin and self._is_hidden(node):
                found[node.origin, Role.UNSPLIT] = Term(
                    node.origin.line, node.origin.text, Role.UNSPLIT
                )
            elif node.origin and not isinstance(node, Increment) and (role := self._of_lp(node)):
                found[node.origin, role] = Term(node.origin.line, node.origin.text, role, free=True)
        return tuple(sorted(found.values(), key=lambda term: term.line))

    def _of_lp(self, node: s.Node) -> Role | None:
        """The role of what a statement adds in functions that could not be opened, if anything."""
        hidden = [x for x in s.calls(node) if x.function.endswith("_lp")]
        if not (hidden and node.origin):
            return None
        is_open = node.origin.line not in self.settings.prior_lines
        doubtful = is_open and any(map(self.classified.may_normalise_rows, hidden))
        return Role.AMBIGUOUS if doubtful else Role.PRIOR

    def _is_hidden(self, node: s.Node) -> bool:
        """Whether the statement reads the target, or may add the response to it out of sight."""
        reads = self.sources.dependencies.of
        return any(
            x.function == "target" or (x.function.endswith("_lp") and reads(x) & self.shapes.keys())
            for x in s.calls(node)
            if not (isinstance(node, s.Command) and x.function == "target")
        )

    def _many_to_one(self) -> dict[s.Origin | None, s.Node]:
        """Discrete variates, such as a row's total, if none gives the response itself back."""
        found = {}
        for piece in self._counted():
            for density in filter(is_density, s.calls(piece.term)):
                trace = piece.facts.variates[density.arguments[0]]
                for read in latest(trace):
                    if family_of(density)[1] == "lpdf" or inverse(trace[read], VALUE):
                        return {}
                    found[piece.term.origin] = density.arguments[0]
        return found


def _adding_unseen(*nodes: s.Node) -> list[s.Call]:
    """Calls that add to the target themselves, and were not opened."""
    return [x for x in s.calls(*nodes) if x.function.endswith(("_lp", "_jacobian"))]


def _scores_as_given(pieces: Sequence[Piece]) -> bool:
    """Whether some variate is the response itself, unlike `y - 1` or `y[order]`, or none is."""
    traces = [trace for piece in pieces for trace in piece.facts.variates.values() if trace]
    return not traces or any(
        form == VALUE and not any(isinstance(x, s.Index) for x in s.walk(*read.at))
        for trace in traces
        for read, form in trace.items()
    )


def _added(piece: Piece, terms: s.Body, total: s.Node, operator: str = "+=") -> s.Body:
    """The piece's term, which a Jacobian may have made several, as additions to `total`."""

    def write(term: s.Node) -> s.Body:
        assert isinstance(term, Increment)
        value = term.value
        if term.truncation:
            assert isinstance(piece.term.value, s.Call)
            value = truncated(piece.term.value, value, term.truncation)
        return (s.Assign(total, operator, term.scaled(value), origin=term.origin),)

    return s.map_statements(terms, write)


def _opened_blocks(node: s.Node) -> s.Body:
    if not isinstance(node, s.Block):
        return (node,)
    return tuple(x for inner in node.body for x in _opened_blocks(inner))


def _joined(first: Term, second: Term) -> Term:
    """Two parts of one statement that have one role."""
    either: dict[str, Any] = {key: value or vars(second)[key] for key, value in vars(first).items()}
    about = tuple(sorted({*first.about, *second.about}))
    return replace(Term(**either), about=about, by_row=first.by_row and second.by_row)
