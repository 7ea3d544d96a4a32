"""Build Stan expressions. The tree prints no brackets of its own, so these add the needed ones."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.flow import terms
from heldout.language.parser import parse_statements

ZERO, ONE, REAL_ONE = s.Literal("0"), s.Literal("1"), s.Literal("1.0")
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, ".*": 2, "./": 2}


def bare(node: s.Node) -> s.Node:
    while isinstance(node, s.Brackets) and node.pair == "()" and len(node.items) == 1:
        node = node.items[0]
    return node


def grouped(node: s.Node) -> s.Node:
    node = bare(node)
    # Stan does not parse `x'[k]`.
    transposed = isinstance(node, s.Postfix) and node.operator == "'"
    loose = transposed or isinstance(node, s.Binary | s.Prefix | s.Ternary)
    return s.Brackets("()", (node,)) if loose else node


def binary(left: s.Node, operator: str, right: s.Node) -> s.Node:
    """
    >>> a = s.Name("a")
    >>> print(binary(binary(a, "+", a), "/", binary(a, "*", a)))
    (a + a) / (a * a)
    """

    def operand(node: s.Node, least: int) -> s.Node:
        node = bare(node)
        holds = isinstance(node, s.Binary) and _BINDING.get(node.operator, 0) >= least
        return node if holds else grouped(node)

    level = _BINDING.get(operator, len(_BINDING))
    return s.Binary(operand(left, level), operator, operand(right, level + 1))


def negated(node: s.Node) -> s.Node:
    return s.Prefix("-", grouped(node))


def call(function: str, *arguments: s.Node) -> s.Call:
    return s.Call(function, tuple(map(bare, arguments)))


def total(parts: Iterable[tuple[int, s.Node]]) -> s.Node:
    """The sum of signed parts."""
    found: s.Node | None = None
    for sign, part in parts:
        if found:
            found = binary(found, "+" if sign > 0 else "-", part)
        else:
            found = part if sign > 0 else negated(part)
    return found or ZERO


def without_factor(node: s.Node, is_factor: Callable[[s.Node], bool]) -> s.Node | None:
    """A product with 1.0 in place of one of its factors; None if it has no such factor.

    >>> print(without_factor(expression("-N / 2.0 * log(s)"), lambda x: x == s.Name("N")))
    (- 1.0) / 2.0 * log(s)
    """
    match node := bare(node):
        case _ if is_factor(node):
            return REAL_ONE
        case s.Prefix("-", operand):
            return (found := without_factor(operand, is_factor)) and negated(found)
        case s.Binary(left, "*" | "/" as operator, right):
            if found := without_factor(left, is_factor):
                return binary(found, operator, right)
            if operator == "*" and (found := without_factor(right, is_factor)):
                return binary(left, operator, found)
    return None


def split_offset(node: s.Node) -> tuple[s.Node, int]:
    """An integer expression as the rest and a whole number that is added to it."""
    rest: list[tuple[int, s.Node]] = []
    offset = 0
    for sign, part in terms(node):
        if isinstance(part, s.Literal) and part.text.isdecimal():
            offset += sign * int(part.text)
        elif (-sign, part) in rest:
            rest.remove((-sign, part))
        else:
            rest.append((sign, part))
    return total(rest), offset


def shifted(node: s.Node, by: int = 0) -> s.Node:
    """An integer expression plus a number, in its shortest form.

    >>> print(shifted(expression("(1 + n) - 3"), 2))
    n
    """
    rest, offset = split_offset(node)
    offset += by
    number = [(offset, s.Literal(str(abs(offset))))] * bool(offset)
    return total([(1, rest)] * (rest != ZERO) + number)


def substitute(node: s.Node, values: Mapping[str, s.Node]) -> s.Node:
    """The node with expressions in place of names."""
    if isinstance(node, s.Name):
        return grouped(values.get(node.name, node))
    if isinstance(node, s.Declare) and isinstance(new := values.get(node.name), s.Name):
        node = replace(node, name=new.name)
    node = s.map_children(node, lambda child: substitute(child, values))
    if isinstance(node, s.Call):
        return replace(node, arguments=tuple(map(bare, node.arguments)))
    return (
        replace(node, indices=tuple(map(bare, node.indices))) if isinstance(node, s.Index) else node
    )


def statements(template: str, **values: s.Node) -> s.Body:
    """Stan statements, in which the template's names stand for these expressions."""
    return tuple(substitute(node, values) for node in parse_statements(template))


def expression(template: str, **values: s.Node) -> s.Node:
    (statement,) = statements(f"return {template};", **values)
    assert isinstance(statement, s.Command) and statement.value
    return bare(statement.value)


def loop(counter: s.Name, length: s.Node, body: Iterable[s.Node]) -> s.For:
    return s.For(counter.name, s.Range(ONE, grouped(length)), tuple(body))
