"""Say what each term of the target is, and to which entry of log_lik it belongs."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from heldout.language import syntax as s
from heldout.language.flow import CDF_SUFFIXES, assigned, is_density, root, values_read
from heldout.language.likelihood.algebra import ONE, bare, shifted, split_offset, substitute
from heldout.language.likelihood.families import variate_of
from heldout.language.likelihood.increments import Increment, Site, sites
from heldout.language.likelihood.layout import Address, DerivationSettings, Layout, layouts
from heldout.language.likelihood.sources import Sources, variates
from heldout.language.likelihood.tracing import INNER, Facts, Read, Use, latest
from heldout.language.likelihood.transforms import UNKNOWN
from heldout.language.values import stan_value

_OF_A_TAIL = ("log1m_exp", "log_diff_exp", *CDF_SUFFIXES)


class Role(Enum):
    LIKELIHOOD = "likelihood"
    PRIOR = "prior"
    OTHER_DATA = "other data"  # a density of data that is not scored, and stays in every fit
    CONSTANT = "constant"
    AMBIGUOUS = "ambiguous"  # free of the response, yet it may belong to the rows
    UNSPLIT = "unsplit"  # of the response, but of no one point
    SUMMARY = "summary"  # reads the response only through a summary of all rows
    PREDICTS_OTHER = "predicts other"  # a density of other data, given the response


@dataclass
class Piece:
    """One term where it stands, as the classification fills it in."""

    site: Site
    term: Increment
    facts: Facts
    role: Role | None = None
    about: frozenset[str] = frozenset()  # the data that it is a density of
    address: Address | None = None

    def reads(self, *uses: Use) -> list[Read]:
        return [read for read in self.facts.reads if read.use in uses]

    @property
    def direct(self) -> list[Read]:
        return self.reads(Use.SCORED, Use.VALUE, Use.CONTROL)

    @property
    def line(self) -> int:
        return self.term.origin.line if self.term.origin else 0


class Classifier:
    def __init__(
        self,
        body: s.Body,
        facts: Mapping[int, Facts],
        shapes: Mapping[str, tuple[s.Node, ...]],
        sources: Sources,
        settings: DerivationSettings,
    ) -> None:
        self.sources, self.settings, self.shapes = sources, settings, shapes
        self.sites = list(sites(body))
        self.pieces = [
            Piece(site, term, facts[id(term)])
            for site in self.sites
            if isinstance(term := site.statement, Increment)
        ]
        for piece in self.pieces:
            piece.role = self._plain_role(piece)
        if any(piece.role is Role.LIKELIHOOD and piece.reads(Use.SCORED) for piece in self.pieces):
            for piece in filter(self._is_prior_on_response, self.pieces):
                piece.role, piece.about = Role.PREDICTS_OTHER, frozenset()
        self.anchors = [piece for piece in self.pieces if piece.role is Role.LIKELIHOOD]
        self.layout = self._best_layout()
        for piece in self.anchors:
            piece.address = self._address(piece, self.layout)
            piece.role = Role.LIKELIHOOD if piece.address else Role.UNSPLIT
        self.free = [piece for piece in self.pieces if piece.role is None]
        roles = [self._free_role(piece) for piece in self.free]
        for piece, role in zip(self.free, roles, strict=True):
            piece.role = role

    def _plain_role(self, piece: Piece) -> Role | None:
        """The role that a term shows by itself; None if that depends on where it stands."""
        sources, term = self.sources, piece.term
        if scored := piece.reads(Use.SCORED):
            beside = self._listed_with_response(piece)
            piece.about = frozenset(beside or (read.name for read in scored)) | self._choices(piece)
            return Role.PREDICTS_OTHER if beside else Role.LIKELIHOOD
        given = list(variates(tuple(sources.scope.functions), term.value))
        carried = set().union(*map(sources.carried, given))
        if not carried.isdisjoint(self.shapes) and not piece.direct:
            return Role.SUMMARY if not sources.has_parameters(*given) else Role.PRIOR
        others = sources.arrays(carried) - self.shapes.keys()
        if others and term.sign > 0 and carried.isdisjoint(self.shapes):
            piece.about = frozenset(others)
            return Role.PREDICTS_OTHER if piece.direct else Role.OTHER_DATA
        if piece.direct:
            piece.about = frozenset(read.name for read in piece.direct)
            return Role.LIKELIHOOD
        return Role.PRIOR if given and all(map(sources.has_parameters, given)) else None

    def _choices(self, piece: Piece) -> set[str]:
        """Integer responses that a density may cover as well, as a diffusion model's does."""
        own = {node.name for node in self.sources.scope.functions if isinstance(node, s.Function)}
        called = {s.normalised_name(call.function) for call in s.calls(piece.term.value)}
        if called.isdisjoint({*own, "wiener_lpdf"}):
            return set()
        kinds = self.sources.data
        return {
            x.name for x in piece.direct if x.name in kinds and kinds[x.name].type.base == "int"
        }

    def _listed_with_response(self, piece: Piece) -> set[str]:
        """Other data in one vector with the response, as `z` is in `[y[n], z[n]]' ~ ...`."""
        variate, sources = variate_of(piece.term.value), self.sources
        if not variate or not sources.scope.rank(variate):
            return set()
        reads = piece.facts.variates[variate]
        if any(s.names(*read.at) & {INNER.name, UNKNOWN.name} for read in reads):
            return set()
        return sources.arrays(sources.carried(variate)) - self.shapes.keys()

    def _is_prior_on_response(self, piece: Piece) -> bool:
        """As `level ~ normal(y[1], 10)` is, beside the terms that score the response."""
        variate = variate_of(piece.term.value)
        return bool(
            variate
            and is_density(piece.term.value)
            and root(variate) in self.sources.parameters
            and piece.reads(Use.VALUE)
            and not piece.reads(Use.SCORED)
        )

    def _best_layout(self) -> Layout:
        """The finest one in which each term has an entry and, if possible, reads no other."""
        # `1 ~ bernoulli(psi)` in a row's turn is a factor of the row as a whole.
        factors = [p for p in self.pieces if not p.role and is_density(p.term.value)]
        factors = [piece for piece in factors if piece.term.sign > 0 and self._neighbours(piece)]

        def faults(layout: Layout) -> tuple[bool, bool, bool]:
            found = [self._address(piece, layout) for piece in self.anchors]
            lags = (is_lagged(p, x, layout) for p, x in zip(self.anchors, found, strict=True) if x)
            homeless = any(not self._row_of_turn(piece, layout) for piece in factors)
            return None in found, homeless, not self.settings.forecast and any(lags)

        return min(layouts(self.shapes, self.settings), key=faults)

    def _own_address(self, piece: Piece, layout: Layout) -> Address | None:
        if layout.turns:
            return _turn(piece, layout.turns)
        scored = piece.reads(Use.SCORED)
        reads = scored or latest(piece.reads(Use.VALUE)) or piece.reads(Use.CONTROL)
        found = {layout.address(read) for read in reads}
        known = [address for address in found if UNKNOWN not in address]
        counters = set().union(*map(_moving, piece.site.loops))
        if layout.units and counters:
            # A unit's term may cover many rows, and any one of them names the unit.
            inner = [read for trace in piece.facts.variates.values() for read in latest(trace)]
            firsts = [
                tuple(shifted(substitute(x, {INNER.name: ONE})) for x in layout.address(read))
                for read in inner
            ]
            usable = [x for x in (*known, *firsts) if UNKNOWN not in x and s.names(*x) & counters]
            return min(usable, key=str, default=None)
        if len(known) != 1:
            return None
        # What is carried over from earlier turns is a lag; after the loop it is the whole sum.
        vague = {axis for address in found for axis, x in enumerate(address) if x == UNKNOWN}
        return known[0] if all(s.names(known[0][axis]) & counters for axis in vague) else None

    def _address(self, piece: Piece, layout: Layout) -> Address | None:
        own = self._own_address(piece, layout)
        if piece.reads(Use.SCORED):
            return own
        # A normalising term may read only the lags of the row that it belongs to.
        row = self._row_of_turn(piece, layout)
        if own and row:
            pairs = zip(map(split_offset, own), map(split_offset, row), strict=True)
            return row if all(a[0] == b[0] and a[1] <= b[1] for a, b in pairs) else own
        return own or (row if any(p.reads(Use.SCORED) for p in self._neighbours(piece)) else None)

    def _neighbours(self, piece: Piece) -> list[Piece]:
        """The response's other terms in the innermost loop around this one that has any."""
        for loop in reversed(piece.site.loops):
            found = [
                other
                for other in self.anchors
                if other is not piece and any(loop is x for x in other.site.loops)
            ]
            if found:
                return [p for p in found if p.reads(Use.SCORED)] or found
        same = [p for p in self.anchors if p.term.origin == piece.term.origin and p is not piece]
        return [other for other in same if other.site.path == piece.site.path]

    def _row_of_turn(self, piece: Piece, layout: Layout) -> Address | None:
        """The one entry that this turn of the loops is about."""
        others = self._neighbours(piece)
        same = [other for other in others if other.term.origin == piece.term.origin]
        found = {self._own_address(other, layout) for other in same or others}
        if len(found) != 1 or not (address := found.pop()):
            return None
        holds = all(self._means_the_same(s.names(*address), piece, p) for p in same or others)
        return address if holds else None

    def _means_the_same(self, names: set[str], piece: Piece, other: Piece) -> bool:
        """Whether the names have the same values at both terms."""
        own = [x for x in other.site.around if not any(x is y for y in piece.site.around)]
        first, last = sorted(
            position
            for position, site in enumerate(self.sites)
            if site is piece.site or site is other.site
        )
        between = [site.statement for site in self.sites[first:last]]
        return names.isdisjoint(set().union(*map(_moving, own), *map(assigned, between)))

    def _free_role(self, piece: Piece) -> Role:
        """The role of a term that does not read the response."""
        sources, term, settings = self.sources, piece.term, self.settings
        varies = sources.has_parameters(term, *piece.site.heads)
        beside = {p.role for p in self.pieces if p.term.origin == term.origin}
        of_prior = bool(beside & {Role.PRIOR, Role.OTHER_DATA})
        counters = {x.variable for x in piece.site.loops if isinstance(x, s.For)}
        repeated = self._row_of_loop(piece) is not None or bool(counters - s.names(term))
        whole = term.scaled(term.value)
        by_count = Role.OTHER_DATA not in beside and self.may_normalise_rows(whole, repeated)
        if piece.line in settings.prior_lines or (
            of_prior and Role.LIKELIHOOD not in beside and not by_count
        ):
            return Role.PRIOR
        in_turn = self._row_of_turn(piece, self.layout)
        piece.address = in_turn or self._row_of_loop(piece)
        if piece.line in settings.likelihood_lines:
            return Role.LIKELIHOOD if piece.address else Role.UNSPLIT
        if in_turn and not of_prior and (Role.LIKELIHOOD in beside or not self._is_latent(piece)):
            return Role.LIKELIHOOD
        if not varies:
            return Role.CONSTANT
        if piece.reads(Use.SUMMARY) and not piece.address:
            return Role.SUMMARY
        doubtful = self._neighbours(piece) or Role.LIKELIHOOD in beside or self._of_rows(piece)
        if doubtful:
            return Role.AMBIGUOUS
        given = variates(tuple(sources.scope.functions), term.value)
        piece.about = frozenset(set().union(*map(sources.carried, given)))
        if piece.about and term.sign > 0:
            return Role.OTHER_DATA
        return Role.AMBIGUOUS if by_count or self._is_probability(piece) else Role.PRIOR

    def may_normalise_rows(self, node: s.Node, repeated: bool = False) -> bool:
        """Whether it may be a count of rows times a log probability under the response's density.

        `-count[j] * log1m_exp(-rate[j])` truncates a group's rows, yet reads no row's data.
        It is `repeated` if a loop around it does the counting.
        """
        sources = self.sources

        def parameters(term: s.Node) -> set[str]:
            return sources.dependencies.of(term) & sources.parameters

        read, of_densities = parameters(node), [parameters(piece.term) for piece in self.anchors]
        if not any(own and own <= read <= set().union(*of_densities) for own in of_densities):
            return False
        numbers, declared = sources.numbers_in(node), sources.data | sources.derived
        kinds = [declared[name].type for name in numbers & declared.keys()]
        counts = repeated or any(kind.base == "int" or kind.shape for kind in kinds)
        values = [value for name in numbers for value in sources.values.get(name, [])]
        logs = list(filter(self._may_be_log_probability, s.calls(node, *values)))
        if any(call.function.endswith(_OF_A_TAIL) for call in logs):
            return True  # no usual prior has one, so any factor or none may be the count
        return bool(logs) and (counts or any(map(self._has_written_count, s.walk(node, *values))))

    def _has_written_count(self, node: s.Node) -> bool:
        """As `12 * log(p)`, `log(p ^ 12)` and `truncation(12, p)` have; a square is no count."""
        sources = self.sources

        def is_count(x: s.Node, least: int = 2) -> bool:
            named = {n: stan_value(v, {}) for n in s.names(x) for v in sources.values.get(n, [])}
            value = stan_value(x, {n: v for n, v in named.items() if v is not None})
            return isinstance(value, int | float) and value % 1 == 0 and abs(value) >= least

        def has_log(x: s.Node) -> bool:
            inner = (value for n in sources.numbers_in(x) for value in sources.values.get(n, []))
            return any(map(self._may_be_log_probability, s.calls(x, *inner)))

        match node:
            case s.Binary(left, "*", right):
                return (is_count(left) and has_log(right)) or (is_count(right) and has_log(left))
            case s.Binary(_, "^", power) | s.Call("pow", (_, power)):
                return is_count(power, 3)
            case s.Call(function, arguments) if sources.scope.defines(function):
                return any(map(is_count, arguments))
        return False

    def _may_be_log_probability(self, call: s.Call) -> bool:
        sources = self.sources
        if not sources.has_parameters(call):
            return False
        if call.function == "log":  # of a parameter itself, it is a Jacobian or a prior
            return root(call.arguments[0]) not in sources.parameters
        is_log = call.function.startswith("log") or call.function.endswith(CDF_SUFFIXES)
        return is_log or sources.scope.defines(call.function)

    def _is_latent(self, piece: Piece) -> bool:
        """Whether it may be a hand-written prior of the row's own parameter, beside its density."""
        counters = {x.variable for x in piece.site.loops if isinstance(x, s.For)}
        own = any(
            isinstance(x, s.Index) and root(x) in self.sources.parameters and s.names(x) & counters
            for x in s.walk(piece.term)
        )
        whole = all(is_density(other.term.value) for other in self._neighbours(piece))
        return own and whole and not any(map(variate_of, s.calls(piece.term)))

    def _row_of_loop(self, piece: Piece) -> Address | None:
        """The entry, if the loops around the term run over the response's own sizes."""
        if self.layout.turns:
            return _turn(piece, self.layout.turns)
        name = next(iter(self.shapes))
        ranges = [loop for loop in piece.site.loops if isinstance(loop, s.For)]
        address = []
        for axis in self.layout.axes[name]:
            size = shifted(self.shapes[name][axis])
            over = (x for x in ranges if isinstance(x.over, s.Range) and x.over.high)
            loop = next((x for x in over if shifted(x.over.high) == size), None)  # type: ignore[attr-defined]
            if not loop or self.layout.in_turn:
                return None
            ranges.remove(loop)
            address.append(s.Name(loop.variable))
        return tuple(address)

    def _of_rows(self, piece: Piece) -> bool:
        """Whether the term reads data with a value for each row, or the number of rows."""
        sources, nodes = self.sources, (piece.term, *piece.site.heads)
        sizes = {
            shifted(shape[axis])
            for name, shape in self.shapes.items()
            for axis in self.layout.axes[name]
        }
        declared = sources.data | sources.derived
        arrays = sources.dependencies.of(*nodes) & declared.keys()
        if any(sizes & set(map(shifted, declared[name].type.shape)) for name in arrays):
            return True
        numbers = [s.Name(name) for name in set().union(*map(values_read, nodes))]
        counts = sources.in_data.of(*(x for x in numbers if not sources.scope.rank(x)))
        return not counts.isdisjoint(s.names(*sizes)) or self._row_of_loop(piece) is not None

    def _is_probability(self, piece: Piece) -> bool:
        """A tail or a point mass under parameters that the likelihood has too."""
        sources = self.sources
        shared = sources.dependencies.of(*(p.term for p in self.anchors)) & sources.parameters
        return any(
            (call.function.endswith(CDF_SUFFIXES) or is_density(call))
            and not sources.has_parameters(call.arguments[0])
            and not shared.isdisjoint(sources.dependencies.of(call))
            for call in s.calls(bare(piece.term.value))
        )


def _turn(piece: Piece, count: s.Node) -> Address | None:
    """The counter of the loop from 1 to `count` that is around the term."""
    for loop in piece.site.loops:
        if isinstance(loop, s.For) and loop.over == s.Range(ONE, count):
            return (s.Name(loop.variable),)
    return None


def _moving(node: s.Node) -> set[str]:
    """The names that change or come to be within a statement."""
    counters = {x.variable for x in s.walk(node) if isinstance(x, s.For)}
    return counters.union(*map(assigned, s.walk(node)))


def is_lagged(piece: Piece, address: Address, layout: Layout) -> bool:
    """Whether the term surely reads the response of other entries. The audit finds the rest."""
    if piece.term.conditional or layout.units:
        return False
    for read in piece.direct:
        other = layout.address(read)
        # Which rows steered a computation is soon lost; `y[1]` may be a baseline with no term.
        vague = UNKNOWN in other and read.use is Use.CONTROL
        if other != address and s.names(*other) and not vague:
            return True
    return False
