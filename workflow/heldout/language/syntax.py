"""The tree of a Stan program. `str(node)` is its Stan text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar


@dataclass(frozen=True)
class Origin:
    """A statement as the user wrote it."""

    line: int
    text: str


@dataclass(frozen=True)
class Node:
    """An expression, a type or a statement. A parsed statement without a body has an origin."""

    origin: Origin | None = field(default=None, kw_only=True, compare=False, repr=False)


def _commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


@dataclass(frozen=True)
class Literal(Node):
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Name(Node):
    name: str

    def __str__(self) -> str:
        return self.name


CONDITIONAL_SUFFIXES = ("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_cdf", "_lcdf", "_lccdf")


def normalised_name(function: str) -> str:
    """
    >>> normalised_name("my_lupus_lupdf"), normalised_name("my_lupus")
    ('my_lupus_lpdf', 'my_lupus')
    """
    return re.sub(r"_lup([dm]f)$", r"_lp\1", function)


def unnormalised_name(function: str) -> str:
    return re.sub(r"_lp([dm]f)$", r"_lup\1", function)


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]

    def __str__(self) -> str:
        if self.function.endswith(CONDITIONAL_SUFFIXES) and self.arguments:
            return f"{self.function}({self.arguments[0]} | {_commas(self.arguments[1:])})"
        return f"{self.function}({_commas(self.arguments)})"


@dataclass(frozen=True)
class Brackets(Node):
    """`(a)`, a tuple `(a, b)` or `(a,)`, an array `{a, b}` or a row vector `[a, b]`."""

    pair: str  # "()", "{}" or "[]"; "(,)" for a tuple of one
    items: tuple[Node, ...]

    def __str__(self) -> str:
        return f"{self.pair[0]}{_commas(self.items)}{self.pair[1:]}"


@dataclass(frozen=True)
class Range(Node):
    """`low : high` in an index or a loop; either end may be open."""

    low: Node | None
    high: Node | None

    def __str__(self) -> str:
        return f"{self.low or ''} : {self.high or ''}"


@dataclass(frozen=True)
class Index(Node):
    base: Node
    indices: tuple[Node, ...]

    def __str__(self) -> str:
        return f"{self.base}[{_commas(self.indices)}]"


@dataclass(frozen=True)
class Prefix(Node):
    operator: str
    operand: Node

    def __str__(self) -> str:
        return f"{self.operator} {self.operand}"


@dataclass(frozen=True)
class Postfix(Node):
    """A transpose `'` or a tuple's member `.1`."""

    base: Node
    operator: str

    def __str__(self) -> str:
        return f"{self.base}{self.operator}"


@dataclass(frozen=True)
class Binary(Node):
    left: Node
    operator: str
    right: Node

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"


@dataclass(frozen=True)
class Ternary(Node):
    condition: Node
    then: Node
    otherwise: Node

    def __str__(self) -> str:
        return f"{self.condition} ? {self.then} : {self.otherwise}"


VECTOR_TYPES = {"simplex", "ordered", "positive_ordered", "unit_vector", "sum_to_zero_vector"}
SQUARE_TYPES = {"cov_matrix", "corr_matrix", "cholesky_factor_corr", "cholesky_factor_cov"}
MATRIX_TYPES = {"column_stochastic_matrix", "row_stochastic_matrix", "sum_to_zero_matrix"}


@dataclass(frozen=True)
class Type(Node):
    """`array[dims] base<lower=, upper=, offset=, multiplier=>[sizes]`, or a tuple of members."""

    base: str
    dims: tuple[Node, ...] = ()
    sizes: tuple[Node, ...] = ()
    lower: Node | None = None
    upper: Node | None = None
    offset: Node | None = None
    multiplier: Node | None = None
    members: tuple[Type, ...] = ()

    def unconstrained(self) -> Type:
        """The type that a local variable of this shape has."""
        base, sizes = self.base, self.sizes
        if base in VECTOR_TYPES:
            base = "vector"
        elif base in SQUARE_TYPES | MATRIX_TYPES:
            base, sizes = "matrix", (sizes[0], sizes[-1])
        return Type(base, self.dims, sizes, members=tuple(m.unconstrained() for m in self.members))

    @property
    def shape(self) -> tuple[Node, ...]:
        """One size expression per dimension, arrays first."""
        return self.dims + self.unconstrained().sizes

    def __str__(self) -> str:
        members = _commas(self.members) + "," * (len(self.members) == 1)
        text = f"tuple({members})" if members else self.base
        keys = [key for key in ("lower", "upper", "offset", "multiplier") if getattr(self, key)]
        if keys:
            text += f"<{_commas(f'{key}={getattr(self, key)}' for key in keys)}>"
        if self.sizes:
            text += f"[{_commas(self.sizes)}]"
        return f"array[{_commas(self.dims)}] {text}" if self.dims else text


@dataclass(frozen=True)
class Declare(Node):
    type: Type
    name: str
    value: Node | None = None

    def __str__(self) -> str:
        return f"{self.type} {self.name}" + (f" = {self.value};" if self.value else ";")


@dataclass(frozen=True)
class Assign(Node):
    """Also `target += x` and `jacobian += x`."""

    left: Node
    operator: str
    value: Node

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.value};"


@dataclass(frozen=True)
class Tilde(Node):
    variate: Node
    distribution: Call
    truncation: Range | None = None

    def __str__(self) -> str:
        cut = self.truncation
        suffix = f" T[{cut.low or ''}, {cut.high or ''}]" if cut else ""
        return f"{self.variate} ~ {self.distribution}{suffix};"


@dataclass(frozen=True)
class Command(Node):
    """`break`, `continue`, `return x`, or with no keyword a call such as `reject(...)`."""

    keyword: str
    value: Node | None = None

    def __str__(self) -> str:
        return f"{self.keyword} {self.value or ''}".strip() + ";"


Body = tuple[Node, ...]


def braces(body: Iterable[Node]) -> str:
    lines = [f"  {line}\n" for statement in body for line in str(statement).split("\n")]
    return "{\n" + "".join(lines) + "}"


@dataclass(frozen=True)
class Block(Node):
    body: Body

    def __str__(self) -> str:
        return braces(self.body)


@dataclass(frozen=True)
class For(Node):
    variable: str
    over: Node
    body: Body

    def __str__(self) -> str:
        return f"for ({self.variable} in {self.over}) {braces(self.body)}"


@dataclass(frozen=True)
class While(Node):
    condition: Node
    body: Body

    def __str__(self) -> str:
        return f"while ({self.condition}) {braces(self.body)}"


@dataclass(frozen=True)
class If(Node):
    condition: Node
    body: Body
    otherwise: Body = ()

    def __str__(self) -> str:
        text = f"if ({self.condition}) {braces(self.body)}"
        if len(self.otherwise) == 1 and isinstance(self.otherwise[0], If):
            return f"{text} else {self.otherwise[0]}"
        return f"{text} else {braces(self.otherwise)}" if self.otherwise else text


@dataclass(frozen=True)
class Function(Node):
    """A user's function. `signature` is its text up to the body, which a declaration lacks."""

    signature: str
    name: str
    arguments: tuple[str, ...]
    body: Body | None

    def __str__(self) -> str:
        return (
            f"{self.signature};" if self.body is None else f"{self.signature} {braces(self.body)}"
        )


@dataclass(frozen=True)
class Program(Node):
    functions: Body = ()
    data: Body = ()
    transformed_data: Body = ()
    parameters: Body = ()
    transformed_parameters: Body = ()
    model: Body = ()
    generated_quantities: Body = ()

    def __str__(self) -> str:
        keys = (key.name for key in fields(self) if not key.kw_only)
        blocks = ((key.replace("_", " "), getattr(self, key)) for key in keys)
        return "".join(f"{name} {braces(body)}\n" for name, body in blocks if body)


def declarations(body: Iterable[Node]) -> dict[str, Declare]:
    """The variables declared at the top level of a block, by name."""
    return {node.name: node for node in body if isinstance(node, Declare)}


def children(node: Node) -> Iterator[Node]:
    for value in vars(node).values():
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Node):
                yield item


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all below them, parents first."""
    pending = list(reversed(nodes))
    while pending:
        yield (node := pending.pop())
        pending += reversed(list(children(node)))


def depth(node: Node) -> int:
    """The levels of the tree, counted without recursion."""
    count, level = 0, [node]
    while level:
        count, level = count + 1, [child for parent in level for child in children(parent)]
    return count


def names(*nodes: Node) -> set[str]:
    return {node.name for node in walk(*nodes) if isinstance(node, Name)}


def calls(*nodes: Node) -> list[Call]:
    return [node for node in walk(*nodes) if isinstance(node, Call)]


AnyNode = TypeVar("AnyNode", bound=Node)


def map_children(node: AnyNode, change: Callable[[Any], Node]) -> AnyNode:
    """A copy of the node with `change` applied to each child."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Node) else value

    return replace(node, **{key: changed(value) for key, value in vars(node).items()})


def map_statements(body: Body, change: Callable[[Node], Body]) -> Body:
    """The body with each statement that has no body of its own replaced by what `change` gives."""
    changed: list[Node] = []
    for node in body:
        if isinstance(node, If):
            branches = (map_statements(branch, change) for branch in (node.body, node.otherwise))
            changed.append(If(node.condition, *branches))
        elif isinstance(node, Block | For | While):
            changed.append(replace(node, body=map_statements(node.body, change)))
        else:
            changed += change(node)
    return tuple(changed)
