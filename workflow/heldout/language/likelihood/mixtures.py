"""Read a term as a mixture, so that a replicate can be drawn from one of its components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from heldout.language import syntax as s
from heldout.language.flow import assigned, is_density, terms
from heldout.language.likelihood.algebra import bare, binary, call, grouped, total
from heldout.language.likelihood.increments import Site

IsScored = Callable[[s.Call], bool]  # whether a call is a distribution of the response


@dataclass(frozen=True)
class Component:
    log_weight: s.Node
    density: s.Call


def _component(node: s.Node, is_scored: IsScored) -> Component | None:
    """A sum of one density of the response and of parts that do not read it."""
    parts = list(terms(node))
    scored = [(sign, part) for sign, part in parts if any(map(is_scored, s.calls(part)))]
    if len(scored) != 1:
        return None
    sign, density = scored[0]
    if sign < 0 or not (isinstance(density, s.Call) and is_density(density)):
        return None
    return Component(total(part for part in parts if part != scored[0]), density)


def two_components(node: s.Node, is_scored: IsScored) -> tuple[s.Node, s.Node, s.Node] | None:
    """The share of the first of two densities, and those two."""
    match bare(node):
        case s.Call("log_mix", (share, first, second)):
            return share, first, second
        case s.Call("log_sum_exp", (left, right)):
            one, other = _component(left, is_scored), _component(right, is_scored)
            if one and other:
                odds = binary(one.log_weight, "-", other.log_weight)
                return call("inv_logit", odds), one.density, other.density
    return None


@dataclass(frozen=True)
class Filled:
    """`log_sum_exp(terms)` or `log_mix(shares, terms)`, where a loop puts a density in each."""

    write: s.Assign
    component: Component


def filled_components(
    term: Site, value: s.Node, everywhere: Sequence[Site], is_scored: IsScored
) -> Filled | None:
    match bare(value):
        case s.Call("log_sum_exp", (s.Name(name),)):
            shares = None
        case s.Call("log_mix", (shares, s.Name(name))):
            pass
        case _:
            return None
    writes = [site for site in everywhere if name in assigned(site.statement)]
    scoring = [site for site in writes if any(map(is_scored, s.calls(site.statement)))]
    if len(scoring) != 1 or scoring[0] is not writes[-1]:
        return None
    site = scoring[0]
    match site.statement, site.around[-1:]:
        case s.Assign(s.Index(_, (index,)) as left, "=" | "+=" as operator, added) as write, (
            s.For(counter),
        ) if site.path[:-1] == term.path and index == s.Name(counter):
            added = added if operator == "=" else binary(left, "+", added)
            if shares:
                later = everywhere[everywhere.index(site) : everywhere.index(term)]
                if any(assigned(other.statement) & s.names(shares) for other in later):
                    return None
                added = binary(added, "+", call("log", s.Index(grouped(shares), (index,))))
            found = _component(added, is_scored)
            if found and counter not in s.names(found.density.arguments[0]):
                return Filled(write, found)
    return None
