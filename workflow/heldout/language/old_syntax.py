"""Update the forms that Stan 2.33 removed, where their meaning is certain.

stanc no longer parses them, so this works on tokens. Every line stays where it was.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from heldout.language import syntax as s

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"|#[^\n]*', re.DOTALL)
_TOKEN = re.compile(rf"{_COMMENT_OR_STRING.pattern}|\s+|\w+|<-|.", re.DOTALL)
_INCLUDE = re.compile(r"""#include\s+["<']?([^\s"'>]+)["'>]?(.*)""")
_TYPES = {
    *("int", "real", "complex", "vector", "row_vector", "matrix"),
    *("complex_vector", "complex_row_vector", "complex_matrix"),
    *(s.VECTOR_TYPES | s.SQUARE_TYPES),
}
_BEFORE_STATEMENT = {";", "{", "}", ")", "else"}
_SCALARS = {"int", "real", "complex"}
_RENAMED = {
    "binomial_coefficient_log": "lchoose",
    "cov_exp_quad": "gp_exp_quad_cov",
    "get_lp": "target",
    "increment_log_prob": "target += ",
    "multiply_log": "lmultiply",
}
_CDFS = {"_cdf_log": "_lcdf", "_ccdf_log": "_lccdf"}


@dataclass(frozen=True)
class _Call:
    name: int  # positions among the tokens
    commas: list[int]
    close: int


def update_syntax(text: str, densities: Mapping[str, str]) -> str:
    """`densities` gives the suffix of each built-in distribution, such as `_lpdf`.

    >>> update_syntax("int y[N]; # counts", {})
    'array[N] int y; // counts'
    """
    updater = _Updater(text)
    updater.update_calls(densities)
    updater.update_assignments()
    updater.update_arrays()  # last, since it moves the sizes and any calls in them
    return "".join(map(str.__add__, updater.gaps, updater.new))


def with_includes(text: str, *folders: Path) -> tuple[str, dict[str, bytes]]:
    """The text with each included file on the line of its `#include`, and these files by name.

    An `#include` that cannot be followed stays, for stanc to report.
    """
    files: dict[str, bytes] = {}

    def expanded(text: str, within: tuple[str, ...]) -> str:
        def change(found: re.Match[str]) -> str:
            if not (include := _INCLUDE.match(found[0])):
                return " " if within and not found[0].startswith('"') else found[0]
            name = include[1].lstrip("/")
            path = next(filter(Path.is_file, (folder / name for folder in folders)), None)
            if name in within or not path:
                return found[0]
            files[name] = path.read_bytes()
            inner = expanded(files[name].decode("utf-8-sig", "replace"), (*within, name))
            return " ".join(inner.splitlines()) + expanded(include[2], within)

        return _COMMENT_OR_STRING.sub(change, text)

    return expanded(text, ()), files


class _Updater:
    def __init__(self, text: str) -> None:
        self.old: list[str] = []
        self.gaps = [""]  # the space and comments before each token
        for token in _TOKEN.findall(text):
            if token.startswith("#") and not _INCLUDE.match(token):
                self.gaps[-1] += f"//{token[1:]}"
            elif token.isspace() or token.startswith(("//", "/*", "#")):
                self.gaps[-1] += token
            else:
                self.old.append(token)
                self.gaps.append("")
        self.old.append("")
        self.new = list(self.old)
        self.closes: dict[int, int] = {}
        opened: list[int] = []
        for position, token in enumerate(self.old):
            if token in ("(", "[", "{"):
                opened.append(position)
            elif token in (")", "]", "}") and opened:
                self.closes[opened.pop()] = position

    def token(self, position: int) -> str:
        return self.old[position] if 0 <= position < len(self.old) else ""

    def after(self, position: int) -> int:
        """The position past this token, or past all that it opens."""
        return self.closes.get(position, position) + 1

    def find(self, position: int, *wanted: str) -> int:
        """The first of these tokens that no bracket from here on encloses."""
        while self.token(position) not in (*wanted, ";", ""):
            position = self.after(position)
        return position

    def calls(self) -> list[_Call]:
        """With the definitions of functions, which look alike."""
        found = []
        for opening, close in self.closes.items():
            if self.old[opening] == "(" and self.token(opening - 1).isidentifier():
                commas = [opening]
                while (comma := self.find(commas[-1] + 1, ",", "|", ")")) < close:
                    commas.append(comma)
                found.append(_Call(opening - 1, commas[1:], close))
        return found

    def is_definition(self, call: _Call) -> bool:
        return self.token(call.name - 1) in (*_TYPES, "void", "]")

    def update_calls(self, densities: Mapping[str, str]) -> None:
        calls = self.calls()
        own = {self.old[call.name]: call for call in calls if self.is_definition(call)}
        renamed = _RENAMED | _probability_functions(densities)
        renamed = {old: new for old, new in renamed.items() if old not in own}
        renamed |= _probability_functions(self.own_densities(own))
        for call in calls:
            if self.token(call.name - 1) == "~":
                continue
            name = self.new[call.name] = renamed.get(self.old[call.name], self.old[call.name])
            if self.is_definition(call):
                continue
            if name.endswith(s.CONDITIONAL_SUFFIXES) and call.commas:
                self.new[call.commas[0]] = "|" if self.old[call.commas[0]] == "|" else " |"
            elif name in ("reject", "print") and self.token(call.close + 1) != ";":
                self.new[call.close] += ";"  # the first compiler did not ask for it
            elif name == "fabs" and name not in own:
                # `abs` of an integer is an integer, and would divide as one. A power is real.
                self.new[call.name], self.new[call.close] = "pow(abs", "), 1)"
            elif name == "if_else" and name not in own and len(call.commas) == 2:
                # It gave a real number even for two integers.
                parts = zip((call.name, *call.commas), ("(1.0 * (", ") ? (", ") : ("), strict=True)
                for position, text in parts:
                    self.new[position] = text
                self.new[call.close] = ")))"

    def own_densities(self, own: Mapping[str, _Call]) -> dict[str, str]:
        """The distributions that a `~` takes from a user's function named `..._log`."""
        sampled = {name for tilde, name in pairwise(self.old) if tilde == "~"}
        found = {}
        for name in sampled - {other[:-5] for other in own if other.endswith(("_lpdf", "_lpmf"))}:
            if call := own.get(f"{name}_log"):
                variate = self.old[call.name : (*call.commas, call.close)[0]]
                found[name] = "_lpmf" if "int" in variate else "_lpdf"
        return found

    def update_assignments(self) -> None:
        """`<-` is one only after the variable that begins a statement; `a<-1` may be a test."""
        starts = {
            position + 1 for position, token in enumerate(self.old) if token in _BEFORE_STATEMENT
        }
        for start in starts:
            position = start + 1
            while self.token(position) == "[":
                position = self.after(position)
            is_arrow = self.token(position) == "<-" and self.token(start).isidentifier()
            if is_arrow and self.token(self.find(position, ")", "]", "}", "~")) == ";":
                self.new[position] = "="

    def update_arrays(self) -> None:
        for start, base in enumerate(self.old):
            if base not in _TYPES:
                continue
            position = self.find(start + 1, ">") + 1 if self.token(start + 1) == "<" else start + 1
            if self.token(position) == "[" and self.token(position + 1) in (",", "]"):
                self.move_dimensions(position, start)  # `real[,] x` in a signature
                continue
            if base not in _SCALARS and self.token(position) == "[":
                position = self.after(position)
            is_array = self.token(position).isidentifier() and self.token(position + 1) == "["
            # With a second name, as in `real a[N], b;`, the meaning is not certain.
            if is_array and self.token(self.find(position, ",")) == ";":
                self.move_dimensions(position + 1, start)

    def move_dimensions(self, opening: int, start: int) -> None:
        span = range(opening, self.after(opening))
        dimensions = "".join(" " * bool(self.gaps[p]) + self.new[p] for p in span).strip()
        self.new[start] = f"array{dimensions} {self.new[start]}"
        for position in span:
            self.new[position] = ""
            self.gaps[position] = self.gaps[position] * ("\n" in self.gaps[position])
        if self.token(span.stop).isidentifier() and not self.gaps[span.stop]:
            self.gaps[span.stop] = " "


def _probability_functions(densities: Mapping[str, str]) -> dict[str, str]:
    return {
        name + old: name + new
        for name, suffix in densities.items()
        for old, new in ({"_log": suffix} | _CDFS).items()
    }
