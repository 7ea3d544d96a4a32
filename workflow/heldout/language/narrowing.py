"""Compute only the wanted entries of a variable, where that provably gives the same values.

A variable is *row-wise* if each write to it and each read of it is at the index of the loop
around it. A loop that writes only row-wise variables can skip the rows that nobody wants.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.flow import assigned, is_shape_of_variable, root
from heldout.language.parser import parse_statements

_ELEMENTWISE = {
    *("exp", "log", "log1p", "log1m", "expm1", "sqrt", "square", "inv", "inv_sqrt", "abs"),
    *("logit", "inv_logit", "log_inv_logit", "log1m_inv_logit", "log1p_exp", "inv_cloglog"),
    *("Phi", "Phi_approx", "sin", "cos", "tanh", "lgamma"),
}
_CONSTANTS = [s.Call(name, ()) for name in ("pi", "e", "sqrt2")]
# Skipped rows are NaN. A product or quotient of them would spoil the other factor's gradient.
HARMLESS_ON_SKIPPED_ROWS = frozenset({"=", "+=", "-="})


def narrow(
    body: s.Body,
    variable: str,
    types: Mapping[str, s.Type],
    rows: str,
    harmless: Collection[str] = HARMLESS_ON_SKIPPED_ROWS,
) -> s.Body:
    """Statements that give `variable` the same values at the first indices listed in `rows`.

    `rows` names an array of distinct indices, and `{rows}_has` a mask of them. `types` holds the
    variables declared outside `body`. `harmless` assignments may touch rows that were skipped.
    """
    body = _flatten(body)
    types = {**types, **{name: node.type for name, node in s.declarations(body).items()}}
    row = f"{rows}_row"
    loops = {node: loop for node in body if (loop := _as_loop(node, types, row))}
    while True:
        statements = [new for node in body for new in loops.get(node, (node,))]
        rowwise = _rowwise(statements, set(s.declarations(body)), harmless)
        # A vector statement stays whole unless it is narrowed: as a loop it would only be slower.
        narrowed = {node: loop for node, loop in loops.items() if assigned(node) <= rowwise}
        if len(narrowed) == len(loops):
            break
        loops = narrowed
    if variable not in rowwise:
        return _guard_writes(body, variable, types, rows)
    return tuple(
        _over_rows(node, rows) if _can_skip_rows(node, rowwise) else node for node in statements
    )


def _flatten(body: s.Body) -> s.Body:
    """Open bare blocks whose variables clash with no other, so that their loops are at the top."""
    declared = [
        n.name if isinstance(n, s.Declare) else n.variable
        for n in s.walk(*body)
        if isinstance(n, s.Declare | s.For)
    ]
    flat: list[s.Node] = []
    for node in body:
        if isinstance(node, s.Block) and all(
            declared.count(n) == 1 for n in s.declarations(node.body)
        ):
            flat += node.body
        else:
            flat.append(node)
    return tuple(flat)


def _kind(node: s.Node, types: Mapping[str, s.Type]) -> str | None:
    """One of "scalar", "vector", "matrix" and "indices", where that is plain to see."""
    if isinstance(node, s.Literal) or node in _CONSTANTS:
        return "scalar"
    if isinstance(node, s.Name) and node.name in types:
        kind = types[node.name].unconstrained()
        kinds = {("real", 0): "scalar", ("int", 0): "scalar", ("int", 1): "indices"}
        return (kinds | {("vector", 0): "vector", ("matrix", 0): "matrix"}).get(
            (kind.base, len(kind.dims))
        )
    if isinstance(node, s.Index) and isinstance(node.base, s.Name) and node.base.name in types:
        kind = types[node.base.name]
        whole = len(node.indices) == len(kind.shape) and not kind.members
        return (
            "scalar" if whole and all(_kind(i, types) == "scalar" for i in node.indices) else None
        )
    arithmetic = isinstance(node, s.Binary | s.Prefix) or (
        isinstance(node, s.Brackets) and node.pair == "()" and len(node.items) == 1
    )
    if arithmetic or (isinstance(node, s.Call) and node.function in _ELEMENTWISE):
        return "scalar" if all(_kind(c, types) == "scalar" for c in s.children(node)) else None
    return None


def _element(node: s.Node, types: Mapping[str, s.Type], row: s.Name) -> s.Node | None:
    """Element `row` of a vector expression, if it can be had without the others."""

    def part(child: s.Node) -> s.Node | None:
        return child if _kind(child, types) == "scalar" else _element(child, types, row)

    if _kind(node, types) == "vector":
        return s.Index(node, (row,))
    match node:
        case s.Index(base, (index,)) if (_kind(base, types), _kind(index, types)) == (
            "vector",
            "indices",
        ):
            return s.Index(base, (s.Index(index, (row,)),))
        case s.Binary(left, "*", right) if _kind(left, types) == "matrix" and (
            _kind(right, types) == "vector" or _element(right, types, row)
        ):
            return s.Binary(s.Index(left, (row,)), "*", right)
        case s.Binary(left, "+" | "-" | "*" | "/" | ".*" | "./" as operator, right):
            first, second = part(left), part(right)
            if first and second and (first, second) != (left, right):
                # `a * b .* c` groups as `a * b * c` does, so no brackets are needed.
                return s.Binary(first, operator.lstrip("."), second)
        case s.Call("rep_vector", (value, _)):
            return s.Brackets("()", (s.Binary(s.Literal("1.0"), "*", s.Brackets("()", (value,))),))
        case s.Call(function, (inner,)) if function in _ELEMENTWISE:
            return (found := _element(inner, types, row)) and s.Call(function, (found,))
        case s.Brackets("()", (inner,)):
            return (found := _element(inner, types, row)) and s.Brackets("()", (found,))
        case s.Prefix("-", inner):
            return (found := _element(inner, types, row)) and s.Prefix("-", found)
    return None


def _as_loop(node: s.Node, types: Mapping[str, s.Type], row: str) -> s.Body | None:
    """`vector[N] mu = a + X * b;` as a declaration and a loop over its elements."""
    before: s.Body
    if isinstance(node, s.Declare) and node.value:
        name, operator, value, before = node.name, "=", node.value, (replace(node, value=None),)
    elif isinstance(node, s.Assign) and isinstance(node.left, s.Name):
        name, operator, value, before = node.left.name, node.operator.lstrip("."), node.value, ()
    else:
        return None
    if _kind(s.Name(name), types) != "vector":
        return None
    element = value if _kind(value, types) == "scalar" else _element(value, types, s.Name(row))
    if element is None:
        return None
    over = s.Range(s.Literal("1"), s.Call("rows", (s.Name(name),)))
    write = s.Assign(s.Index(s.Name(name), (s.Name(row),)), operator, element)
    return (*before, s.For(row, over, (write,)))


def _not_at_row(node: s.Node, row: str | None) -> set[str]:
    """The variables that `node` touches anywhere but at first index `row`."""
    if (
        isinstance(node, s.Index)
        and isinstance(node.base, s.Name)
        and node.indices[0] == s.Name(row or "")
    ):
        return set().union(*(_not_at_row(index, row) for index in node.indices[1:]))
    if is_shape_of_variable(node):
        return set()
    if isinstance(node, s.Name):
        return {node.name}
    return set().union(*(_not_at_row(child, row) for child in s.children(node)))


def _outer_writes(loop: s.For) -> set[str]:
    inner = {node.name for node in s.walk(loop) if isinstance(node, s.Declare)}
    return set().union(*map(assigned, s.walk(loop))) - inner


def _breaks(body: s.Body) -> bool:
    return any(
        node == s.Command("break")
        or (
            isinstance(node, s.If | s.Block) and _breaks(node.body + getattr(node, "otherwise", ()))
        )
        for node in body
    )


def _can_skip_rows(node: s.Node, rowwise: set[str]) -> bool:
    return (
        isinstance(node, s.For)
        and isinstance(node.over, s.Range)
        and not _breaks(node.body)
        and _outer_writes(node) <= rowwise
        and _outer_writes(node).isdisjoint(_not_at_row(node, node.variable))
    )


def _rowwise(body: list[s.Node], candidates: set[str], harmless: Collection[str]) -> set[str]:
    """The variables of which nothing but the wanted rows is ever read."""
    while True:
        read_whole: set[str] = set()
        for node in body:
            if isinstance(node, s.For) and _can_skip_rows(node, candidates):
                read_whole |= _not_at_row(node, node.variable)
            elif (
                isinstance(node, s.Assign)
                and isinstance(node.left, s.Name | s.Index)
                and node.operator in harmless
            ):
                indices = [
                    i
                    for part in s.walk(node.left)
                    if isinstance(part, s.Index)
                    for i in part.indices
                ]
                read_whole |= set().union(*(_not_at_row(n, None) for n in (node.value, *indices)))
            else:
                read_whole |= _not_at_row(node, None)
        if candidates.isdisjoint(read_whole):
            return candidates
        candidates = candidates - read_whole


def _over_rows(loop: s.Node, rows: str) -> s.Node:
    assert isinstance(loop, s.For) and isinstance(loop.over, s.Range)
    n = loop.variable
    (guard,) = parse_statements(f"if ({n} >= ({loop.over.low}) && {n} <= ({loop.over.high})) {{}}")
    assert isinstance(guard, s.If)
    return s.For(n, s.Name(rows), (replace(guard, body=loop.body),))


def _guard_writes(body: s.Body, variable: str, types: Mapping[str, s.Type], rows: str) -> s.Body:
    """Skip `log_lik[subject[n]] += ...` for unwanted entries, if nothing reads `log_lik`."""
    writes = [n for n in s.walk(*body) if isinstance(n, s.Assign) and root(n.left) == variable]
    uses = [node for node in s.walk(*body) if node == s.Name(variable)]
    if len(uses) != len(writes):
        return body
    inner = [node for node in s.walk(*body) if isinstance(node, s.Declare)]
    counters = {
        n.variable: s.Type("int")
        for n in s.walk(*body)
        if isinstance(n, s.For) and isinstance(n.over, s.Range)
    }
    known = {**types, **counters, **{node.name: node.type for node in inner}}

    def guard(node: s.Node) -> s.Node:
        match node:
            case s.Assign(s.Index(s.Name(name), (first, *_))) if (
                name == variable and _kind(first, known) == "scalar"
            ):
                return s.If(s.Index(s.Name(f"{rows}_has"), (first,)), (node,))
        return s.map_children(node, guard)

    return tuple(map(guard, body))
