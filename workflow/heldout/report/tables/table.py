"""A table of the report, as text that is ready to show and numbers that are ready to save."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from heldout.report.text import (
    ABSENT,
    DOUBT_MARK,
    MAX_DECIMALS,
    listing,
    number,
    significant,
    small,
)

_SIGNIFICANT_DIGITS = 4  # of a column's middle value
signed = partial(number, decimals=2, signed=True)


@dataclass(frozen=True)
class PageColumn:
    """A sequence that is not in use is empty."""

    title: str
    cells: list[str]
    hint: str = ""
    is_text: bool = False
    best: Sequence[bool] = ()
    doubted: Sequence[bool] = ()
    values: Sequence[float] = ()  # unrounded
    errors: Sequence[float] = ()  # their standard errors, where the cells give them too
    units: Sequence[str] = ()  # the unit that each cell leads to

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.hint})" if self.hint else self.title

    @property
    def shown(self) -> list[str]:
        marks = self.doubted or [False] * len(self.cells)
        return [cell + DOUBT_MARK * mark for cell, mark in zip(self.cells, marks, strict=True)]


@dataclass(frozen=True)
class PageTable:
    """Columns, of which the first names the rows; a remark is a sentence or two about a row."""

    title: str
    columns: list[PageColumn]
    remarks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    remark_title: str = "Remark"  # in a saved table

    @property
    def filled(self) -> list[PageColumn]:
        return [column for column in self.columns if set(column.cells) - {ABSENT, ""}]


def texts(title: str, cells: Iterable[str], units: Iterable[str] = ()) -> PageColumn:
    return PageColumn(title, list(cells), is_text=True, units=list(units))


def numbers(
    title: str, values: Iterable[float], write: Callable[[float], str] | int, hint: str = ""
) -> PageColumn:
    """A column written by a function, or with a number of decimals."""
    values = [math.nan if value is None else float(value) for value in values]
    cells = [number(value, write) if isinstance(write, int) else write(value) for value in values]
    return PageColumn(title, cells, hint, values=values)


def with_errors(
    column: PageColumn, errors: Iterable[float], write: Callable[[float], str]
) -> PageColumn:
    errors = list(errors)
    cells = [
        f"{cell} ± {write(error)}" if math.isfinite(value + error) else cell
        for cell, value, error in zip(column.cells, column.values, errors, strict=True)
    ]
    return replace(column, cells=cells, errors=errors)


def in_own_units(
    values: Iterable[float], digits: int = _SIGNIFICANT_DIGITS
) -> Callable[[float], str]:
    """A way to write these values with the same decimals, whatever their size."""
    sizes = np.abs(np.array(list(values), float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    decimals = max(digits - 1 - math.floor(math.log10(np.median(sizes))), 0) if sizes.size else 0
    if decimals > MAX_DECIMALS:
        return partial(significant, digits=digits - 1)
    return partial(small, decimals=decimals)


def with_best(column: PageColumn, *, highest: bool) -> PageColumn:
    """Mark the best score. A winner among some of the models would read as the winner of all."""
    scores = pd.Series(column.values, dtype=float) * (1 if highest else -1)
    contested = len(scores) > 1 and scores.notna().all()
    return replace(column, best=list(scores == scores.max())) if contested else column


def with_doubts(column: PageColumn, doubted: Iterable[object]) -> PageColumn:
    marks = [bool(doubt) and c != ABSENT for doubt, c in zip(doubted, column.cells, strict=True)]
    return replace(column, doubted=marks)


def doubt_notes(reasons: Mapping[str, str]) -> list[str]:
    """What the marks in a table mean, by the figures that they stand beside."""
    alike: dict[str, list[str]] = {}
    for what, why in reasons.items():
        alike.setdefault(why, []).append(what)
    return [f"{DOUBT_MARK} {listing(what)}: {why}." for why, what in alike.items() if why]
