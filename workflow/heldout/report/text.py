"""Numbers, lists and users' names as they are written for a reader."""

import math
import re
from collections.abc import Iterable

from rich.cells import cell_len

from heldout.core import errors

ABSENT = "–"
_OPEN, _CLOSE = "\u2068", "\u2069"  # Unicode's marks of a piece of text that stands apart
_MAX_LISTED = 6  # a longer list buries its sentence
_SCIENTIFIC_FROM = 1e7  # more digits than this cannot be taken in at a glance


def number(value: float, decimals: int = 1, *, signed: bool = False) -> str:
    """Write fixed decimals, with no sign on a value that rounds to zero.

    >>> number(-0.01), number(-2.26), number(3, signed=True), number(math.nan)
    ('0.0', '−2.3', '+3.0', '–')
    """
    if math.isnan(value):
        return ABSENT
    if math.isinf(value):
        digits = "∞"
    else:
        digits = (
            f"{abs(value):.{decimals}f}" if abs(value) < _SCIENTIFIC_FROM else f"{abs(value):.2e}"
        )
    if not digits.strip("0."):
        return digits
    return ("−" if value < 0 else "+" if signed else "") + digits


def small(value: float, decimals: int = 2) -> str:
    """Write an error or a weight, which must not pass for zero when it is not."""
    least = 10.0**-decimals
    return f"<{least:.{decimals}f}" if 0 < value < least else number(value, decimals)


def probability(value: float) -> str:
    return ">0.99" if value > 0.99 else small(value)


def significant(value: float, digits: int = 4, *, zeros: bool = False) -> str:
    """Write a value in the data's own units, whose size is not known beforehand."""
    if not math.isfinite(value) or 10 ** (digits - 1) <= abs(value) < _SCIENTIFIC_FROM:
        return number(value, 0)
    return ("−" if value < 0 else "") + format(abs(value), f"{'#' if zeros else ''}.{digits}g")


def integer(value: float | None) -> str:
    return ABSENT if value is None or not math.isfinite(value) else f"{round(value):,}"


def percent(share: float) -> str:
    if 0.99 < share < 1:
        return ">99%"
    return ABSENT if math.isnan(share) else f"{small(100 * share, 0)}%"


def counted(count: float, noun: str) -> str:
    return f"{integer(count)} {noun}{'' if count == 1 else 's'}"


def listing(items: Iterable[object], limit: int = _MAX_LISTED) -> str:
    """Join items as prose.

    >>> listing("abc"), listing(range(9), limit=2)
    ('a, b and c', '0, 1 and 7 more')
    """
    words = [str(item) for item in items]
    if not 1 < len(words) <= limit:
        return errors.listing(words, limit)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def one_line(text: str) -> str:
    """Drop control characters: they break XML and tables, and command a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+", " ", text)


def shortened(text: str, columns: int) -> str:
    """Cut out the middle, since related names tend to differ at one end."""
    text = one_line(text)
    if cell_len(text) <= columns:
        return text
    cuts = (f"{text[:keep]}…{text[-keep:]}" for keep in range(columns // 2, 0, -1))
    return next(cut for cut in cuts if cell_len(cut) <= columns and len(cut) <= len(text))


def wrapped(text: str, columns: int, indent: str = "") -> list[str]:
    """Wrap by columns: textwrap counts characters, and a CJK character takes two columns."""
    lines: list[str] = []
    for word in re.findall(r"\S+", one_line(text)):
        if lines and cell_len(f"{lines[-1]} {word}") <= columns:
            lines[-1] += f" {word}"
        else:
            lines.append((indent if lines else "") + shortened(word, columns - len(indent)))
    return lines


def named(model: str) -> str:
    """Mark a model's name within a sentence, where `subject` would read as a word."""
    return f"{_OPEN}{unmarked(model)}{_CLOSE}"


def unmarked(sentence: str, before: str = "", after: str = "") -> str:
    """Put `before` and `after` in place of the marks around each name."""
    return sentence.replace(_OPEN, before).replace(_CLOSE, after)


def quoted(sentence: str) -> str:
    return unmarked(sentence, "“", "”")
