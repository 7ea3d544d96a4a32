"""Find the table among the lines of a file: its header, its rows, and what is not data."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from heldout.config.settings import TableOptions
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.data.cells import MISSING, TypedColumn, is_number, typed_columns
from heldout.data.footers import is_note, is_summary

ROW_NAMES = "row_names"
MAX_TITLE_LINES = 50  # more than an instrument's or an agency's export puts above a table
SAMPLE_LINES = 4 * MAX_TITLE_LINES  # so that most of a sample is data, even under a long title
_FOOTER_ROWS = 3  # enough for a total, a mean and a standard deviation


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """Lines of text cells. `row_names` says whether a short header may mean R's row names."""

    lines: list[Line]
    separator: str = ","
    row_names: bool = False


def check_size(rows: int) -> None:
    if rows > limits.MAX_ROWS:
        raise HeldoutError(f"it has more than {limits.MAX_ROWS:,} rows, the limit. Use a subset.")


def filled_lines(lines: Iterable[Line]) -> list[Line]:
    """The lines that are not blank, stopping as soon as there are too many."""
    kept = []
    for line in lines:
        # A lone pair of quotes is how pandas writes a missing value in a one-column table.
        if any(line.cells) or line.cells == [""]:
            kept.append(line)
            check_size(len(kept) - MAX_TITLE_LINES - 1)
    if not kept:
        raise HeldoutError("it is empty.")
    return kept


def commonest(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)


def named_columns(sheet: Sheet, options: TableOptions) -> dict[str, TypedColumn]:
    """The typed columns under the sheet's header."""
    lines = sheet.lines[: max(1, len(sheet.lines) - (options.footer or 0))]
    header, body = _header_and_body(lines, options.header)
    if not body:
        raise HeldoutError(f"it has no data rows under the header in line {header.number}.")
    check_size(len(body))
    names = _names(header, body, sheet.row_names and options.header is not False)
    apart = len(body) > 1 and body[-1].number > body[-2].number + 1
    if options.footer is None and _filled(names) > 1 and is_note(body[-1].cells, apart):
        raise _footer_error(body, len(body) - 1, "a note")
    _check_widths(names, body)
    if not any(names[1:]):
        body = _with_gaps(header.number, body)
    cells: dict[str, list[str]] = {}
    repeated = set()
    for position, name in enumerate(names):
        if name:
            column = [line.cells[position] for line in body]
            if cells.setdefault(name, column) != column:
                repeated.add(name)
    columns = typed_columns(cells, lambda row: f"line {body[row].number}", options, sheet.separator)
    for row in range(max(2, len(body) - _FOOTER_ROWS), len(body)) if options.footer is None else ():
        if is_summary(row, cells, columns):
            raise _footer_error(body, row, "totals or averages of the rows above it")
    for name in repeated:
        fault = "is the name of several columns. Rename all but one"
        columns[name] = TypedColumn(columns[name].values, fault, clash=fault)
    return columns


def _footer_error(body: Sequence[Line], row: int, kind: str) -> HeldoutError:
    shown = ", ".join(filter(None, body[row].cells))[:60]
    return HeldoutError(
        f"line {body[row].number} ({shown}) looks like {kind}. Delete it, or set "
        f"`footer: {len(body) - row}` to stop above it. If it is data, set `footer: 0`."
    )


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _header_and_body(lines: list[Line], given: int | bool | None) -> tuple[Line, list[Line]]:
    numbers = [line.number for line in lines]
    if given is False:
        filled = max(i + 1 for line in lines for i, cell in enumerate(line.cells) if cell or i == 0)
        width = min(filled, commonest(len(line.cells) for line in lines))
        return Line(numbers[0] - 1, [f"V{i + 1}" for i in range(width)]), lines
    if given is None:
        start = _header_position(lines)
        if all(is_number(cell) for cell in lines[start].cells if cell):
            raise HeldoutError(
                f"line {numbers[start]} holds numbers. Set `header: {numbers[start]}` if they are "
                "column names, or else `header: false`, which calls the columns V1, V2 and so on."
            )
    elif given is True or given in numbers:
        start = 0 if given is True else numbers.index(given)
    else:
        raise HeldoutError(f"`header` is {given}, but that line holds no text. Lines count from 1.")
    return lines[start], lines[start + 1 :]


def _header_position(lines: Sequence[Line]) -> int:
    """The fullest line of words above the numbers.

    A wrong choice cannot pass unseen: the names that the user asks for would not be found.
    """
    sample = [line.cells for line in lines[:SAMPLE_LINES]]
    lower = sample[len(sample) // 2 :]
    width = commonest(map(_filled, lower))
    counts = Counter(i for cells in lower for i, cell in enumerate(cells) if is_number(cell))
    numeric = [i for i, count in counts.items() if 2 * count >= len(lower)]
    ranked, block = [], 0
    for position, cells in enumerate(sample[: MAX_TITLE_LINES + 1]):
        block += position > 0 and lines[position].number > lines[position - 1].number + 1
        block += not any(cells) or (position > 0 and sample[position - 1][0].startswith("#"))
        under = [cells[i] for i in numeric if i < len(cells) and cells[i] not in MISSING]
        if any(map(is_number, under)):
            if _filled(cells) >= width and not cells[0].endswith(":"):
                break
        elif under or (position == 0 and len(cells) == width - 1):
            ranked.append((_filled(cells[1:]), block, -position))
    if ranked and max(ranked)[0] >= min(1, width - 1):
        return -max(ranked)[2]
    first = next((i for i, cells in enumerate(sample) if any(cells[1:])), 0)
    only_row_names = first > 0 and len(sample[first]) == 2 and is_number(sample[first][1])
    return first - only_row_names


def _names(header: Line, body: Sequence[Line], row_names: bool) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells]
    if row_names and all(len(line.cells) == len(names) + 1 for line in body):
        distinct = len({line.cells[0] for line in body}) == len(body)
        if distinct and any(line.cells[-1] for line in body):
            names.insert(0, "")
    if not names[0] and ROW_NAMES not in names and any(line.cells[0] for line in body):
        names[0] = ROW_NAMES
    return names


def _check_widths(names: Sequence[str], body: Sequence[Line]) -> None:
    """A line with a cell more or less would put values under the wrong names."""
    named = max(i + 1 for i, name in enumerate(names) if name)
    usual = commonest(len(line.cells) for line in body)
    for number, cells in body:
        if len(cells) < named or len(cells) not in (usual, len(names)) or any(cells[len(names) :]):
            raise HeldoutError(
                f"line {number} has {len(cells)} cells, starting with '{cells[0][:40]}', where "
                f"{len(names)} are expected. Give each line one cell per column, and put quotes "
                "around a value that holds the separator. If the file is sound, set `separator`, "
                "`decimal`, `header` or `footer`."
            )


def _with_gaps(above: int, body: Sequence[Line]) -> list[Line]:
    """In one column, a blank line among the values is how a spreadsheet saves an empty cell."""
    if any("\n" in line.cells[0] for line in body):
        return list(body)
    found = {line.number: line for line in body}
    return [found.get(n) or Line(n, [""]) for n in range(above + 1, body[-1].number + 1)]
