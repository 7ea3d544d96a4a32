"""The model as statements that add to the target, in a tree where each name means one thing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from heldout.language import syntax as s
from heldout.language.flow import assigned, terms
from heldout.language.likelihood.algebra import (
    ONE,
    REAL_ONE,
    bare,
    binary,
    call,
    loop,
    negated,
    shifted,
    substitute,
    without_factor,
)
from heldout.language.likelihood.elements import Elements
from heldout.language.likelihood.families import density_name
from heldout.language.likelihood.kinds import INT, REAL, Scope, signature_kinds

_MAX_CALL_DEPTH = 8  # a function that calls itself is opened no further


@dataclass(frozen=True)
class Increment(s.Node):
    """`target += sign * value * factors / divisors`. A `~` statement may be truncated."""

    value: s.Node
    sign: int = 1
    factors: tuple[s.Node, ...] = ()
    divisors: tuple[s.Node, ...] = ()
    truncation: s.Range | None = None
    conditional: bool = False  # one value's density given the rest of a multivariate response
    is_jacobian: bool = False  # `jacobian +=`, which is no part of the constrained target

    def scaled(self, value: s.Node) -> s.Node:
        """`value` with this increment's sign and factors."""
        value = reduce(lambda x, factor: binary(x, "*", factor), self.factors, value)
        value = reduce(lambda x, divisor: binary(x, "/", divisor), self.divisors, value)
        return value if self.sign > 0 else negated(value)

    @property
    def is_unscaled(self) -> bool:
        return self.sign > 0 and not self.factors and not self.divisors

    def without_factor(self, is_factor: Callable[[s.Node], bool]) -> "Increment | None":
        for position, factor in enumerate(self.factors):
            if rest := without_factor(factor, is_factor):
                kept = (rest,) * (rest != REAL_ONE)
                factors = self.factors[:position] + kept + self.factors[position + 1 :]
                return replace(self, factors=factors)
        value = without_factor(self.value, is_factor)
        return replace(self, value=value) if value else None

    def parts(self, scope: Scope, holds: Callable[[s.Node], bool]) -> Iterator["Increment"]:
        """The parts of a sum. A factor is set aside where `holds` is true of what it multiplies."""
        if scope.rank(self.value):  # `target += v + 1` adds a one for each element
            yield self
            return
        for sign, value in terms(self.value):
            part = replace(self, value=value, sign=self.sign * sign)
            if isinstance(value, s.Binary) and scope.kind(value) == REAL:
                left, right = value.left, value.right
                if value.operator == "*" and not scope.rank(left) and holds(right):
                    part = replace(part, value=right, factors=(*part.factors, left))
                elif value.operator == "*" and not scope.rank(left) and holds(left):
                    part = replace(part, value=left, factors=(*part.factors, right))
                elif value.operator == "/" and holds(left):
                    divisor = right if scope.kind(right) == REAL else binary(REAL_ONE, "*", right)
                    part = replace(part, value=left, divisors=(*part.divisors, divisor))
            yield from (part,) if part.value is value else part.parts(scope, holds)


@dataclass(frozen=True)
class Boundary(s.Node):
    """Where transformed parameters end and the model block begins."""


@dataclass(frozen=True)
class Site:
    """A statement without a body, and the statements around it. `branches` is true in an else."""

    statement: s.Node
    around: tuple[s.Node, ...]
    branches: tuple[bool, ...]

    @property
    def path(self) -> tuple[tuple[int, bool], ...]:
        return tuple(zip(map(id, self.around), self.branches, strict=True))

    @property
    def loops(self) -> list[s.For | s.While]:
        return [node for node in self.around if isinstance(node, s.For | s.While)]

    @property
    def heads(self) -> list[s.Node]:
        """The conditions and ranges that decide whether the statement runs."""
        return [head for node in self.around if (head := head_of(node))]


def head_of(node: s.Node) -> s.Node | None:
    return getattr(node, "condition", None) or getattr(node, "over", None)


def sites(
    body: s.Body, around: tuple[s.Node, ...] = (), branches: tuple[bool, ...] = ()
) -> Iterator[Site]:
    for node in body:
        if isinstance(node, s.Block | s.For | s.While | s.If):
            yield from sites(node.body, (*around, node), (*branches, False))
            yield from sites(getattr(node, "otherwise", ()), (*around, node), (*branches, True))
        else:
            yield Site(node, around, branches)


def replaced(body: s.Body, changes: Mapping[int, s.Body]) -> s.Body:
    """The body with other statements in place of those whose `id` is given."""
    return s.map_statements(body, lambda node: changes.get(id(node), (node,)))


_Result = Callable[[s.Node, s.Origin | None], s.Body]


class Flattener:
    """Renames locals apart, and opens the user's functions where terms hide in them."""

    def __init__(self, program: s.Program) -> None:
        self.scope = scope = Scope(program)
        self.elements = Elements(scope)
        outer = program.data + program.transformed_data + program.parameters
        scope.declare(outer + program.transformed_parameters)
        self.reserved = {*scope.types, *s.declarations(program.generated_quantities)}
        self.reserved |= {"log_lik", "y_rep"}  # so that the derived variables can have these names
        self.counters: set[str] = set()
        self.depth = 0
        self.transformed_data = self.body(program.transformed_data, {}, outermost=True)
        scope.changing.clear()
        self.model = (
            *self.body(program.transformed_parameters, {}, outermost=True),
            Boundary(),
            *self.body(program.model, {}),
        )

    def body(self, body: s.Body, values: Mapping[str, s.Node], outermost: bool = False) -> s.Body:
        """`values` says what stands for each name that is declared outside the body."""
        values = dict(values)
        found: list[s.Node] = []
        changing = {n for x in s.walk(*body) if isinstance(x, s.Assign) for n in assigned(x)}
        for node in body:
            if not isinstance(node, s.Declare):
                found += self._statement(node, values)
                continue
            declared, value = self._rewritten(node.type, values), None
            assert isinstance(declared, s.Type)
            if node.value:
                value = bare(self._rewritten(node.value, values))
                if not outermost and node.name not in changing and self._is_index(declared, value):
                    values[node.name] = shifted(value)
                    continue
            name = node.name
            if not outermost and name in self.reserved | self.counters:
                name = self.scope.fresh(name).name
            values[node.name], self.scope.types[name] = s.Name(name), declared
            self.reserved.add(name)
            self.scope.changing |= {name} if node.name in changing else set()
            renamed = replace(node, type=declared, name=name, value=value)
            if value and (opened := self._opened_lp(value, s.Name(name))):
                found += [replace(renamed, value=None), *opened]
            else:
                found.append(renamed)
        return tuple(found)

    def _is_index(self, declared: s.Type, value: s.Node) -> bool:
        """An integer such as `n + start - 1`, whose expression can stand wherever its name does."""
        plain = not (s.calls(value) or s.names(value) & self.scope.changing)
        return declared == s.Type("int") and plain

    def _rewritten(self, node: s.Node, values: Mapping[str, s.Node]) -> s.Node:
        return self.elements.simplified(self._normalised(substitute(node, values)))

    def _normalised(self, node: s.Node) -> s.Node:
        """With the densities' constants, and `reduce_sum` as one call on the whole array."""
        node = s.map_children(node, self._normalised)
        match node:
            case s.Call("reduce_sum" | "reduce_sum_static", (s.Name(function), whole, _, *rest)):
                size = self.elements.length(whole)
                return call(s.normalised_name(function), whole, ONE, size, *rest)
            case s.Call(function):
                return replace(node, function=s.normalised_name(function))
        return node

    def _statement(self, node: s.Node, values: Mapping[str, s.Node]) -> s.Body:
        if isinstance(node, s.Block):
            return (s.Block(self.body(node.body, values)),)
        if isinstance(node, s.For):
            return (self._loop(node, values),)
        if isinstance(node, s.While):
            return (s.While(self._rewritten(node.condition, values), self.body(node.body, values)),)
        if isinstance(node, s.If):
            branches = (self.body(branch, values) for branch in (node.body, node.otherwise))
            return (s.If(self._rewritten(node.condition, values), *branches),)
        match node := self._rewritten(node, values):
            case s.Tilde(variate, s.Call(family, arguments), truncation):
                density = call(density_name(family, variate, self.scope), variate, *arguments)
                return (Increment(density, truncation=truncation, origin=node.origin),)
            case s.Assign(s.Name("target" | "jacobian" as name), "+=", value) if (
                name not in self.scope.types
            ):
                added = Increment(value, is_jacobian=name == "jacobian", origin=node.origin)
                return self._opened_lp(value, None) or (added,)
            case s.Assign(left, "=", value):
                return self._opened_lp(value, left) or (node,)
            case s.Command("", value) if value:
                return self._opened_lp(value, None) or (node,)
        return (node,)

    def _loop(self, node: s.For, values: Mapping[str, s.Node]) -> s.Node:
        over, counter = self._rewritten(node.over, values), s.Name(node.variable)
        # In an opened function, the caller's own counters are still in use.
        if node.variable in self.reserved or self.depth or not isinstance(over, s.Range):
            counter = self.scope.fresh(node.variable)
        self.counters.add(counter.name)
        if isinstance(over, s.Range):
            return s.For(
                counter.name, over, self.body(node.body, {**values, node.variable: counter})
            )
        if self.scope.kind(over).base == "matrix" and not self.scope.kind(over).dims:
            over = call("to_vector", over)
        item = {node.variable: self.elements.at(over, counter)}
        return loop(counter, self.elements.length(over), self.body(node.body, {**values, **item}))

    def _opened_lp(self, value: s.Node, left: s.Node | None) -> s.Body | None:
        """A call that adds to the target itself, with its result assigned to `left` or added."""
        if not (isinstance(value, s.Call) and value.function.endswith("_lp")):
            return None

        def result(returned: s.Node, origin: s.Origin | None) -> s.Body:
            if left:
                return (s.Assign(left, "=", returned, origin=origin),)
            return (Increment(returned, origin=origin),)

        return self.opened(value, result)

    def opened(self, called: s.Call, result: _Result) -> s.Body | None:
        """A user's function as statements, in which `result` takes the place of each return."""
        function = self.scope.function(called)
        body = function and function.body and _returning_last(function.body)
        if not (function and body) or self.depth >= _MAX_CALL_DEPTH:
            return None
        values, bound = {}, []
        kinds = signature_kinds(function)[1]
        for name, kind, argument in zip(function.arguments, kinds, called.arguments, strict=True):
            given = self.scope.kind(argument)
            if given.known and (given != kind or not _only_picks(argument)) and kind != INT:
                declared = self.elements.declaration(name, argument)
                promoted = replace(declared.type, base=kind.base)
                self.scope.types[declared.name] = promoted
                self.reserved.add(declared.name)
                bound.append(replace(declared, type=promoted))
                argument = s.Name(declared.name)
            values[name] = argument
        self.depth += 1
        body = self.body(body, values)
        self.depth -= 1

        def returned(node: s.Node) -> s.Body:
            if not (isinstance(node, s.Command) and node.keyword == "return"):
                return (node,)
            return result(node.value, node.origin) if node.value else ()

        return (s.Block((*bound, *s.map_statements(body, returned))),)


def _only_picks(node: s.Node) -> bool:
    return isinstance(node, s.Name | s.Literal) or (
        isinstance(node, s.Index) and _only_picks(node.base)
    )


def _returns(*body: s.Node) -> bool:
    return any(isinstance(node, s.Command) and node.keyword == "return" for node in s.walk(*body))


def _returning_last(body: s.Body) -> s.Body | None:
    """The body with nothing left to run after any return; None if a loop returns."""
    for position, node in enumerate(body):
        before, rest = body[:position], body[position + 1 :]
        if not _returns(node):
            continue
        if isinstance(node, s.Command):
            return (*before, node)
        if not isinstance(node, s.If | s.Block):
            return None
        first = _returning_last(node.body + rest)
        if isinstance(node, s.Block):
            return first and (*before, s.Block(first))
        second = _returning_last(node.otherwise + rest)
        if first is None or second is None:
            return None
        return (*before, s.If(node.condition, first, second))
    return body
