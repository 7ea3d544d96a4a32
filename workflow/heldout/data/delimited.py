"""Split a text file into lines of cells."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

from charset_normalizer import from_bytes

from heldout.config.settings import TableOptions
from heldout.core.errors import HeldoutError
from heldout.data.cells import MISSING, is_number
from heldout.data.layout import SAMPLE_LINES, Line, Sheet, check_size, commonest, filled_lines

_SEPARATORS = "\t;,|"  # a tie goes to the first, as values hold commas more often than tabs
_BY_NAME = {"tab": "\t", "space": " "}
_NO_SEPARATOR = "\x1f"


def read_text(content: bytes) -> str:
    # With the least sampling, the first encoding that fits wins. Judged by how natural the text
    # looks, short tables in UTF-8 and in Windows-1252 would be taken for each other.
    text = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if text is None:
        raise HeldoutError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(text)


def read_delimited(content: bytes, options: TableOptions) -> Sheet:
    check_size((content.count(b"\n") - SAMPLE_LINES) // 2)  # a blank line may follow each row
    # Fixed-width exports pad with NULs, and Python's csv on Windows doubles the \r.
    text = read_text(content).replace("\0", "").replace("\r\r\n", "\n")
    raw = [line.strip(" ") if line.strip() else "\n" for line in io.StringIO(text, newline=None)]
    separator: str | None = options.separator
    if raw and len(first := raw[0].strip('"\n')) == len("sep=;") and first.startswith("sep="):
        separator, raw[0] = separator or first[-1], "\n"  # Excel's way to declare it
    above_header = min(max(0, (options.header or 1) - 1), len(raw))
    raw[:above_header] = ["\n"] * above_header  # a title says nothing of separators or quotes
    separator = separator or _separator(list(islice(filter(str.strip, raw), SAMPLE_LINES)), options)
    lines = filled_lines(_split(raw, _BY_NAME.get(separator, separator), strict=True))
    # Rows that are one cell longer than the header have R's row names, or unquoted decimal commas.
    is_quoted = '\n"1",' in text or text.count('\n"') >= len(lines) - 1
    points = ("." in cell and is_number(cell) for line in lines for cell in line.cells)
    row_names = separator != "," or options.decimal == "." or is_quoted or any(points)
    return Sheet(lines, separator, row_names)


def _split(raw: list[str], separator: str, strict: bool = False) -> Iterator[Line]:
    # The csv module takes padding before a cell, but not after a quote or at the end of a line.
    padding = re.compile(
        " +$" if separator == " " else rf'(?<=") +(?=[{re.escape(separator)}\n]|$)'
    )
    unpadded = (padding.sub("", line) for line in raw)
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=strict)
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


def _separator(head: list[str], options: TableOptions) -> str:
    """The separator that gives most lines the same number of cells."""
    if _is_one_column([line.strip() for line in head], options.decimal):
        return _NO_SEPARATOR
    widths = {s: [len(c) for _, c in _split(head, s) if any(c)] for s in _SEPARATORS}
    if fitting := [s for s in _SEPARATORS if commonest(widths[s]) > 1]:
        return max(fitting, key=lambda s: widths[s].count(commonest(widths[s])))
    # Labels hold spaces too, so the first line must agree with the rest.
    header, *rest = [len(line.cells) for line in _split(head, " ")] or [0]
    has_row_names = any(line.startswith("1 ") for line in head[1:]) or "".join(head)[:1] == '"'
    width = commonest(rest)
    return " " if width > 1 and width in (header, header + has_row_names) else _NO_SEPARATOR


def _is_one_column(lines: list[str], decimal: str | None) -> bool:
    """Under a single name, 1,5 is one number with a decimal comma."""
    start = next((i for i, line in enumerate(lines) if is_number(line)), 0)
    values = [line for line in lines[start:] if line.strip('"') not in MISSING]
    if not all(is_number(line) and " " not in line for line in values):
        return False
    if not start:
        return decimal == ","
    if any(len(cells) > 1 for s in _SEPARATORS for _, cells in _split([lines[start - 1]], s)):
        return False
    counts_up = len(values) > 2 and all(v.startswith(f"{i},") for i, v in enumerate(values, 1))
    if counts_up and not decimal:
        raise HeldoutError(
            f"'{values[0]}' could be a number with a decimal comma, or a row name and a value. "
            'Set `decimal: ","` for the first, or `decimal: "."` for the second.'
        )
    return not (counts_up and decimal == ".")
