"""Where the statements of a formatted program stand in the user's own file."""

import re
from difflib import SequenceMatcher

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r"#include[^\n]*")


def _statements(text: str) -> list[list[tuple[str, int]]]:
    """The words and the `;` of each piece that a `;` ends, with their lines."""
    text = _COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), text)
    pieces: list[list[tuple[str, int]]] = [[]]
    for number, line in enumerate(_INCLUDE.sub("include;", text).split("\n"), 1):
        for word in re.findall(r"\w+|;", line):
            pieces[-1].append((word, number))
            if word == ";":
                pieces.append([])
    return pieces[:-1]


def written_lines(written: str, formatted: str) -> tuple[int, ...]:
    """For each line of `formatted` that holds a statement, the line of `written` where it starts.

    A statement of an included file gets the line of its `#include`.

    >>> written_lines("model { // a;\\n\\n  a ~\\n b(); }", "model {\\n  a ~ b();\\n}")
    (0, 3, 0)
    """
    theirs, ours = _statements(written), _statements(formatted)
    old, new = ([tuple(word for word, _ in piece) for piece in side] for side in (theirs, ours))
    lines = [0] * (formatted.count("\n") + 1)
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    for _, start, stop, first, last in matcher.get_opcodes():
        for offset, piece in enumerate(ours[first:last]):
            match = theirs[max(0, min(start + offset, stop - 1))]
            line = piece[-1][1]
            length = sum(number == line for _, number in piece)
            lines[line - 1] = match[-min(length, len(match))][1]
    return tuple(lines)
