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
    """A sum of one density of the response and of its log weight."""
    parts = list(terms(node))
    scored = [(sign, part) for sign, part in parts if any(map(is_scored, s.calls(part)))]
    if len(scored) != 1:
        return None
    sign, density = scored[0]
    if sign < 0 or not (isinstance(density, s.Call) and is_density(density)):
        return None
    rest = [part for part in parts if part != scored[0]]
    given = s.names(*density.arguments[1:]) - s.names(density.arguments[0])
    indices = s.names(*(i for x in s.walk(density) if isinstance(x, s.Index) for i in x.indices))
    if any(s.names(part) & (given - indices) for sign, part in rest if sign < 0):
        return None  # it may truncate the component, and then it is no part of the weight
    return Component(total(rest), density)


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
    """A statement that puts a density in `terms`, for `log_sum_exp(terms)` or `log_mix`."""

    write: s.Assign
    component: Component


def filled_components(
    term: Site, value: s.Node, everywhere: Sequence[Site], is_scored: IsScored
) -> list[Filled]:
    """One loop over the components, or a statement for each; empty for any other form."""
    match bare(value):
        case s.Call("log_sum_exp", (s.Name(name),)):
            shares = None
        case s.Call("log_mix", (shares, s.Name(name))):
            pass
        case _:
            return []
    writes = [site for site in everywhere if name in assigned(site.statement)]
    scoring = [site for site in writes if any(map(is_scored, s.calls(site.statement)))]
    if not scoring or writes[-len(scoring) :] != scoring:
        return []
    later = everywhere[everywhere.index(scoring[0]) : everywhere.index(term)]
    if shares and any(assigned(site.statement) & s.names(shares) for site in later):
        return []
    found = [_filled(site, shares, is_scored) for site in scoring]
    filled = [one for one in found if one]
    variates = {one.component.density.arguments[0] for one in filled}
    if len(filled) < len(found) or len(variates) > 1:
        return []
    indices = [str(one.write.left).removeprefix(name) for one in filled]
    match scoring[0].around[-1:], writes[0].statement:
        case (s.For(counter),), _ if [site.path[:-1] for site in scoring] == [term.path]:
            whole = indices == [f"[{counter}]"] and counter not in s.names(*variates)
        case _, s.Declare(kind) if all(site.path == term.path for site in scoring):
            listed = [f"[{k}]" for k in range(1, len(filled) + 1)]
            whole = indices == listed and kind.shape == (s.Literal(str(len(filled))),)
        case _:
            whole = False
    return filled if whole else []


def _filled(site: Site, shares: s.Node | None, is_scored: IsScored) -> Filled | None:
    match site.statement:
        case s.Assign(s.Index(_, indices) as left, "=" | "+=" as operator, added) as write:
            added = added if operator == "=" else binary(left, "+", added)
            if shares:
                added = binary(added, "+", call("log", s.Index(grouped(shares), indices)))
            found = _component(added, is_scored)
            return Filled(write, found) if found else None
    return None
