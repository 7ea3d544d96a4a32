"""Which variables a value depends on, and which statements make it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from heldout.language import syntax as s

SHAPE_FUNCTIONS = {"size", "rows", "cols", "num_elements", "dims"}
DENSITY_SUFFIXES = ("_lpdf", "_lpmf", "_lupdf", "_lupmf")
CDF_SUFFIXES = ("_cdf", "_lcdf", "_lccdf")


def root(node: s.Node) -> str | None:
    """The variable in `x`, `x[i, j]` or `x[i]'`."""
    while isinstance(node, s.Index | s.Postfix):
        node = node.base
    return node.name if isinstance(node, s.Name) else None


def is_density(node: s.Node) -> bool:
    return isinstance(node, s.Call) and node.function.endswith(DENSITY_SUFFIXES)


def terms(node: s.Node, sign: int = 1) -> Iterator[tuple[int, s.Node]]:
    """The parts of a sum, with their signs."""
    match node:
        case s.Binary(left, "+" | "-" as operator, right):
            yield from terms(left, sign)
            yield from terms(right, sign if operator == "+" else -sign)
        case s.Prefix("-", inner):
            yield from terms(inner, -sign)
        case s.Brackets("()", (inner,)):
            yield from terms(inner, sign)
        case _:
            yield sign, node


def assigned(statement: s.Node) -> set[str]:
    """The variables that a simple statement writes."""
    if isinstance(statement, s.Declare):
        return {statement.name}
    if not isinstance(statement, s.Assign):
        return set()
    places = [statement.left]
    while any(isinstance(place, s.Brackets) for place in places):
        places = [i for p in places for i in (p.items if isinstance(p, s.Brackets) else (p,))]
    return {name for place in places if (name := root(place))}


def values_read(node: s.Node) -> set[str]:
    """The names whose values matter, as against those read only for their size."""
    if isinstance(node, s.Name):
        return {node.name}
    if isinstance(node, s.Type) or (isinstance(node, s.Call) and node.function in SHAPE_FUNCTIONS):
        return set()
    return set().union(*map(values_read, s.children(node)))


def is_shape_of_variable(node: s.Node) -> bool:
    """`size(x)` and its like, which the declaration of `x` settles."""
    is_shape = isinstance(node, s.Call) and node.function in SHAPE_FUNCTIONS
    return is_shape and all(isinstance(child, s.Name) for child in s.children(node))


def _values_needed(node: s.Node) -> set[str]:
    """As `values_read`, with those that set a size: `k` in `vector[k]` or `size(x[1 : k])`."""
    if isinstance(node, s.Name):
        return {node.name}
    if is_shape_of_variable(node):
        return set()
    return set().union(*map(_values_needed, s.children(node)))


def simple_statements(
    body: Iterable[s.Node], control: tuple[s.Node, ...] = ()
) -> Iterator[tuple[s.Node, tuple[s.Node, ...]]]:
    """Each statement that has no body, with the conditions and loop ranges around it."""
    for node in body:
        if isinstance(node, s.Block):
            yield from simple_statements(node.body, control)
        elif isinstance(node, s.For):
            yield s.Declare(s.Type("int"), node.variable, node.over), control
            yield from simple_statements(node.body, (*control, node.over))
        elif isinstance(node, s.While | s.If):
            both = node.body + getattr(node, "otherwise", ())
            yield from simple_statements(both, (*control, node.condition))
        else:
            yield node, control


class Dependencies:
    """What each variable is computed from, whatever the order of the statements."""

    def __init__(self, *bodies: s.Body) -> None:
        self.direct: dict[str, set[str]] = {}
        for body in bodies:
            for statement, control in simple_statements(body):
                # A declaration's place in a loop says nothing of its value.
                around = () if isinstance(statement, s.Declare) else control
                for name in assigned(statement):
                    read = set().union(*map(values_read, (statement, *around)))
                    self.direct.setdefault(name, set()).update(read)

    def of(self, *nodes: s.Node) -> set[str]:
        found: set[str] = set().union(*map(values_read, nodes))
        pending = list(found)
        while pending:
            new = self.direct.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def on(self, sources: Collection[str]) -> set[str]:
        """The variables computed from any of `sources`, and these themselves."""
        return {*sources, *(n for n in self.direct if not self.of(s.Name(n)).isdisjoint(sources))}


def with_functions(program: s.Program, *nodes: s.Node) -> list[s.Node]:
    """The nodes, and the user's functions that they can reach."""
    found, unused = list(nodes), [f for f in program.functions if isinstance(f, s.Function)]
    for node in found:
        used = s.names(node) | {call.function for call in s.calls(node)}
        used |= set(map(s.normalised_name, used))
        used |= {name + suffix for name in used for suffix in ("_lpdf", "_lpmf")}
        found += [function for function in unused if function.name in used]
        unused = [function for function in unused if function.name not in used]
    return found


def calls_rng(*nodes: s.Node) -> bool:
    return any(call.function.endswith("_rng") for call in s.calls(*nodes))


def has_unordered_random_data(program: s.Program) -> bool:
    """Whether one expression of `transformed data` draws twice, in an order left to C++."""
    return any(
        sum(map(calls_rng, s.children(node))) > 1
        for node in s.walk(*with_functions(program, *program.transformed_data))
        if not isinstance(node, s.Block | s.For | s.While | s.If | s.Function)
    )


def needed_for(body: s.Body, wanted: Collection[str]) -> s.Body:
    """The statements on which the final values of the wanted variables depend."""
    return _slice(body, set(wanted), set(wanted), overwrite=True)


def log_lik_statements(program: s.Program, log_lik: str) -> s.Body:
    return needed_for(program.transformed_parameters + program.generated_quantities, [log_lik])


def _slice(body: s.Body, live: set[str], mentioned: set[str], overwrite: bool) -> s.Body:
    """Walk backwards. `live` values are read later; `mentioned` names need their declaration.

    Both sets are updated. `overwrite` says that an assignment here is sure to run.
    """
    kept: list[s.Node] = []
    for node in reversed(body):
        new = _slice_statement(node, live, mentioned, overwrite)
        if new is not None:
            kept.append(new)
    return tuple(reversed(kept))


def _slice_statement(
    node: s.Node, live: set[str], mentioned: set[str], overwrite: bool
) -> s.Node | None:
    read: tuple[s.Node, ...]
    if isinstance(node, s.Declare):
        if node.name not in mentioned:
            return None
        node = node if node.name in live else replace(node, value=None)
        live.discard(node.name)
        mentioned.discard(node.name)
        node = replace(node, type=node.type.unconstrained())
        read = (node,)
    elif isinstance(node, s.Assign):
        if live.isdisjoint(assigned(node)):
            return None
        whole = isinstance(node.left, s.Name) and node.operator == "="
        if whole and overwrite:
            live -= assigned(node)
        mentioned |= assigned(node)
        read = (node.value,) if whole else (node,)
    elif isinstance(node, s.Command) and node.keyword:
        return node
    elif isinstance(node, s.Block):
        inner = _slice(node.body, live, mentioned, overwrite)
        return s.Block(inner) if inner else None
    elif isinstance(node, s.If):
        other_live = set(live)
        otherwise = _slice(node.otherwise, other_live, mentioned, overwrite)
        node = s.If(node.condition, _slice(node.body, live, mentioned, overwrite), otherwise)
        live |= other_live
        if not (node.body or node.otherwise):
            return None
        read = (node.condition,)
    elif isinstance(node, s.For | s.While):
        return _slice_loop(node, live, mentioned)
    else:
        return None
    live |= set().union(*map(_values_needed, read))
    mentioned |= s.names(*read)
    return node


def _slice_loop(loop: s.For | s.While, live: set[str], mentioned: set[str]) -> s.Node | None:
    if live.isdisjoint(set().union(*map(assigned, s.walk(loop)))):
        return None
    head = loop.over if isinstance(loop, s.For) else loop.condition
    jumps = any(isinstance(node, s.Command) and node.keyword for node in s.walk(loop))
    live |= _values_needed(head)
    mentioned |= s.names(head)
    while True:  # until what one iteration needs from the one before stops growing
        at_start = set(live)
        body = _slice(loop.body, at_start, mentioned, overwrite=not jumps)
        if isinstance(loop, s.For):
            at_start.discard(loop.variable)
            mentioned.discard(loop.variable)
        if at_start <= live:
            return replace(loop, body=body)
        live |= at_start
