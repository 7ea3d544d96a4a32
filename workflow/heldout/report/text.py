"""Numbers, lists and users' names as they are written for a reader."""

import math
import re
from collections.abc import Iterable

from rich.cells import cell_len

from heldout.core import errors
from heldout.results.wording import nats

ABSENT, DOUBT_MARK = "–", "†"
_OPEN, _CLOSE = "\u2068", "\u2069"  # Unicode's marks of a piece of text that stands apart
_MAX_LISTED = 6  # a longer list buries its sentence
MAX_DECIMALS = 6  # past these, an exponent is easier to read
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


def difference(value: float, decimals: int) -> str:
    """Write an elpd, a difference or its error with the digits that the verdicts give it."""
    return nats(value, decimals).replace("-", "−") if math.isfinite(value) else number(value)


def beside(value: float, spread: float) -> str:
    """Write an estimate as closely as its spread warrants: to that one's second digit.

    >>> beside(579.0123, 0.13), beside(-12345.6, 250), beside(2.46e-7, 3e-8)
    ('579.01', '−12346', '2.46e-07')
    """
    if not (math.isfinite(value) and 0 < spread < math.inf):
        return significant(value)
    decimals = 1 - math.floor(math.log10(spread))
    if decimals <= MAX_DECIMALS and abs(value) < _SCIENTIFIC_FROM:
        return number(value, max(decimals, 0))
    return significant(value, max(decimals + 1 + math.floor(math.log10(abs(value) or spread)), 2))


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


def listing(items: Iterable[object], limit: int = _MAX_LISTED, last: str = "and") -> str:
    """Join items as prose.

    >>> listing("abc"), listing(range(9), limit=2)
    ('a, b and c', '0, 1 and 7 more')
    """
    words = [str(item) for item in items]
    if not 1 < len(words) <= limit:
        return errors.listing(words, limit)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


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
    return f"{_OPEN}{model}{_CLOSE}"


def unmarked(sentence: str) -> str:
    return with_names_as(sentence, r"\1")


def with_names_as(sentence: str, form: str) -> str:
    """Write each marked name as `form`, in which \\1 stands for it."""
    return re.sub(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}", form, sentence)


def quoted(sentence: str) -> str:
    return with_names_as(sentence, r"“\1”")
