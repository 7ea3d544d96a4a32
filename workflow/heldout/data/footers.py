"""Recognise what is not data at the foot of a table: a note, totals or averages."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from heldout.data.cells import TypedColumn, is_number

# Alone, these words are also names and ratings, so the row must bear them out.
_TOTALS = {"total", "totals", "totale", "totaal", "sum", "summe", "somme", "suma"}
_TOTALS |= {"gesamt", "insgesamt"}
_AVERAGES = {"mean", "average", "avg", "mittelwert", "moyenne", "media"}
_SURELY_TOTAL = re.compile(rf"(grand |sub-?|(?=.*[:(]))({'|'.join(_TOTALS)})\s*(:|\(.*\))?")
_ROUNDING = 0.01  # a printed total or mean may be this far from that of the printed values
# With no label, fewer terms or a smaller sum of counts than these add up by chance too often.
_TERMS, _TERMS_BESIDE_A_GAP, _SMALLEST_SUM = 5, 3, 15


def is_note(cells: Sequence[str], set_apart: bool) -> bool:
    alone = not any(cells[1:]) and not is_number(cells[0])
    return alone and (set_apart or cells[0].startswith(("#", "*", "(")) or ": " in cells[0])


def is_summary(row: int, cells: Mapping[str, list[str]], typed: Mapping[str, TypedColumn]) -> bool:
    labels = {c[row].lower() for c in cells.values() if c[row] and c.count(c[row]) == 1}
    has_gap = any(not column[row] and all(column[:row]) for column in cells.values())
    numbers = [
        (float(c.values[row]), c.values[:row][np.isfinite(c.values[:row])].tolist())
        for c in typed.values()
        if c.values.dtype != object and np.isfinite(c.values[row])
    ]

    def is_sum_over(divisor: int) -> bool:
        return any(math.isclose(x, sum(above) / divisor, rel_tol=_ROUNDING) for x, above in numbers)

    # Subtotals double the sum above. Half the sum of a few rows would just be their mean.
    if labels & _TOTALS and (has_gap or is_sum_over(1) or (row >= _TERMS and is_sum_over(2))):
        return True
    if {label.rstrip(" :") for label in labels} & _AVERAGES and is_sum_over(row):
        return True
    sums = [x for x, above in numbers if _adds_up(x, above, has_gap)]
    unlikely = len(sums) == len(numbers) and any(x >= _SMALLEST_SUM or x % 1 for x in sums)
    is_last = all(len(column) == row + 1 for column in cells.values())
    unlabelled_total = is_last and bool(sums) and (has_gap or len(sums) > 1 or unlikely)
    return unlabelled_total or any(map(_SURELY_TOTAL.fullmatch, labels))


def _adds_up(value: float, above: list[float], has_gap: bool) -> bool:
    """Whole numbers of mixed signs add up by chance, however many they are."""
    terms = [term for term in above if term]
    enough = len(terms) >= (_TERMS_BESIDE_A_GAP if has_gap else _TERMS)
    return enough and (min(terms) > 0 or not value.is_integer()) and math.isclose(value, sum(terms))
