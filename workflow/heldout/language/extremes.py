"""Let the least and greatest responses read a copy of the response, where they bound a parameter.

With `upper=min(t)` or `shift = share * min(t)`, a held-out value would still limit its own fold.
Such extremes read the copy instead, in which a fold can replace what it holds out. To every later
analysis, a bound is then plain data.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from heldout.language import syntax as s
from heldout.language.flow import (
    DENSITY_SUFFIXES,
    Dependencies,
    assigned,
    calls_rng,
    needed_for,
    simple_statements,
    values_read,
)

_EXTREMES = ("min", "max")
_OF_TWO = (*_EXTREMES, "fmin", "fmax")
_COMPARISONS = ("<", "<=", ">", ">=")
# The families whose support ends at one of their arguments.
_ENDS_AT_ARGUMENT = {"uniform", "pareto", "pareto_type_2", "wiener"}


@dataclass(frozen=True)
class Extremes:
    """How the response bounds the parameters."""

    bounded: list[str]  # the parameters, or the values made from them
    copies: dict[str, str]  # of each response variable whose extremes the program takes


def separate_extremes(
    program: s.Program, response: Collection[str], inputs: Collection[str], prefix: str
) -> tuple[s.Program, Extremes | None]:
    """The program as it is, and None, unless an extreme may end the likelihood's support.

    `inputs` are the data that hold an extreme of the response.
    """
    separator = _Separator(program, set(response), _twin_prefix(prefix))
    separated = separator.separated()
    copies = {name: separator.twin(name) for name in response}
    copies = {name: copy for name, copy in copies.items() if copy in s.declarations(separated.data)}
    bounded = bounded_by(separated, set(response), {*copies.values(), *inputs})
    if not bounded or calls_rng(*separator.copied):
        return program, None
    return separated, Extremes(bounded, copies)


def _twin_prefix(prefix: str) -> str:
    return f"{prefix}bounding_"


def as_written(text: str, prefix: str) -> str:
    """Code from a separated program, with the user's own names."""
    return text.replace(_twin_prefix(prefix), "")


def _declared_bounds(node: s.Node) -> list[s.Node]:
    kinds = [kind for kind in s.walk(node) if isinstance(kind, s.Type)]
    return [bound for kind in kinds for bound in (kind.lower, kind.upper) if bound]


def _is_extreme(node: s.Node) -> bool:
    """`min(t)`, as against `min({t[n], 0})`, which only clips a value."""
    return (
        isinstance(node, s.Call)
        and node.function in _EXTREMES
        and len(node.arguments) == 1
        and not isinstance(node.arguments[0], s.Brackets)
    )


def _compares(condition: s.Node, first: s.Node, second: s.Node) -> bool:
    return any(
        node.operator in _COMPARISONS and {node.left, node.right} == {first, second}
        for node in s.walk(condition)
        if isinstance(node, s.Binary)
    )


def _keeps_extreme(statement: s.Node, control: tuple[s.Node, ...]) -> bool:
    """A step of a running minimum or maximum, such as `least[g] = fmin(least[g], t[n]);`."""
    match statement:
        case s.Assign(left, "=", s.Call(function, arguments)) if function in _OF_TWO:
            return left in (item for x in arguments for item in getattr(x, "items", (x,)))
        case s.Assign(left, "=", s.Ternary(condition, then, otherwise)):
            return left in (then, otherwise) and _compares(condition, then, otherwise)
        case s.Assign(left, "=", value):
            return any(_compares(condition, left, value) for condition in control)
    return False


def _without_extremes(node: s.Node) -> s.Node:
    return s.Literal("0") if _is_extreme(node) else s.map_children(node, _without_extremes)


class _Separator:
    def __init__(self, program: s.Program, response: set[str], prefix: str) -> None:
        self.program, self.response, self.prefix = program, response, prefix
        self.declared = s.declarations(program.data + program.transformed_data)
        self.sources = Dependencies(program.transformed_data)
        self.derived = self.sources.on(response) & self.declared.keys()
        self.later = replace(program, functions=(), data=(), transformed_data=())
        varying = Dependencies(program.transformed_data, *_later_blocks(program))
        self.varying = varying.on({*s.declarations(program.parameters), *response}) - self.derived
        self.in_bounds = set(s.walk(*(b for p in program.parameters for b in _declared_bounds(p))))
        self.variables = self._extreme_variables()
        self.copied: s.Body = ()

    def twin(self, name: str) -> str:
        return self.prefix + name

    def _is_wanted(self, node: s.Node) -> bool:
        """Extremes of integers are mostly sizes and indicators, so they count only in a bound."""
        kinds = [self.declared[name].type.base for name in values_read(node) & self.derived]
        return bool(kinds) and (node in self.in_bounds or set(kinds) != {"int"})

    def _extreme_variables(self) -> set[str]:
        """The transformed data that read the response through its extremes alone."""
        body = self.program.transformed_data
        running = [assigned(n) for n, c in simple_statements(body) if _keeps_extreme(n, c)]
        others = Dependencies(tuple(map(_without_extremes, body)))
        for name in set().union(*running):
            others.direct[name] = set()
        found = self.derived - others.on(self.response)
        return {name for name in found if self._is_wanted(s.Name(name))}

    def _renamed(self, node: s.Node, names: Collection[str]) -> s.Node:
        if isinstance(node, s.Name | s.Declare) and node.name in names:
            node = replace(node, name=self.twin(node.name))
        return s.map_children(node, lambda child: self._renamed(child, names))

    def _reading_twins(self, node: s.Node) -> s.Node:
        if _is_extreme(node) and self._is_wanted(node) and not values_read(node) & self.varying:
            return self._renamed(node, self.derived)
        if isinstance(node, s.Name):
            return self._renamed(node, self.variables)
        return s.map_children(node, self._reading_twins)

    def separated(self) -> s.Program:
        program, later = self.program, s.map_children(self.later, self._reading_twins)
        body, own = program.transformed_data, s.declarations(program.transformed_data)
        copied = needed_for(body, [name for name in own if self.twin(name) in s.names(later)])
        names = {node.name for node in s.walk(*copied) if isinstance(node, s.Declare)}
        self.copied = tuple(self._renamed(node, names | self.response) for node in copied)
        read = s.names(later, *self.copied)
        copies = [
            s.Declare(self.declared[name].type.unconstrained(), self.twin(name))
            for name in sorted(self.response)
            if self.twin(name) in read
        ]
        return replace(
            later,
            functions=program.functions,
            data=(*program.data, *copies),
            transformed_data=needed_for(body, own.keys() - self.variables) + self.copied,
        )


def _later_blocks(program: s.Program) -> tuple[s.Body, ...]:
    return program.transformed_parameters, program.model, program.generated_quantities


def bounded_by(program: s.Program, response: set[str], extremes: set[str]) -> list[str]:
    """The parameters whose bounds read these extremes, or else what may end a support by them."""
    fitted = program.transformed_parameters + program.model
    sources = Dependencies(program.transformed_data, fitted)
    parameters = s.declarations(program.parameters)
    declared = [
        n for n, node in parameters.items() if sources.of(*_declared_bounds(node)) & extremes
    ]
    if declared:
        return declared
    own = {node.name for node in program.functions if isinstance(node, s.Function)}
    varying, found = sources.on(parameters), set()
    for node in s.walk(*fitted):
        for value, end in _possible_ends(node, own):
            if sources.of(value) & response and sources.of(end) & extremes:
                found |= (values_read(end) & varying) - sources.on(response)
    return sorted(found)


def _possible_ends(node: s.Node, own: set[str]) -> Iterator[tuple[s.Node, s.Node]]:
    """Pairs of a value and of something at which its support may end."""
    if isinstance(node, s.Tilde):
        if node.truncation:
            yield node.variate, node.truncation
        call = node.distribution
        for suffix in ("_lpdf", "_lpmf"):
            density = s.Call(call.function + suffix, (node.variate, *call.arguments))
            yield from _possible_ends(density, own)
    elif isinstance(node, s.Call):
        name = s.normalised_name(node.function)
        is_density = name.endswith(DENSITY_SUFFIXES)
        if (
            name in own
            or name.startswith("reduce_sum")
            or (is_density and name[:-5] in _ENDS_AT_ARGUMENT)
        ):
            yield from ((node, argument) for argument in node.arguments)
    elif isinstance(node, s.Binary) and node.operator in ("+", "-", *_COMPARISONS):
        yield from ((node.left, node.right), (node.right, node.left))
