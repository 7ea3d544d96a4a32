"""Find the table among the lines of a file: its header, its rows, and what is not data."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.data.cells import MISSING, TypedColumn, is_number, typed_columns

ROW_NAMES = "row_names"
MAX_TITLE_LINES = 50
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt)\s*(:|\(.*\))?",
    re.IGNORECASE,
)
_AVERAGE = re.compile(r"(mean|average|avg|mittelwert|moyenne|media)\s*:?", re.IGNORECASE)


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


def named_columns(sheet: Sheet) -> dict[str, TypedColumn]:
    """The typed columns under the sheet's header."""
    start = _header_position(sheet.lines)
    header, body = sheet.lines[start], sheet.lines[start + 1 :]
    if all(is_number(cell) for cell in header.cells if cell):
        raise HeldoutError(f"line {header.number} holds numbers, not column names. Add a header.")
    if not body:
        raise HeldoutError(f"it has no data rows under the header in line {header.number}.")
    check_size(len(body))
    names = _names(header, body, sheet.row_names)
    _refuse_note(body, names)
    check_widths(names, body)
    if not any(names[1:]):
        body = with_gaps(header.number, body)
    cells: dict[str, list[str]] = {}
    repeated = set()
    for position, name in enumerate(names):
        if name:
            column = [line.cells[position] for line in body]
            if cells.setdefault(name, column) != column:
                repeated.add(name)
    columns = typed_columns(cells, [line.number for line in body], "line", sheet.separator)
    _refuse_totals(body, cells, columns)
    for name in repeated:
        fault = "is the name of several columns. Rename all but one"
        columns[name] = TypedColumn(columns[name].values, fault, clash=fault)
    return columns


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _header_position(lines: Sequence[Line]) -> int:
    """The fullest line of words above the numbers.

    A wrong choice cannot pass unseen: the names that the user asks for would not be found.
    """
    sample = [line.cells for line in lines[: 4 * MAX_TITLE_LINES]]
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


def check_widths(names: Sequence[str], body: Sequence[Line]) -> None:
    """A line with a cell more or less would put values under the wrong names."""
    named = max(i + 1 for i, name in enumerate(names) if name)
    usual = commonest(len(line.cells) for line in body)
    for number, cells in body:
        if len(cells) < named or len(cells) not in (usual, len(names)) or any(cells[len(names) :]):
            raise HeldoutError(
                f"line {number} has {len(cells)} cells, starting with '{cells[0][:40]}', where "
                f"{len(names)} are expected. Give each line one cell per column, and put quotes "
                "around a value that holds the separator."
            )


def with_gaps(above: int, body: Sequence[Line]) -> list[Line]:
    """In one column, a blank line among the values is how a spreadsheet saves an empty cell."""
    if any("\n" in line.cells[0] for line in body):
        return list(body)
    found = {line.number: line for line in body}
    return [found.get(n) or Line(n, [""]) for n in range(above + 1, body[-1].number + 1)]


def _refuse_note(body: Sequence[Line], names: Sequence[str]) -> None:
    number, cells = body[-1]
    alone = _filled(names) > 1 and not any(cells[1:]) and not is_number(cells[0])
    apart = len(body) > 1 and number > body[-2].number + 1
    if alone and (apart or re.search(r"^[#*(]|: ", cells[0])):
        raise HeldoutError(f"line {number} ('{cells[0][:40]}') looks like a note. Delete it.")


def _refuse_totals(
    body: Sequence[Line], cells: Mapping[str, list[str]], columns: Mapping[str, TypedColumn]
) -> None:
    numbers = [c.values for c in columns.values() if c.values.dtype != object]
    for row in range(max(2, len(body) - 3), len(body)):
        labels = [c[row] for c in cells.values() if c[row] and c.count(c[row]) == 1]
        present = [values for values in numbers if np.isfinite(values[row])]
        gaps = any(not column[row] and all(column[:row]) for column in cells.values())
        sums = sum(_is_sum(values[row], values[:row], 3 if gaps else 5) for values in present)
        telling = gaps or sums >= min(2, len(present))
        if (
            any(_TOTAL.fullmatch(label) for label in labels)
            or (any(map(_AVERAGE.fullmatch, labels)) and _are_means(row, present))
            or (sums and row == len(body) - 1 and telling)
        ):
            shown = ", ".join(filter(None, body[row].cells))[:60]
            raise HeldoutError(
                f"line {body[row].number} ({shown}) looks like totals or averages of the rows "
                "above it. Delete it; if it is data, move it higher up."
            )


def _is_sum(value: float, above: np.ndarray, least: int) -> bool:
    """With few terms, or mixed signs, small counts add up by chance."""
    terms = above[np.isfinite(above) & (above != 0)]
    telling = len(terms) >= least and (bool(np.all(terms > 0)) or not value.is_integer())
    return telling and math.isclose(value, sum(terms.tolist()), rel_tol=1e-9)


def _are_means(row: int, present: Sequence[np.ndarray]) -> bool:
    """The word average is also a rating, so the numbers must bear the label out."""
    with np.errstate(all="ignore"):
        return any(np.isclose(values[row], np.mean(values[:row]), rtol=0.01) for values in present)
