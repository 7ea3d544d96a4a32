"""Parse an expression, written as in R or Python, into a tree."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.data.table import Table

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NAME = re.compile(r"[^\W\d][\w.]*|`[^`]+`")
_TOKEN = re.compile(
    rf"""{_NUMBER.pattern}|{_NAME.pattern}|"[^"]*"|'[^']*'|\*\*|%/?%|//|&&|\|\||[<>=!]=|\S"""
)
_SYNONYMS = {"**": "^", "and": "&", "&&": "&", "or": "|", "||": "|", "not": "!"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# Loosest first, as in R's ?Syntax. Python's own % and // bind as they do in Python.
_PRECEDENCE = [("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/", "%", "//"), ("%%", "%/%")]
_CONSTANTS = {"pi": math.pi, "TRUE": 1.0, "True": 1.0, "true": 1.0}
_CONSTANTS |= {"FALSE": 0.0, "False": 0.0, "false": 0.0}


@dataclass(frozen=True)
class Expression:
    """A column, a constant, a function's call, or operators between the `arguments`."""

    column: str = ""
    constant: float | str | None = None
    function: str = ""
    operators: tuple[str, ...] = ()
    arguments: tuple["Expression", ...] = ()

    def __str__(self) -> str:
        if self.function:
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        if self.operators:
            first, *others = (node.operand for node in self.arguments)
            return " ".join([first, *map("{} {}".format, self.operators, others)])
        if isinstance(self.constant, float):
            return f"{self.constant:.15g}"
        return self.column or f'"{self.constant}"'

    @property
    def operand(self) -> str:
        """Its text beside an operator."""
        return f"({self})" if self.operators else str(self)

    def walk(self, skip: Collection[str] = ()) -> Iterator["Expression"]:
        yield self
        for argument in () if self.function in skip else self.arguments:
            yield from argument.walk(skip)

    def columns(self, skip: Collection[str] = ()) -> set[str]:
        """The columns that are used outside calls of the functions in `skip`."""
        return {node.column for node in self.walk(skip) if node.column}

    def depth(self) -> int:
        return 1 + max((argument.depth() for argument in self.arguments), default=0)


def parse(text: str, table: Table) -> Expression:
    """The tree of `text`, in which every column is a real header of the table."""
    if len(text) > limits.MAX_EXPRESSION_CHARACTERS:
        raise _too_large(text, f"is longer than {limits.MAX_EXPRESSION_CHARACTERS:,} characters")
    text = unicodedata.normalize("NFC", text)
    text = text if text in table.columns else text.strip()
    if text in table.columns:
        if _NUMBER.fullmatch(text):
            raise HeldoutError(
                f"{text} is both a number and a column of {table.path.name}. Write "
                f'"`{text}`" for the column, or ({text}) for the number.'
            )
        return Expression(column=text)
    try:
        tree = _ExpressionParser(text, table).until("")
    except (SyntaxError, RecursionError):
        # Only words may match loosely: a broken `y +` must not become the column y.
        if re.fullmatch(r"\w[\w. ]*(\([\w /%]*\))?", text) and (header := table.resolve(text)):
            return Expression(column=header)
        raise HeldoutError(f"Cannot read the expression '{text}'. {_advice(text)}") from None
    if tree.depth() > limits.MAX_EXPRESSION_DEPTH:
        raise _too_large(text, f"nests more than {limits.MAX_EXPRESSION_DEPTH} operations")
    for name in sorted(tree.columns()):
        table.header(name)
    return tree


def quoted(header: str) -> str:
    """The expression for a column: its header, which needs backticks only if it is a number."""
    return f"`{header}`" if _NUMBER.fullmatch(header) else header


def _too_large(text: str, how: str) -> HeldoutError:
    return HeldoutError(f"The expression '{text[:40]}...' {how}. Make it a column of the table.")


def _advice(text: str) -> str:
    if text.count("(") != text.count(")"):
        return "Its brackets do not match. In a YAML list, put quotes around one that has a comma."
    if "=" in _TOKEN.findall(text):
        return "Compare with ==, and give arguments without names."
    return "Use columns, numbers and functions, with backticks around a name such as `Air Flow`."


class _ExpressionParser:
    def __init__(self, text: str, table: Table) -> None:
        self.table = table
        # The next token is the last, and "" is the end of the text.
        self.tokens = ["", *(_SYNONYMS.get(token, token) for token in _TOKEN.findall(text)[::-1])]

    def until(self, end: str) -> Expression:
        node = self._chain(0)
        if self.tokens.pop() != end:
            raise SyntaxError
        return node

    def _take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def _chain(self, level: int) -> Expression:
        if level == len(_PRECEDENCE):
            return self._factor()
        operators, operands = [], [self._chain(level + 1)]
        while operator := self._take(*_PRECEDENCE[level]):
            operators.append(operator)
            operands.append(self._chain(level + 1))
        return _joined(operators, *operands) if operators else operands[0]

    def _factor(self) -> Expression:
        if self._take("!"):
            return _joined(
                ["=="], self._chain(_PRECEDENCE.index(COMPARISONS)), Expression(constant=0.0)
            )
        if sign := self._take("+", "-"):
            return _joined(["*"], Expression(constant=float(f"{sign}1")), self._factor())
        base = self._atom()
        return _joined(["^"], base, self._factor()) if self._take("^") else base

    def _atom(self) -> Expression:
        token = self.tokens.pop()
        if token == "(":
            return self.until(")")
        if _NUMBER.fullmatch(token):
            return Expression(constant=float(token))
        if len(token) > 1 and token[0] in "\"'":
            return Expression(constant=token[1:-1])
        if not _NAME.fullmatch(token):
            raise SyntaxError
        name = token.strip("`")
        if self._take("("):
            arguments = []
            while not self._take(")"):
                arguments.append(self._chain(0))
                if not self._take(",") and self.tokens[-1] != ")":
                    raise SyntaxError
            return Expression(function=name, arguments=tuple(arguments))
        constant = (self.table.json or {}).get(name, _CONSTANTS.get(token))
        if name not in self.table.columns and isinstance(constant, int | float):
            return Expression(constant=float(constant))
        return Expression(column=self.table.resolve(name) or name)


def _joined(operators: list[str], *operands: Expression) -> Expression:
    return Expression(operators=tuple(operators), arguments=operands)
