"""One element of a container expression, computed without the others where that is possible."""

from heldout.language import syntax as s
from heldout.language.flow import SHAPE_FUNCTIONS
from heldout.language.likelihood.algebra import (
    ONE,
    REAL_ONE,
    bare,
    binary,
    call,
    expression,
    grouped,
    shifted,
)
from heldout.language.likelihood.kinds import ELEMENTWISE, INT, MATRIX, OPERATORS, VECTOR, Scope

_ALL = s.Range(None, None)
_FLATTENERS = ("to_vector", "to_row_vector", "to_array_1d")
_JOINS = ("append_row", "append_col", "append_array")


def as_indexing(node: s.Node) -> s.Node:
    """A call that only picks or combines elements, written with indices or an operator."""
    match node:
        case s.Call("segment", (x, start, count)):
            return s.Index(grouped(x), (_span(start, count),))
        case s.Call("head", (x, count)):
            return s.Index(grouped(x), (_span(ONE, count),))
        case s.Call("row", (x, row)):
            return s.Index(grouped(x), (row,))
        case s.Call("col", (x, column)):
            return s.Index(grouped(x), (_ALL, column))
        case s.Call("sub_col", (x, row, column, count)):
            return s.Index(grouped(x), (_span(row, count), column))
        case s.Call("sub_row", (x, row, column, count)):
            return s.Index(grouped(x), (row, _span(column, count)))
        case s.Call("block", (x, row, column, rows, columns)):
            return s.Index(grouped(x), (_span(row, rows), _span(column, columns)))
        case s.Call("transpose", (x,)):
            return s.Postfix(grouped(x), "'")
        case s.Call(function, (left, right)) if function in OPERATORS:
            return binary(left, OPERATORS[function], right)
    return node


def _span(start: s.Node, count: s.Node) -> s.Range:
    return s.Range(grouped(start), grouped(shifted(binary(start, "+", count), -1)))


class Elements:
    """Elements along the first axis: an array's item, a vector's number or a matrix's row."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def once(self, node: s.Node) -> s.Node:
        """An expression that all elements share."""
        return node

    def at(self, node: s.Node, index: s.Node) -> s.Node:
        """The element; a lone number stands for each."""
        if not self.scope.rank(node):
            return self.once(node)
        return self.pushed(node, index) or s.Index(grouped(self.once(node)), (index,))

    def pushed(self, node: s.Node, i: s.Node) -> s.Node | None:
        scope, node = self.scope, as_indexing(bare(node))
        match node:
            case s.Name():
                return s.Index(node, (i,))
            case s.Index(base, indices):
                return self._indexed(base, list(indices), i)
            case s.Prefix(operator, operand):
                return s.Prefix(operator, grouped(self.at(operand, i)))
            case s.Postfix(base, "'") if scope.kind(base) == MATRIX:
                return s.Postfix(s.Index(grouped(self.once(base)), (_ALL, i)), "'")
            case s.Postfix(base, "'"):
                return self.at(base, i)
            case s.Ternary(condition, then, otherwise):
                return s.Ternary(condition, *(grouped(self.at(x, i)) for x in (then, otherwise)))
            case s.Binary(left, "*" | "/" | "\\" as operator, right) if scope.rank(
                left
            ) and scope.rank(right):
                if operator == "*" and (scope.kind(left), scope.kind(right)) == (MATRIX, VECTOR):
                    return binary(self.at(left, i), "*", self.once(right))
            case s.Binary(left, operator, right):
                plain = operator.lstrip(".") if scope.rank(node) == 1 else operator
                return binary(self.at(left, i), plain, self.at(right, i))
            case s.Call(function, arguments) if not scope.defines(function):
                return self._of_call(function, arguments, i)
        return None

    def _indexed(self, base: s.Node, indices: list[s.Node], i: s.Node) -> s.Node:
        position = next((p for p, x in enumerate(indices) if self.scope.is_many(x)), len(indices))
        old = indices[position] if position < len(indices) else _ALL
        if isinstance(old, s.Range):
            new = shifted(binary(self.once(old.low or ONE), "+", i), -1)
        else:
            new = self.at(old, i)
        indices[position : position + 1] = [new]
        if position or isinstance(base, s.Name):
            return s.Index(grouped(self.once(base)), tuple(indices))
        first = self.at(base, new)
        return s.Index(grouped(first), tuple(indices[1:])) if indices[1:] else first

    def _of_call(self, function: str, arguments: tuple[s.Node, ...], i: s.Node) -> s.Node | None:
        x, kind = arguments[0], self.scope.kind(arguments[0])
        if function in ELEMENTWISE or (function == "log_sum_exp" and len(arguments) == 2):
            return call(function, *(self.at(argument, i) for argument in arguments))
        if function == "rep_array" and len(arguments) == 2:
            return self.once(x)
        if function in ("rep_vector", "rep_row_vector"):
            return self._real(self.once(x))
        if function in _JOINS and all(self.scope.rank(part) <= 1 for part in arguments):
            return self._of_joined(function, x, arguments[1], i)
        if function == "tail":
            skipped = binary(self.length(x), "-", arguments[1])
            return self.at(x, shifted(binary(skipped, "+", i)))
        if function == "rows_dot_product" and kind == MATRIX:
            return call("dot_product", *(self.at(argument, i) for argument in arguments))
        if function not in _FLATTENERS or kind.rank not in (1, 2):
            return None
        if kind.rank == 1:
            number = self.at(x, i)
        else:  # a matrix is flattened by columns and an array by rows
            size = self.length(x if kind == MATRIX else Elements(self.scope).at(x, ONE))
            fast, slow = (expression(f"(i - 1) {op} n + 1", i=i, n=size) for op in ("%", "%/%"))
            row, column = (fast, slow) if kind == MATRIX else (slow, fast)
            number = Elements(self.scope).at(self.at(x, row), column)
        return number if function == "to_array_1d" else self._real(number)

    def _of_joined(self, function: str, first: s.Node, second: s.Node, i: s.Node) -> s.Node | None:
        if self.scope.rank(call(function, first, second)) != 1:
            return None
        count = self.length(first) if self.scope.rank(first) else ONE
        later = self.at(second, shifted(binary(i, "-", count)))
        return expression("i <= n ? a : b", i=i, n=count, a=self.at(first, i), b=later)

    def _real(self, number: s.Node) -> s.Node:
        return binary(REAL_ONE, "*", number) if self.scope.kind(number) == INT else number

    def length(self, node: s.Node) -> s.Node:
        scope, node = self.scope, as_indexing(bare(node))
        match node:
            case s.Name(name):
                return self._declared_length(name, 0)
            case s.Index(base, indices):
                position = next(
                    (p for p, x in enumerate(indices) if scope.is_many(x)), len(indices)
                )
                index = indices[position] if position < len(indices) else _ALL
                if not isinstance(index, s.Range):
                    return self.length(index)
                high = index.high
                if not high and isinstance(base, s.Name):
                    high = self._declared_length(base.name, position)
                if high:
                    return shifted(binary(high, "-", index.low or ONE), 1)
            case s.Prefix(_, inner) | s.Postfix(inner, "'") if scope.rank(inner) == 1:
                return self.length(inner)
            case s.Binary(left, operator, right) if operator != "\\":
                if operator != "*" or scope.kind(left) == MATRIX or not scope.rank(right):
                    return self.length(left if scope.rank(left) else right)
                if not scope.rank(left):
                    return self.length(right)
            case s.Call("rep_vector" | "rep_row_vector" | "rep_array" | "tail", (_, count, *_)):
                return count
            case s.Call(function, (first, *_)) if function in _FLATTENERS:
                return self.length(first) if scope.rank(first) == 1 else call("num_elements", first)
            case s.Call(function, arguments) if function in ELEMENTWISE:
                return self.length(max(arguments, key=scope.rank))
        return call("rows" if scope.kind(node) == MATRIX else "size", node)

    def _declared_length(self, name: str, axis: int) -> s.Node:
        size = self.scope.types[name].shape[axis]
        if s.names(size) & self.scope.changing:
            return s.Index(call("dims", s.Name(name)), (s.Literal(str(axis + 1)),))
        return shifted(size)

    def declaration(self, name: str, node: s.Node) -> s.Declare:
        """A new variable that holds the expression's value."""
        kind, plain, sizes, part = self.scope.kind(node), Elements(self.scope), [], node
        for _ in range(kind.rank):
            sizes.append(plain.length(part))
            part = plain.at(part, ONE)
        declared = s.Type(kind.base, tuple(sizes[: kind.dims]), tuple(sizes[kind.dims :]))
        return s.Declare(declared, self.scope.fresh(name, declared).name, bare(node))

    def simplified(self, node: s.Node) -> s.Node:
        """`y[a : b][i]` as `y[a + i - 1]`, `y[i][j]` as `y[i, j]` and `size(y)` as declared."""
        scope = self.scope
        node = s.map_children(node, self.simplified)
        match node:
            case s.Index(base, indices):
                indices = tuple(x if scope.is_many(x) else shifted(x) for x in indices)
                while indices and not scope.is_many(indices[0]) and scope.kind(base).known:
                    base, indices = self.at(base, indices[0]), indices[1:]
                if isinstance(base, s.Index) and not any(map(scope.is_many, base.indices)):
                    return s.Index(base.base, base.indices + indices)
                return s.Index(grouped(base), indices) if indices else grouped(base)
            case s.Call("size" | "num_elements" | "rows" as function, (x,)):
                kind = scope.kind(x)
                if kind.rank == 1 and (function != "rows" or kind == VECTOR):
                    return grouped(self.length(x))
        return node


class Hoisting(Elements):
    """For the body of a loop: what is costly and the same in each turn is computed before it."""

    def __init__(self, scope: Scope, length: s.Node) -> None:
        super().__init__(scope)
        self.count = length
        self.before: dict[s.Node, s.Declare] = {}

    def at(self, node: s.Node, index: s.Node) -> s.Node:
        if self.scope.rank(node) == 1 and not Elements(self.scope).pushed(node, index):
            # Its length is the loop's, which saves computing it a second time to learn that.
            kind = self.scope.kind(node)
            sizes = ((self.count,), ()) if kind.dims else ((), (self.count,))
            if isinstance(index, s.Name) and node not in self.before:
                declared = s.Type(kind.base, *sizes)
                name = self.scope.fresh("values", declared).name
                self.before[node] = s.Declare(declared, name, bare(node))
        return super().at(node, index)

    def once(self, node: s.Node) -> s.Node:
        if node not in self.before:
            if self._is_cheap(node) or not self.scope.kind(node).known:
                return node
            self.before[node] = self.declaration("shared", node)
        return s.Name(self.before[node].name)

    def _is_cheap(self, node: s.Node) -> bool:
        if isinstance(bare(node), s.Name):
            return True
        return not self.scope.rank(node) and not any(
            call.function not in SHAPE_FUNCTIONS
            and (self.scope.defines(call.function) or any(map(self.scope.rank, call.arguments)))
            for call in s.calls(node)
        )
