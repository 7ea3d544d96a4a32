"""Where the values in the model come from, whatever the order of its statements."""

from collections.abc import Iterator

from heldout.language import syntax as s
from heldout.language.flow import SHAPE_FUNCTIONS, Dependencies, assigned, is_density, values_read
from heldout.language.likelihood.algebra import bare
from heldout.language.likelihood.elements import as_indexing
from heldout.language.likelihood.increments import Flattener, sites

_MAX_CALL_DEPTH = 4


class Sources:
    def __init__(self, program: s.Program, flattener: Flattener, model: s.Body) -> None:
        self.scope = flattener.scope
        self.data = s.declarations(program.data)
        self.derived = s.declarations(program.transformed_data)
        self.parameters = set(s.declarations(program.parameters))
        self.dependencies = Dependencies(flattener.transformed_data, model)
        self.in_data = Dependencies(flattener.transformed_data)
        for node in s.walk(*flattener.transformed_data, *model):
            if isinstance(node, s.For):  # loops share their counters' names, but no values
                self.dependencies.direct.pop(node.variable, None)
        self.values: dict[str, list[s.Node]] = {}
        for site in sites(flattener.transformed_data + model):
            for name in assigned(site.statement):
                if value := getattr(site.statement, "value", None):
                    self.values.setdefault(name, []).append(value)

    def has_parameters(self, *nodes: s.Node) -> bool:
        return not self.dependencies.of(*nodes).isdisjoint(self.parameters)

    def numbers_in(self, node: s.Node) -> set[str]:
        """The variables whose values enter it, as against those that only index or size it."""
        found: set[str] = set()
        pending = [node]
        while pending:
            new = values_read(without_indices(pending.pop())) - found
            found |= new
            pending += [value for name in new for value in self.values.get(name, [])]
        return found

    def carried(self, node: s.Node, seen: frozenset[str] = frozenset()) -> set[str]:
        """The data of which the expression is a copy, a transformation or a residual.

        Transformed data that is built from several arrays stands for itself.
        """
        match node := as_indexing(bare(node)):
            case s.Name(name) if name in self.data:
                return {name}
            case s.Name(name) if name not in seen:
                values = self.values.get(name, [])
                found = set().union(*(self.carried(value, seen | {name}) for value in values))
                arrays = self.arrays(found)
                is_built = name in self.derived and len(arrays) > 1 and not self._bundles(name)
                return {name} if is_built else arrays or found
            case s.Name():
                return set()
            case s.Index(base):
                return self.carried(base, seen)
            case s.Call(function) if function in SHAPE_FUNCTIONS or function.startswith("rep_"):
                return set()
            case s.Binary(_, "*" | ".*", _) if self.has_parameters(node):
                return set()  # a predictor times its coefficient
            case s.Binary(left, "/" | "./" | "^", right) if self.has_parameters(right):
                return self.carried(left, seen)
        return set().union(*(self.carried(child, seen) for child in s.children(node)))

    def _bundles(self, name: str) -> bool:
        """Whether the variable only lays several arrays side by side, as `[y1[n], y2[n]]'` does."""

        def items(node: s.Node) -> Iterator[s.Node]:
            match as_indexing(bare(node)):
                case s.Postfix(inner, "'"):
                    yield from items(inner)
                case s.Brackets(_, listed):
                    yield from listed
                case other:
                    yield other

        parts = [item for value in self.values[name] for item in items(value)]
        seen = frozenset({name})
        single = all(len(self.arrays(self.carried(part, seen))) <= 1 for part in parts)
        return single and self.scope.rank(s.Name(name)) > 1

    def arrays(self, names: set[str]) -> set[str]:
        return {name for name in names if self.scope.rank(s.Name(name))}


def variates(functions: s.Body, *nodes: s.Node, depth: int = 0) -> Iterator[s.Node]:
    """What is given a density in the nodes, or within the user's functions that they call."""
    for node in s.walk(*nodes):
        if isinstance(node, s.Tilde):
            yield node.variate
        elif isinstance(node, s.Call):
            inner = _inner_variates(functions, node, depth) if depth < _MAX_CALL_DEPTH else []
            # The first argument of a density for `reduce_sum` may be only what is sliced.
            own = is_density(node) and (not inner or node.arguments[0] in inner)
            yield from node.arguments[:1] if own else inner


def _inner_variates(functions: s.Body, called: s.Call, depth: int) -> list[s.Node]:
    found = []
    for own in functions:
        if isinstance(own, s.Function) and own.name == s.normalised_name(called.function):
            inside = variates(functions, *own.body or (), depth=depth + 1)
            plain = (without_indices(site.statement) for site in sites(own.body or ()))
            read = Dependencies(tuple(plain)).of(*map(without_indices, inside))
            pairs = zip(own.arguments, called.arguments, strict=False)
            found += [argument for name, argument in pairs if name in read]
    return found


def without_indices(node: s.Node) -> s.Node:
    if isinstance(node, s.Index):
        return without_indices(node.base)
    return s.map_children(node, without_indices)
