"""A sum that is built up in a variable and then added to the target, as terms added directly."""

from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.flow import assigned, root, terms, values_read
from heldout.language.likelihood.algebra import bare, total
from heldout.language.likelihood.increments import Increment, Site, head_of, replaced, sites
from heldout.language.likelihood.kinds import Scope


def without_accumulators(body: s.Body, scope: Scope) -> s.Body:
    while (changed := _without_one(body, scope)) is not None:
        body = changed
    return body


def _summed_variable(node: s.Node) -> str | None:
    match bare(node):
        case s.Name(name) | s.Call("sum", (s.Name(name),)):
            return name
    return None


def _without_one(body: s.Body, scope: Scope) -> s.Body | None:
    everywhere = list(sites(body))
    local = {site.statement.name for site in everywhere if isinstance(site.statement, s.Declare)}
    for site in everywhere:
        if not isinstance(site.statement, Increment):
            continue
        parts = list(site.statement.parts(scope, lambda node: _summed_variable(node) in local))
        for part in parts:
            name = _summed_variable(part.value)
            others = [other for other in parts if other is not part]
            if name not in local or name in s.names(*others, *part.factors, *part.divisors):
                continue
            if changes := _as_increments(name, part, site, everywhere, local, scope):
                rest = total((1, other.scaled(other.value)) for other in others)
                kept = Increment(rest, origin=site.statement.origin)
                return replaced(body, changes | {id(site.statement): (kept,) * bool(others)})
    return None


def _as_increments(
    name: str, use: Increment, end: Site, everywhere: list[Site], local: set[str], scope: Scope
) -> dict[int, s.Body] | None:
    """What replaces each write, if each adds to the value that reaches `end` and nothing else."""
    touching = [
        site
        for site in everywhere
        if name in assigned(site.statement).union(*map(values_read, (site.statement, *site.heads)))
    ]
    if touching[-1] is not end or s.names(*use.factors, *use.divisors) & local:
        return None
    changes: dict[int, s.Body] = {}
    earlier: list[Site] = []
    started = False
    for site in touching[:-1]:
        node = site.statement
        if not isinstance(node, s.Declare | s.Assign) or assigned(node) != {name}:
            return None
        if not node.value:
            continue
        left = node.left if isinstance(node, s.Assign) else s.Name(name)
        added, restarts = _added(left, getattr(node, "operator", "="), node.value)
        guards = _guards(site, end, local)
        if added is None or guards is None or name in values_read(added):
            return None
        if scope.rank(added) != scope.rank(left) and not _is_zero(added):
            return None
        if restarts and not (_runs_once(left, site, end) and all(_apart(site, e) for e in earlier)):
            return None
        if not (started := started or restarts):
            return None
        new: s.Body = ()
        if not _is_zero(added):
            earlier.append(site)
            new = (replace(use, value=added, origin=node.origin),)
            for guard, in_else in reversed(guards):
                new = (s.If(guard, *(((), new) if in_else else (new, ()))),)
        declared = (replace(node, value=None),) if isinstance(node, s.Declare) else ()
        changes[id(node)] = declared + new
    return changes


def _added(left: s.Node, operator: str, value: s.Node) -> tuple[s.Node | None, bool]:
    """What an assignment adds, and whether it first sets the variable to zero."""
    parts = list(terms(value))
    if operator == "=" and (1, left) in parts:
        parts.remove((1, left))
        return total(parts), False
    if operator == "-=":
        return total((-sign, part) for sign, part in parts), False
    return (value if operator in ("=", "+=") and root(left) else None), operator == "="


def _guards(write: Site, end: Site, local: set[str]) -> list[tuple[s.Node, bool]] | None:
    """The conditions that are around the sum's use but not around this write."""
    found = []
    for depth, node in enumerate(end.around):
        if write.path[: depth + 1] == end.path[: depth + 1] or isinstance(node, s.Block):
            continue
        if not isinstance(node, s.If) or s.names(node.condition) & local:
            return None
        found.append((node.condition, end.branches[depth]))
    return found


def _runs_once(left: s.Node, write: Site, end: Site) -> bool:
    """Whether each turn of the loops around the write alone sets another element."""
    own = [node for node in write.loops if not any(node is other for other in end.loops)]
    return all(isinstance(node, s.For) and node.variable in s.names(left) for node in own)


def _apart(first: Site, second: Site) -> bool:
    """Whether two statements are in different branches of one `if`."""
    return any(
        a[0] == b[0] and a[1] != b[1] and head_of(node)
        for node, a, b in zip(first.around, first.path, second.path, strict=False)
    )


def _is_zero(value: s.Node) -> bool:
    match bare(value):
        case s.Call(function, (first, *_)) if function.startswith("rep_"):
            return _is_zero(first)
        case s.Call(function):
            return function.startswith("zeros_")
        case s.Literal(text):
            return not text.strip("0.")
    return False
