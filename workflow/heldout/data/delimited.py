"""Split a text file into lines of cells."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

import charset_normalizer

from heldout.core.errors import HeldoutError
from heldout.data.cells import MISSING, is_number
from heldout.data.layout import Line, Sheet, check_size, commonest, filled_lines

_SAMPLE_LINES = 200
_NO_SEPARATOR = "\x1f"


def read_text(content: bytes) -> str:
    # The least sampling makes the first encoding that fits win: judged by how natural the text
    # looks, a table in UTF-8 can lose to Windows-1252.
    decoded = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if decoded is None:
        raise HeldoutError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(decoded)


def read_delimited(content: bytes) -> Sheet:
    check_size((content.count(b"\n") - _SAMPLE_LINES) // 2)  # a blank line may follow each row
    text = re.sub(r"\r*\n|\r", "\n", read_text(content).replace("\0", ""))
    # Blank these lines, not remove them, so that messages keep the editor's line numbers.
    text = re.sub(r"^```\w*$", "", text, flags=re.MULTILINE)
    if declared := re.match(r'"?sep=(.)"?\n', text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _separator(text)
    lines = filled_lines(_split(text, separator, strict=True))
    # Unquoted decimal commas also give every row one cell more than the header.
    row_names = separator != "," or bool(re.search(r'^"[^"]*",.*\n"|\d\.\d|\n"1",', text, re.M))
    return Sheet(lines, separator, row_names)


def _split(text: str, separator: str, strict: bool = False) -> Iterator[Line]:
    if separator == " ":
        text = re.sub(r"^ +| +$", "", text, flags=re.MULTILINE)
    else:
        text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
        text = re.sub(r"^[^\S\n]+$", "", text, flags=re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            yield Line(number, [cell.strip() for cell in cells])
            number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise HeldoutError(
                f"line {number} has a quote out of place ({error}). Close the quote, "
                'and write one inside a value as "".'
            ) from None


def _separator(text: str) -> str:
    """The separator that gives most lines the same number of cells."""
    head = "".join(islice(filter(str.strip, io.StringIO(text)), _SAMPLE_LINES))
    if _is_one_column_of_numbers(head.splitlines()):
        return _NO_SEPARATOR
    scores = {}
    for separator in "\t;,|":
        widths = [len(line.cells) for line in _split(head, separator) if any(line.cells)]
        if (width := commonest(widths)) > 1:
            scores[separator] = widths.count(width)
    if scores:
        return max(scores, key=lambda separator: scores[separator])
    header, *rest = [len(line.cells) for line in _split(head, " ")] or [0]
    width = commonest(rest)
    has_row_names = width == header + 1 and (head.startswith('"') or "\n1 " in head)
    return " " if width > 1 and (width == header or has_row_names) else _NO_SEPARATOR


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """Under a single name, 1,5 is one number with a decimal comma."""
    lines = [line.strip() for line in lines]
    start = next((i for i, line in enumerate(lines) if is_number(line)), 0)
    values = [line for line in lines[start:] if line not in MISSING]
    if start == 0 or not all(map(is_number, values)):
        return False
    if re.search(r"[,;\t|]", re.sub(r'"[^"]*"', "", lines[start - 1])):
        return False
    if len(values) > 2 and all(line.startswith(f"{i},") for i, line in enumerate(values, 1)):
        raise HeldoutError(
            f"'{values[0]}' could be a number with a decimal comma, or a row name and a value. "
            "Use decimal points, or give the column of row names a header."
        )
    return not any(" " in line for line in values)
