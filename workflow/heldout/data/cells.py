"""Decide what the text cells of a column are: numbers, labels, or a fault."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from heldout.config.settings import TableOptions
from heldout.data.names import matches

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
UNCOMPUTED = "#UNCOMPUTED!"  # stands for a workbook's formula that has no stored value
# Among labels these could be real values. "none" and "-" are absent: they often mean zero.
_MISSING_NUMBER = {marker.lower() for marker in MISSING} | {"."}
_TRUTH = {"true": 1.0, "false": 0.0}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([., \u00a0\u202f\u2009'’])\d{3}(?:\1\d{3})*")
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # a decimal mark, or a thousands separator
_DECORATED = re.compile(r"[-+<>~≈≤≥$€£(' ]*\d[\d.,]*\)?(?: ?[%$€£*]+|\s[^\d\s]+)?")
_FIRST_INEXACT_INTEGER = 2**53
Place = Callable[[int], str]  # says where a column's nth cell is, as "line 5"


@dataclass(frozen=True)
class TypedColumn:
    """`fault` says why the values cannot be used as they stand; `clash`, why not as labels.

    Both are raised on use, so that a fault in an unused column stops nothing. `zero_ended` keeps
    the spelling of numbers such as 2023.10, whose last zero matters in a date.
    """

    values: np.ndarray
    fault: str = ""
    clash: str = ""
    zero_ended: Mapping[float, str] = field(default_factory=dict)
    levels: tuple[float | str, ...] = ()  # a DataFrame's categories, in its order
    ordered: bool = False  # they are a scale, so one that no row holds still counts


def number(cell: str, mark: str) -> float | None:
    """The cell's value when `mark` is the decimal mark.

    >>> number("1.234,5", ","), number("1.234,5", ".")
    (1234.5, None)
    """
    whole, point, fraction = cell.replace("−", "-").partition(mark)
    if grouped := _THOUSANDS.fullmatch(whole):
        whole = whole.replace(grouped[1], "")
    if "." in whole or "_" in cell or "nan" in cell.lower():  # which float() would take
        return None
    try:
        return float(f"{whole}.{fraction}" if point else whole)
    except ValueError:
        return _TRUTH.get(cell.lower())


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def cell_text(value: object, decimal: str | None) -> str:
    """Python's text for a float gives back the same float, and for a date is ISO 8601."""
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else str(value).replace(".", decimal or ".")


def stored_column(name: str, items: Sequence[object], options: TableOptions) -> TypedColumn:
    """A column of Parquet or JSON. These have real nulls, so among labels NA is a label."""
    cells = [cell_text(item, options.decimal) for item in items]
    column = typed_columns({name: cells}, lambda row: f"row {row + 1}", options)[name]
    only_markers = MISSING.issuperset(cells) and not {"", "nan", "NaN"}.issuperset(cells)
    if column.values.dtype == object or only_markers:
        return replace(column, values=_labels(cells, missing={""}))
    return column


def typed_columns(
    cells: Mapping[str, Sequence[str]], place: Place, options: TableOptions, separator: str = ","
) -> dict[str, TypedColumn]:
    read = {name: _Cells(column, place, options.decimal) for name, column in cells.items()}
    proven = {column.mark for column in read.values() if column.proves_mark}
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    usual = proven or ({".", ","} if separator == ";" else {"."})
    if separator == "," and "." in proven:
        usual = {"."}  # a column of lists such as "1,2" casts no doubt on the others
    distinct = {name for given in options.distinct_labels for name in matches(given, cells)}
    return {name: column.typed(usual, name in distinct) for name, column in read.items()}


def _labels(cells: Sequence[str], missing: Collection[str] = MISSING) -> np.ndarray:
    labels = [None if cell in missing else unicodedata.normalize("NFC", cell) for cell in cells]
    return np.array(labels, dtype=object)


class _Cells:
    """A column's distinct cells, read with the decimal mark that suits most of them."""

    def __init__(self, cells: Sequence[str], place: Place, decimal: str | None) -> None:
        self.cells, self.place, self.decimal = cells, place, decimal
        self.distinct = [c for c in dict.fromkeys(cells) if c.lower() not in _MISSING_NUMBER]
        marks = decimal or (",." if any("," in cell for cell in self.distinct) else ".")
        read = {m: {c: x for c in self.distinct if (x := number(c, m)) is not None} for m in marks}
        self.mark, self.numbers = max(read.items(), key=lambda item: len(item[1]))
        self.words = [cell for cell in self.distinct if cell not in self.numbers]
        self.proves_mark = not self.words and self._shows(self.mark)

    def typed(self, usual: set[str], has_distinct_labels: bool) -> TypedColumn:
        if fault := self._fault(usual):
            return TypedColumn(_labels(self.cells), fault, fault * (UNCOMPUTED in self.words))
        clash = self._clash()
        if self.words or self._has_long_ids() or (clash and has_distinct_labels):
            return TypedColumn(_labels(self.cells))
        values = np.array([self.numbers.get(cell, math.nan) for cell in self.cells], dtype=float)
        zero_ended = {x: c for c, x in self.numbers.items() if c[-3::2] == f"{self.mark}0"}
        return TypedColumn(values, "", clash, zero_ended)

    def _at(self, cell: str) -> str:
        return f"'{cell}' in {self.place(self.cells.index(cell))}"

    def _shows(self, mark: str) -> bool:
        return any(mark in cell and not _EITHER.fullmatch(cell) for cell in self.distinct)

    def _fault(self, usual: set[str]) -> str:
        if UNCOMPUTED in self.words:
            return (
                f"has a formula with no stored value in {self.place(self.cells.index(UNCOMPUTED))}"
                ". Open the file in a spreadsheet program and save it, which computes the formulas"
            )
        if self.words and self._looks_numeric():
            return (
                f"looks numeric, but holds {self._at(self.words[0])}. Write plain numbers with "
                f"{f'the decimal mark {self.mark!r}' if self.decimal else 'one decimal mark'}, and "
                "leave a missing value empty. If the values are labels, use index() of the column"
            )
        if not (self.words or self.decimal) and (cell := self._doubtful(usual)):
            return (
                f"holds {self._at(cell)}, which could have a decimal mark or a thousands "
                'separator. Set `decimal` to the decimal mark of the file, "." or ","'
            )
        return ""

    def _looks_numeric(self) -> bool:
        """Whether half of the cells resemble numbers."""
        words = {cell for cell in self.words if not _DECORATED.fullmatch(cell)}
        filled = set(self.distinct)
        by_cell = 2 * sum(c in words for c in self.cells) <= sum(c in filled for c in self.cells)
        # Counts such as 0, 1, 2 with many "none" are mostly numeric only among distinct values.
        return by_cell or 2 * len(words) < len(filled)

    def _doubtful(self, usual: set[str]) -> str:
        """A cell such as 1,234 whose meaning neither its column nor the file settles."""
        other = "," if self.mark == "." else "."
        either = [cell for cell in self.distinct if _EITHER.fullmatch(cell)]
        if thousands := [cell for cell in either if other in cell]:
            return "" if self._shows(other) else thousands[0]
        return either[0] if either and not self.proves_mark and usual != {self.mark} else ""

    def _has_long_ids(self) -> bool:
        """Whole numbers that a float would round are identifiers, so they stay text."""
        is_long = any(abs(value) >= _FIRST_INEXACT_INTEGER for value in self.numbers.values())
        return is_long and all(cell.lstrip("-").isdecimal() for cell in self.distinct)

    def _clash(self) -> str:
        """Two spellings of one number may be two labels: 1.1 and 1.10, or 07 and 7."""
        seen: dict[float, str] = {}
        for cell, value in self.numbers.items():
            first = seen.setdefault(value, cell)
            if first != cell and (not value.is_integer() or (first + cell).isdecimal()):
                return (
                    f"holds {self._at(first)} and {self._at(cell)}, which are one number but may "
                    "be two labels. Spell them alike, or list the column under `distinct_labels`"
                )
        return ""
