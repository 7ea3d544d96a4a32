"""Parse the text that stanc has already accepted and formatted, so no error recovery is needed."""

import re
import sys
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.language import syntax as s

_TOKEN = re.compile(
    r"""\s*("[^"]*"
    | (?<=[\w\])])\.\d+                      # a tuple's member
    | (?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][+-]?\d+)?i?
    | \w+
    | \.[*/]= | %/% | \.[*/^] | [-+*/<>=!]= | && | \|\| | \S)""",
    re.VERBOSE,
)
# The Stan Reference Manual's table of operator precedence, loosest first.
_LEVELS = ["||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "\\ %/%", "prefix", "^ .^"]
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", ".*=", "./="}
_TYPES = {
    *("array", "tuple", "int", "real", "complex", "vector", "row_vector", "matrix"),
    *("complex_vector", "complex_row_vector", "complex_matrix"),
    *(s.VECTOR_TYPES | s.SQUARE_TYPES | s.MATRIX_TYPES),
}
_PAIRS = {"(": ")", "[": "]", "{": "}"}
_FRAMES_A_LEVEL = 12  # of Python's stack, in the pass that takes the most for a level of the tree


def parse_program(text: str, lines: Sequence[int] = ()) -> s.Program:
    """`lines` gives each line of the text its number in the user's own file."""
    # Passes over the tree recurse, and each term of a sum or `else if` is one level deeper.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_A_LEVEL * limits.MAX_NESTING))
    with suppress(RecursionError):
        program = _Parser(text, lines).program()
        if s.depth(program) <= limits.MAX_NESTING:
            return program
    raise HeldoutError(
        f"a statement of the program has more than {limits.MAX_NESTING:,} terms or levels of "
        "nesting, which is past the limit. Split it, or write it as a loop."
    )


def parse_statements(text: str) -> s.Body:
    return _Parser(f"{{{text}}}").body()


class _Parser:
    def __init__(self, text: str, lines: Sequence[int] = ()) -> None:
        self.text, self.lines = text, lines
        self.line_ends = [match.start() for match in re.finditer("\n", text)]
        self.matches = list(_TOKEN.finditer(text))
        self.tokens = [match[1] for match in self.matches] + [""]
        self.position = 0

    @property
    def next(self) -> str:
        return self.tokens[self.position]

    def take(self, expected: str | None = None) -> str:
        token = self.next
        if not token or expected not in (None, token):
            near = " ".join(self.tokens[max(0, self.position - 8) : self.position + 4])
            raise HeldoutError(f"heldout cannot read this Stan syntax: ... {near} ...")
        self.position += 1
        return token

    def skip(self, token: str) -> bool:
        found = self.next == token
        self.position += found
        return found

    def program(self) -> s.Program:
        blocks: dict[str, Any] = {}
        while self.next:
            name = self.take()
            if self.next != "{":
                name += f"_{self.take()}"
            blocks[name] = self.functions() if name == "functions" else self.body()
        return s.Program(**blocks)

    def functions(self) -> s.Body:
        self.take("{")
        found = []
        while not self.skip("}"):
            start = self.position
            while self.next not in ("{", ";"):
                self.take()
            found.append(self.function(start, self.position))
        return tuple(found)

    def function(self, start: int, stop: int) -> s.Function:
        # Read backwards: tuple types put brackets and commas on both sides of the name.
        arguments: list[str] = []
        depth = 0
        for position in reversed(range(start, stop)):
            token, before = self.tokens[position], self.tokens[position - 1]
            depth += (token in ")]") - (token in "([")
            if depth == 0:
                break
            if depth == 1 and token in ",)" and before != "(":
                arguments.insert(0, before)
        signature = self.text[self.matches[start].start(1) : self.matches[stop - 1].end()]
        body = None if self.skip(";") else self.body()
        return s.Function(" ".join(signature.split()), before, tuple(arguments), body)

    def body(self) -> s.Body:
        if not self.starts_block():
            return self.statement()
        self.take("{")
        statements: list[s.Node] = []
        while not self.skip("}"):
            statements += self.statement()
        return tuple(statements)

    def statement(self) -> s.Body:
        """No, one or (for `real a, b;`) several statements."""
        if self.skip(";"):
            return ()
        start = self.position
        if self.next in _TYPES:
            return self.located(self.declaration(), start)
        if self.skip("profile"):
            self.enclosed()
        if self.starts_block():
            return (s.Block(self.body()),)
        if self.skip("if"):
            return (s.If(self.enclosed(), self.body(), self.body() if self.skip("else") else ()),)
        if self.skip("while"):
            return (s.While(self.enclosed(), self.body()),)
        if self.skip("for"):
            self.take("(")
            variable = self.take()
            self.take("in")
            over = self.index()
            self.take(")")
            return (s.For(variable, over, self.body()),)
        statement = self.simple_statement()
        self.take(";")
        return self.located((statement,), start)

    def located(self, statements: s.Body, start: int) -> s.Body:
        """The statements with their origin: the tokens from `start` to the last one taken."""
        first, last = self.matches[start].start(1), self.matches[self.position - 1].end()
        line = bisect(self.line_ends, first)
        text = " ".join(self.text[first:last].split())
        origin = s.Origin(self.lines[line] if self.lines else line + 1, text)
        return tuple(replace(statement, origin=origin) for statement in statements)

    def starts_block(self) -> bool:
        """`{a, b}[1] ~ normal(0, 1);` opens as a block does, but holds no `;` and no `{}`."""
        depth = 0
        for position in range(self.position, len(self.tokens) - 1):
            token = self.tokens[position]
            depth += (token == "{") - (token == "}")
            if depth <= 0:
                break
            if token == ";" or (token, self.tokens[position + 1]) == ("{", "}"):
                return True
        return False

    def simple_statement(self) -> s.Node:
        if self.next in ("break", "continue", "return"):
            return s.Command(self.take(), None if self.next == ";" else self.expression())
        left = self.expression()
        if self.next in _ASSIGNMENTS:
            return s.Assign(left, self.take(), self.expression())
        if not self.skip("~"):
            return s.Command("", left)
        distribution = s.Call(self.take(), self.items("("))
        if not self.skip("T"):
            return s.Tilde(left, distribution)
        self.take("[")
        low = None if self.next == "," else self.expression()
        self.take(",")
        high = None if self.next == "]" else self.expression()
        self.take("]")
        return s.Tilde(left, distribution, s.Range(low, high))

    def declaration(self) -> s.Body:
        kind = self.type()
        found = []
        while True:
            found.append(
                s.Declare(kind, self.take(), self.expression() if self.skip("=") else None)
            )
            if self.take() == ";":
                return tuple(found)

    def type(self) -> s.Type:
        dims = self.items("[") if self.skip("array") else ()
        base = self.take()
        members = []
        bounds: dict[str, Any] = {}
        if base == "tuple":
            while self.take() != ")":
                if self.next != ")":
                    members.append(self.type())
        elif self.next == "<":
            while self.take() != ">":
                key = self.take()
                self.take("=")
                bounds[key] = self.binary(_PRECEDENCE["+"])
        sizes = self.items("[") if self.next == "[" else ()
        return s.Type(base, dims, sizes, members=tuple(members), **bounds)

    def enclosed(self) -> s.Node:
        return self.items("(")[0]

    def items(self, opening: str) -> tuple[s.Node, ...]:
        self.take(opening)
        found = []
        while not self.skip(_PAIRS[opening]):
            found.append(self.index())
            if self.next != _PAIRS[opening]:
                self.take()  # a comma, or a density's bar
        return tuple(found)

    def index(self) -> s.Node:
        low = None if self.next in (":", ",") else self.expression()
        if not self.skip(":") and low:
            return low
        return s.Range(low, None if self.next in (",", "]") else self.expression())

    def expression(self) -> s.Node:
        condition = self.binary(1)
        if not self.skip("?"):
            return condition
        then = self.expression()
        self.take(":")
        return s.Ternary(condition, then, self.expression())

    def binary(self, least: int) -> s.Node:
        left: s.Node
        if self.next in ("-", "+", "!"):
            left = s.Prefix(self.take(), self.binary(_PRECEDENCE["prefix"]))
        else:
            left = self.postfix()
        while (level := _PRECEDENCE.get(self.next, 0)) >= least:
            right_to_left = level == _PRECEDENCE["^"]
            left = s.Binary(left, self.take(), self.binary(level + (not right_to_left)))
        return left

    def postfix(self) -> s.Node:
        node = self.primary()
        while True:
            if self.next == "[":
                node = s.Index(node, self.items("[") or (s.Range(None, None),))
            elif self.next == "'" or re.fullmatch(r"\.\d+", self.next):
                node = s.Postfix(node, self.take())
            else:
                return node

    def primary(self) -> s.Node:
        if self.next in _PAIRS:
            pair, items = self.next + _PAIRS[self.next], self.items(self.next)
            is_tuple_of_one = len(items) == 1 and self.tokens[self.position - 2] == ","
            return s.Brackets("(,)" if is_tuple_of_one else pair, items)
        token = self.take()
        if not token[0].isalpha():
            return s.Literal(token)
        return s.Call(token, self.items("(")) if self.next == "(" else s.Name(token)
