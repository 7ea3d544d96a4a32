"""Decide what the text cells of a column are: numbers, labels, or a fault."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
UNCOMPUTED = "#UNCOMPUTED!"  # stands for a workbook's formula that has no stored value
# Among labels these could be real values. "none" and "-" are absent: they often mean zero.
_MISSING_NUMBER = {marker.lower() for marker in MISSING} | {"."}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf}
_WORDS |= {"-inf": -math.inf, "-infinity": -math.inf}
_SPACERS = " \u00a0\u202f\u2009'’"
_EXPONENT = r"(?:[eE][-+−]?\d+)?"
_PLAIN = {mark: re.compile(rf"[-+−]?(?:\d+[{mark}]?\d*|[{mark}]\d+){_EXPONENT}") for mark in ".,"}
_GROUPED = {
    mark: re.compile(
        rf"[-+−]?[1-9]\d{{0,2}}([{other}{_SPACERS}])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−", ".-", other + _SPACERS) for mark, other in (".,", ",.")
}
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_DECORATED = re.compile(r"[-+<>~≈≤≥$€£(' ]*\d[\d.,]*\)?(?: ?[%$€£*]+|\s[^\d\s]+)?")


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


def number(cell: str, mark: str) -> float | None:
    """The cell's value when `mark` is the decimal mark.

    >>> number("1.234,5", ","), number("1.234,5", ".")
    (1234.5, None)
    """
    if _PLAIN[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell):
        return float(cell.translate(_TO_PYTHON[mark]))
    return _WORDS.get(cell.lower())


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def typed_columns(
    cells: Mapping[str, Sequence[str]], places: Sequence[int], unit: str, separator: str = ","
) -> dict[str, TypedColumn]:
    """Type each column. `places` numbers the cells for messages, in `unit`s such as "line"."""
    readings = {name: _Reading(column) for name, column in cells.items()}
    proven = {reading.mark for reading in readings.values() if reading.proves_mark}
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    usual = proven or ({".", ","} if separator == ";" else {"."})
    if separator == "," and "." in proven:
        usual = {"."}  # a column of lists such as "1,2" casts no doubt on the others
    return {name: reading.column(usual, places, unit) for name, reading in readings.items()}


def stored_column(items: Sequence[object]) -> TypedColumn:
    """A column of Parquet or JSON. These have real nulls, so among labels NA is a label."""
    cells = [cell_text(item) for item in items]
    column = typed_columns({"": cells}, range(1, len(cells) + 1), "row")[""]
    only_markers = MISSING.issuperset(cells) and not {"", "nan", "NaN"}.issuperset(cells)
    if column.values.dtype == object or only_markers:
        return replace(column, values=_labels(cells, missing={""}))
    return column


def cell_text(value: object) -> str:
    """Python's text for a float gives back the same float, and for a date is ISO 8601."""
    return "" if value is None else str(value).strip()


def _labels(cells: Sequence[str], missing: Collection[str] = MISSING) -> np.ndarray:
    return np.array(
        [None if c in missing else unicodedata.normalize("NFC", c) for c in cells], object
    )


class _Reading:
    """A column's distinct cells, read with the decimal mark that suits most of them."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = cells
        self.distinct = [c for c in dict.fromkeys(cells) if c.lower() not in _MISSING_NUMBER]
        self.mark, self.numbers = ".", self._numbers(".")
        if any("," in cell for cell in self.distinct):
            with_comma = self._numbers(",")
            if len(with_comma) >= len(self.numbers):
                self.mark, self.numbers = ",", with_comma
        self.numeric = len(self.numbers) == len(self.distinct)
        self.proves_mark = self.numeric and any(
            self.mark in cell and not _EITHER.fullmatch(cell) for cell in self.distinct
        )

    def _numbers(self, mark: str) -> dict[str, float]:
        return {c: value for c in self.distinct if (value := number(c, mark)) is not None}

    def column(self, usual: set[str], places: Sequence[int], unit: str) -> TypedColumn:
        def at(cell: str) -> str:
            return f"'{cell}' in {unit} {places[self.cells.index(cell)]}"

        if UNCOMPUTED in self.distinct:
            fault = (
                f"has a formula with no stored value in {unit} "
                f"{places[self.cells.index(UNCOMPUTED)]}. Open the file in a spreadsheet program "
                "and save it, which computes the formulas"
            )
            return TypedColumn(_labels(self.cells), fault, fault)
        if not self.numeric:
            stray = self._stray()
            fault = stray and (
                f"looks numeric, but holds {at(stray)}. Write plain numbers with one kind of "
                "decimal mark, and leave a missing value empty. If the values are labels, "
                "use index() of the column"
            )
            return TypedColumn(_labels(self.cells), fault)
        if doubtful := self._doubtful(usual):
            fault = (
                f"holds {at(doubtful)}, which could have a decimal mark or a thousands separator. "
                "Save the table as comma-separated, with decimal points and no thousands separators"
            )
            return TypedColumn(_labels(self.cells), fault)
        if self._has_long_ids():
            return TypedColumn(_labels(self.cells))
        values = np.array([self.numbers.get(cell, math.nan) for cell in self.cells], dtype=float)
        twins = self._twins()
        clash = (
            f"holds {' and '.join(map(at, twins))}, which are one number but may be two labels. "
            "Spell them alike, or put a letter before each label"
        )
        zero_ended = {
            v: c for c, v in self.numbers.items() if c[-1] == "0" and self.mark in c[-3:-2]
        }
        return TypedColumn(values, "", clash if twins else "", zero_ended)

    def _stray(self) -> str:
        """The first cell that is not a number, if at least half of the cells resemble one."""
        alike = {c for c in self.distinct if c in self.numbers or _DECORATED.fullmatch(c)}
        filled = set(self.distinct)
        by_cell = 2 * sum(c in alike for c in self.cells) >= sum(c in filled for c in self.cells)
        # Counts such as 0, 1, 2 with many "none" are mostly numeric only among distinct values.
        if by_cell or 2 * len(alike) > len(filled):
            return next(cell for cell in self.distinct if cell not in self.numbers)
        return ""

    def _doubtful(self, usual: set[str]) -> str:
        """A cell such as 1,234 whose meaning neither its column nor the file settles."""
        other = "," if self.mark == "." else "."
        either = [cell for cell in self.distinct if _EITHER.fullmatch(cell)]
        if thousands := [cell for cell in either if other in cell]:
            shown = any(other in c and not _EITHER.fullmatch(c) for c in self.distinct)
            return "" if shown else thousands[0]
        return either[0] if either and not self.proves_mark and usual != {self.mark} else ""

    def _has_long_ids(self) -> bool:
        """Whole numbers that a float would round are identifiers, so they stay text."""
        return any(abs(value) >= 2**53 for value in self.numbers.values()) and all(
            cell.lstrip("-").isdecimal() for cell in self.distinct
        )

    def _twins(self) -> tuple[str, ...]:
        """Two spellings of one number that may be two labels: 1.1 and 1.10, or 07 and 7."""
        seen: dict[float, str] = {}
        for cell, value in self.numbers.items():
            first = seen.setdefault(value, cell)
            if first != cell and (not value.is_integer() or (first + cell).isdecimal()):
                return first, cell
        return ()
