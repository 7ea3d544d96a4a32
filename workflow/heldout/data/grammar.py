"""Parse an expression, written as in R or Python, into a Python syntax tree that is never run."""

import ast
import re
import unicodedata

from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.data.table import Table

_TOKEN = re.compile(
    r"""\s*(?: (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    | (?P<name>[^\W\d][\w.]*) | `(?P<quoted>[^`]+)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<operator>\*\*|%/%|%%|//|&&|\|\||[<>=!]=|[-+*/^%<>!&|(),]) )""",
    re.VERBOSE,
)
# Python's own ^, & and | bind in another order than R's, so they are replaced before parsing.
_OPERATORS = {"^": "**", "%%": "%", "%/%": "//", "!": "not"}
_OPERATORS |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_CONSTANTS = {"pi": 3.141592653589793, "TRUE": 1.0, "True": 1.0, "true": 1.0}
_CONSTANTS |= {"FALSE": 0.0, "False": 0.0, "false": 0.0}


def parse(text: str, table: Table) -> ast.expr:
    """The tree of `text`. Every `Name` outside a call's head is a real header of the table."""
    if len(text) > limits.MAX_EXPRESSION_CHARACTERS:
        raise HeldoutError(
            f"The expression '{text[:40]}...' is longer than "
            f"{limits.MAX_EXPRESSION_CHARACTERS:,} characters. Make it a column of the table."
        )
    text = unicodedata.normalize("NFC", text)
    for whole in (text, text.strip()):
        if whole in table.columns:
            if _is_number(whole):
                raise HeldoutError(
                    f"{whole} is both a number and a column of {table.path.name}. Write "
                    f'"`{whole}`" for the column, or ({whole}) for the number.'
                )
            return ast.Name(whole)
    try:
        source, names = _translate(text.strip())
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        # Only words may match loosely: a broken `y +` must not become the column y.
        if re.fullmatch(r"\w[\w. ]*(\([\w /%]*\))?", text.strip()) and (
            header := table.resolve(text)
        ):
            return ast.Name(header)
        raise HeldoutError(f"Cannot read the expression '{text}'. {_advice(text)}") from None
    return _resolved(tree, names, table, text, depth=1)


def quoted(header: str) -> str:
    """The expression for a column: its header, which needs backticks only if it is a number."""
    return f"`{header}`" if _is_number(header) else header


def _is_number(text: str) -> bool:
    token = _TOKEN.fullmatch(text)
    return token is not None and token.lastgroup == "number"


def _advice(text: str) -> str:
    if text.count("(") != text.count(")"):
        return "Its brackets do not match. In a YAML list, put quotes around one that has a comma."
    if re.search(r"(?<![<>=!])=(?!=)", text):
        return "Compare with ==, and give arguments without names."
    return "Use columns, numbers and functions, with backticks around a name such as `Air Flow`."


def _translate(text: str) -> tuple[str, dict[str, str]]:
    """Python source with a placeholder for each name, since a column may be called `class`."""
    words, names, position = [], {}, 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None or token.lastgroup is None:
            raise SyntaxError
        kind, word, position = token.lastgroup, token[token.lastgroup], token.end()
        if kind == "operator" or (kind == "name" and word in ("and", "or", "not")):
            words.append(_OPERATORS.get(word, word))
        elif kind == "number":
            words.append(word if not word.isdecimal() else f"{word}.0")
        elif kind == "text":
            words.append(f"({word[1:-1]!r})")
        else:
            words.append(f"{kind}{position}")
            names[words[-1]] = word
    return " ".join(words), names


def _resolved(
    node: ast.expr, names: dict[str, str], table: Table, text: str, depth: int
) -> ast.expr:
    if depth > limits.MAX_EXPRESSION_DEPTH:
        raise HeldoutError(
            f"The expression '{text[:40]}...' nests more than {limits.MAX_EXPRESSION_DEPTH} "
            "operations. Make it a column of the table."
        )

    def below(child: ast.expr) -> ast.expr:
        return _resolved(child, names, table, text, depth + 1)

    match node:
        case ast.Constant():
            return node
        case ast.Name(id=placeholder):
            return _name(names[placeholder], placeholder.startswith("quoted"), table)
        case ast.UnaryOp():
            return ast.UnaryOp(node.op, below(node.operand))
        case ast.BinOp():
            return ast.BinOp(below(node.left), node.op, below(node.right))
        case ast.BoolOp():
            return ast.BoolOp(node.op, [below(value) for value in node.values])
        case ast.Compare():
            return ast.Compare(below(node.left), node.ops, [below(c) for c in node.comparators])
        case ast.Call(func=ast.Name(id=placeholder), keywords=[]):
            return ast.Call(ast.Name(names[placeholder]), [below(a) for a in node.args], [])
    raise HeldoutError(f"Cannot read the expression '{text}'. {_advice(text)}")


def _name(name: str, in_backticks: bool, table: Table) -> ast.expr:
    if name not in table.columns:
        if isinstance(scalar := (table.json or {}).get(name), int | float):
            return ast.Constant(float(scalar))
        if name in _CONSTANTS and not in_backticks:
            return ast.Constant(_CONSTANTS[name])
    return ast.Name(table.header(name))
