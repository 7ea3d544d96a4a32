"""What the audit needs to set the model's own terms beside a log_lik."""

from collections.abc import Sequence

from heldout.language import syntax as s
from heldout.language.account import Itemisation, Subtotal
from heldout.language.flow import CDF_SUFFIXES, is_density
from heldout.language.likelihood.algebra import bare
from heldout.language.likelihood.families import family_of
from heldout.language.likelihood.terms import Classifier, Piece, Role
from heldout.language.likelihood.tracing import Use
from heldout.language.likelihood.transforms import VALUE

# Their arguments set their support.
BOUNDED = {"uniform", "pareto", "pareto_type_2", "wiener", "discrete_range", "hypergeometric"}
_OUTSIDE_ENTRIES = (Role.UNSPLIT, Role.SUMMARY, Role.PREDICTS_OTHER)


def subtotalled(classified: Classifier) -> list[list[Piece]]:
    """The terms of each subtotal. A constant moves no posterior, and needs none."""
    found: dict[tuple[s.Origin | None, Role | None], list[Piece]] = {}
    for piece in classified.pieces:
        is_free = any(piece is other for other in classified.free)
        varies = classified.sources.has_parameters(piece.term, *piece.site.heads)
        is_open = piece.role in _OUTSIDE_ENTRIES or (is_free and varies)
        if is_open and not piece.term.is_jacobian:
            found.setdefault((piece.term.origin, piece.role), []).append(piece)
    return list(found.values())


def itemise(classified: Classifier) -> Itemisation:
    layout, counted = classified.layout, [p for p in classified.pieces if p.role is Role.LIKELIHOOD]
    scoring = [piece for piece in counted if piece.direct]
    subtotals = [_subtotal(pieces, classified) for pieces in subtotalled(classified)]
    whole = bool(scoring) and not any(subtotal.of_response for subtotal in subtotals)
    return Itemisation(
        axes=None if layout.units else {name: list(axes) for name, axes in layout.axes.items()},
        in_turn=layout.in_turn,
        subtotals=subtotals,
        built_in=whole and all(_is_built_in(piece, classified) for piece in scoring),
        once=len(counted) == 1 and _runs_once(counted[0]),
        reads_others=any(piece.reads(Use.VALUE, Use.CONTROL) for piece in scoring),
    )


def _runs_once(piece: Piece) -> bool:
    counters = [s.Name(getattr(loop, "variable", "")) for loop in piece.site.loops]
    return set(counters) <= set(piece.address or ())


def _is_built_in(piece: Piece, classified: Classifier) -> bool:
    def is_whole(node: s.Node) -> bool:
        match bare(node):
            case s.Call("log_mix", (_, first, second)):
                return is_whole(first) and is_whole(second)
            case s.Call(_, (variate, *_)) as density if is_density(density):
                bounded = family_of(density)[0] in BOUNDED and not classified.settings.weights
                as_it_is = set(piece.facts.variates[variate].values()) == {VALUE}
                return as_it_is and not (bounded or classified.sources.scope.function(density))
        return False

    return piece.term.is_unscaled and is_whole(piece.term.value)


def _subtotal(pieces: Sequence[Piece], classified: Classifier) -> Subtotal:
    origin, role = pieces[0].term.origin, pieces[0].role
    assert origin
    in_entries = role is Role.LIKELIHOOD
    listed = origin.line in classified.settings.likelihood_lines
    doubtful = role is Role.AMBIGUOUS and _may_normalise(pieces, classified)
    of_response = role in _OUTSIDE_ENTRIES and any(piece.facts.reads for piece in pieces)
    return Subtotal(
        origin.line, origin.text, in_entries, of_response, in_entries or listed or doubtful
    )


def _may_normalise(pieces: Sequence[Piece], classified: Classifier) -> bool:
    """A normalising term divides by a probability, under the parameters of some density."""
    sources = classified.sources

    def parameters(*some: Piece) -> set[str]:
        return sources.dependencies.of(*(piece.term for piece in some)) & sources.parameters

    if all(map(_multiplies_by_a_probability, pieces)):
        return False  # as the term of rows that were censored, and only counted, does
    read, of_densities = parameters(*pieces), [parameters(p) for p in classified.anchors]
    shared = read & set().union(*of_densities)
    if any(call.function.endswith(CDF_SUFFIXES) for p in pieces for call in s.calls(p.term)):
        return bool(shared)
    return read == shared and any(own and own <= read for own in of_densities)


def _multiplies_by_a_probability(piece: Piece) -> bool:
    term = piece.term
    signed = any(
        getattr(node, "operator", "") == "-" and isinstance(node, s.Prefix)
        for node in s.walk(*term.factors, *term.divisors)
    )
    return term.sign > 0 and not signed and family_of(term.value)[1] not in ("", "cdf")
