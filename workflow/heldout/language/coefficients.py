"""Which input each coefficient multiplies, where the program's text leaves no doubt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from heldout.language import syntax as s
from heldout.language.flow import root

_PRODUCTS = ("*", ".*", "/", "./")
_WHOLE = s.Range(None, None)


def coefficient_inputs(program: s.Program, inputs: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """By CmdStan's column. One that multiplies several things is left out.

    `inputs` names the columns of each data variable whose first dimension is the table's rows.
    """
    reader, uses = _Reader(program, inputs), defaultdict(set)
    for column, text in reader.uses(s.Block(program.transformed_parameters + program.model)):
        uses[column].add(text)
    return {column: texts.pop() for column, texts in uses.items() if len(texts) == 1}


def _is_product(node: s.Node) -> bool:
    return isinstance(node, s.Binary) and node.operator in _PRODUCTS


def _factors(node: s.Node) -> list[tuple[str, s.Node]]:
    """Each with the operator before it. Brackets end a product."""
    factors = []
    while isinstance(node, s.Binary) and _is_product(node):
        factors.append((node.operator[-1], node.right))
        node = node.left
    return [("*", node), *reversed(factors)]


class _Reader:
    def __init__(self, program: s.Program, inputs: Mapping[str, Sequence[str]]) -> None:
        self.inputs = inputs
        data = s.declarations(program.data + program.transformed_data)
        drawn = s.declarations(program.parameters + program.transformed_parameters)
        self.data = {name: len(declared.type.shape) for name, declared in data.items()}
        self.drawn = {name: len(declared.type.shape) for name, declared in drawn.items()}
        self.shapes = {name: declared.type.shape for name, declared in drawn.items()}
        self.counters: dict[str, set[s.Node]] = {}  # what each loop's variable runs over
        for node in s.walk(*program.transformed_parameters, *program.model):
            if isinstance(node, s.For):
                self.counters.setdefault(node.variable, set()).add(node.over)

    def uses(self, block: s.Node) -> Iterator[tuple[str, str]]:
        inner = {id(n.left) for n in s.walk(block) if isinstance(n, s.Binary) and _is_product(n)}
        for node in s.walk(block):
            if _is_product(node) and id(node) not in inner:
                factors = _factors(node)
                yield from self._of_scalar(factors)
                if [operator for operator, _ in factors] == ["*", "*"]:
                    yield from self._of_vector(factors[0][1], factors[1][1])
            elif isinstance(node, s.Call) and node.function == "dot_product":
                yield from self._of_vector(*node.arguments)
            elif (
                isinstance(node, s.Call) and "_glm" in node.function and node.function[:3] != "cat"
            ):
                given = node.arguments[node.function.endswith(s.CONDITIONAL_SUFFIXES) :]
                given = given[node.function.startswith("binomial") :]
                at = 1 if node.function.startswith("ordered") else 2
                if len(given) > at:
                    yield from self._of_vector(given[0], given[at])

    def _of_vector(self, first: s.Node, second: s.Node) -> Iterator[tuple[str, str]]:
        """`X * b`, `X[n] * b`, `b' * X[n]` and `X[n, k] * b[k]`."""
        for matrix, vector in ((first, second), (second, first)):
            # `b' * X` and `X' * b` sum over the rows, unless X is a single row.
            if not _indices(_untransposed(matrix)) and (
                matrix is second or _untransposed(matrix) is not matrix
            ):
                continue
            matrix, vector = _untransposed(matrix), _untransposed(vector)
            if any(isinstance(node, s.Postfix) for node in s.walk(matrix)):
                continue  # `X'[k]` is a column
            name, texts = root(vector) or "", self.inputs.get(root(matrix) or "", ())
            if self.drawn.get(name) != 1 or self.data.get(root(matrix) or "") != 2:
                continue
            across, along = _indices(matrix)[1:], _indices(vector)
            whole = across in ((), (_WHOLE,)) and not along
            every = {s.Range(s.Literal("1"), self.shapes[name][0])}
            in_step = across == along and [self.counters.get(str(i)) for i in along] == [every]
            if whole or in_step:
                yield from ((f"{name}.{k}", text) for k, text in enumerate(texts, 1))

    def _of_scalar(self, factors: list[tuple[str, s.Node]]) -> Iterator[tuple[str, str]]:
        """One coefficient, and otherwise only data, of which some has a value for each row."""
        own = [i for i, (_, node) in enumerate(factors) if self._column(node)]
        if len(own) != 1 or factors[own[0]][0] != "*":
            return
        rest = factors[: own[0]] + factors[own[0] + 1 :]
        read = s.names(*(node for _, node in rest))
        if read <= self.data.keys() | self.counters.keys() and any(map(self.data.get, read)):
            alone = len(rest) == 1 and rest[0][0] == "*"
            text = " ".join(f"{sign} {self._written(node, alone)}" for sign, node in rest)
            text = text[2:] if text[0] == "*" else f"1 {text}"
            yield self._column(factors[own[0]][1]), text

    def _column(self, node: s.Node) -> str:
        """CmdStan's name for `b` or `b[2]`; empty for anything else."""
        name, indices = root(node) or "", _indices(node)
        if self.drawn.get(name) == len(indices) and all(str(i).isdigit() for i in indices):
            return ".".join([name, *map(str, indices)])
        return ""

    def _written(self, node: s.Node, alone: bool = False) -> s.Node:
        """With the table's own names in place of the data variables."""
        if alone and isinstance(node, s.Brackets) and node.pair == "()":
            node = node.items[0]
        name, indices = root(node) or "", _indices(node)
        by_row = not indices or indices[0] == _WHOLE or str(indices[0]) in self.counters
        texts, text = self.inputs.get(name, ()), ""
        if by_row and self.data.get(name) == 1:
            text = texts[0] if texts else name
        elif by_row and len(indices) == 2 and str(indices[1]).isdigit():
            text = "".join(texts[int(str(indices[1])) - 1 :][:1])
        if text:
            return s.Literal(text if alone or text.isidentifier() else f"({text})")
        return s.map_children(node, self._written)


def _untransposed(node: s.Node) -> s.Node:
    return node.base if isinstance(node, s.Postfix) else node


def _indices(node: s.Node) -> tuple[s.Node, ...]:
    """Those of `x[i, j]` and of `x[i][j]`."""
    return (*_indices(node.base), *node.indices) if isinstance(node, s.Index) else ()
