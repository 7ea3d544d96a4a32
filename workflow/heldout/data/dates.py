"""Put the rows of a table in time order."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.table import Table, label

_DAY_AND_CLOCK = (
    r"(?s)^(?P<day>.*?)(?:(?:^|[T ,]+)(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?)"
    r" ?(?:(?:UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)|(?P<zone>[A-Z]{1,5}))?)?$"
)
_PERIODS = (
    r"(?P<year>\d{4})[-/: ]?Q(?P<part>[1-4])",
    r"Q(?P<part>[1-4])[-/ ]?(?P<year>\d{4})",
    r"(?P<year>\d{4})[- ]?M(?P<part>0?[1-9]|1[0-2])",
    r"(?P<year>\d{4})[- ]?W(?P<part>[0-4]?\d|5[0-3])",
)
_SPOKEN = {"%d": "day", "%Y": "year", "%y": "year"}
_SHORT_YEARS_SPAN = 60  # two-digit years turn from 2068 to 1969, so a wider span may have wrapped
_YEARS = range(1000, 3000)  # four digits, which a count of days or waves seldom reaches
_SHORT_YEARS = range(10, 100)
_QUARTERS, _MONTHS = 4, 12
_ISO = "Write the dates as 2024-01-31."


def _formats() -> Iterator[str]:
    for s in "-/.":
        yield from (f"%Y{s}%m{s}%d", f"%Y{s}%m", f"%m{s}%Y")
        for year in ("%Y", "%y"):
            yield from (f"%d{s}%m{s}{year}", f"%m{s}%d{s}{year}")
    yield from ("%y-%m-%d", "%y/%m/%d")
    for month in ("%b", "%B"):
        for s in " -/":
            yield from (f"%d{s}{month}{s}%Y", f"{month}{s}%d{s}%Y", f"%Y{s}{month}{s}%d")
            yield from (f"{month}{s}%Y", f"%Y{s}{month}", f"%d{s}{month}{s}%y")
        yield from (f"{month}-%y", f"%d{month}%Y")


def time_order(table: Table, column: str) -> np.ndarray:
    """A number per row that sorts as time does: the value itself, or a date's rank."""
    header = table.header(column)
    values = table.categories(header)
    if values.dtype != object:
        zero_ended = table.as_read[header].zero_ended if header in table.as_read else {}
        if reading := _date_reading(np.unique(values).tolist(), zero_ended):
            raise HeldoutError(
                f"Column '{header}' of {table.path.name} could hold decimal numbers or {reading}, "
                "which sort differently. Write months as 2024-01 and weeks as 2024-W05, or "
                "count time in whole numbers."
            )
        return values

    def fail(text: str, problem: str) -> NoReturn:
        raise HeldoutError(
            f"Cannot order by column '{header}' of {table.path.name}: '{text}' in "
            f"{table.where(values == text)} {problem}"
        )

    return date_ranks(values, fail)


def date_ranks(values: np.ndarray, fail: Callable[[str, str], NoReturn]) -> np.ndarray:
    """`fail` is given a text that has no sure place in time, and the reason."""
    texts, positions = np.unique(values.astype(str), return_inverse=True)

    def refuse(marked: Any, problem: str) -> None:
        if np.any(marked):
            fail(texts[np.argmax(marked)], problem)

    return _ranks(_times(texts.tolist(), refuse))[positions].astype(float)


def _date_reading(ascending: list[float], zero_ended: Mapping[float, str]) -> str:
    """The kind of date that these numbers could be, if that would put them in another order."""
    if all(re.fullmatch(r"([1-9]|1[0-2])\.(19|20)\d\d0{4}", f"{n:.8f}") for n in ascending):
        return "month.year"
    spelled = [zero_ended.get(number) or label(number) for number in ascending]
    found = [re.fullmatch(r"(\d+)[.,](0?[1-9]|[1-4]\d|5[0-3])", text) for text in spelled]
    if not all(found):
        return ""
    padded = any(match[2][0] == "0" for match in filter(None, found))
    # Beside 2023.09, 2023.1 is October as a spreadsheet saves it.
    dates = [(int(m[1]), 10 if padded and m[2] == "1" else int(m[2])) for m in filter(None, found)]
    months = all(part <= _MONTHS for _, part in dates)
    has_years = bool(zero_ended) or all(year in _YEARS for year, _ in dates)
    if padded or not has_years:
        is_dated = has_years or all(year in _SHORT_YEARS for year, _ in dates)
        return "year.month" if months and is_dated and dates != sorted(dates) else ""
    # A spreadsheet saves October as .1. It shows itself by following .9, or by leaving a gap.
    known = set(dates)
    lost_zero = any(
        (year, 1) in known and (part == 9 or (year, 2) not in known)
        for year, part in dates
        if _QUARTERS < part <= 9
    )
    return "year.month" if lost_zero or dates != sorted(dates) else ""


def _ranks(times: Any) -> np.ndarray:
    return np.unique(np.asarray(times), return_inverse=True)[1]


def _times(texts: list[str], refuse: Callable[[Any, str], None]) -> Any:
    """Something sortable for each text. `refuse` raises if any of the texts is marked."""
    import pandas as pd

    column = pd.Series(texts, dtype=object)
    if column.str.fullmatch(r"-?\d+").all():  # too long for a float
        return np.array([int(text) for text in texts], dtype=object)
    for pattern in _PERIODS:
        if (periods := column.str.extract(f"(?i)^{pattern}$")).notna().all(axis=None):
            return 100 * periods.year.astype(int) + periods.part.astype(int)

    parts = column.str.extract(_DAY_AND_CLOCK).fillna("")
    zones = parts.zone.mask((parts.offset != "") | parts.zone.isin(["Z", "UTC", "GMT"]), "offset")
    refuse(
        zones != zones[0],
        f"gives its time zone in another way than '{texts[0]}'. "
        "Give every row an offset, such as +01:00, or none.",
    )
    clocks = "1970-01-01 " + parts.time.replace("", "00:00").str.replace(",", ".") + parts.offset
    clocks = pd.to_datetime(clocks, format="mixed", utc=True, errors="coerce")
    refuse(clocks.isna(), "has no valid time of day.")
    # In Python's integers, as nanoseconds overflow outside the years 1678 to 2262.
    nanoseconds = clocks.dt.as_unit("ns").astype("int64").astype(object)
    if (parts.day == "").all():
        return nanoseconds

    positions, distinct = parts.day.factorize()
    days = pd.Series([_tidy(day) for day in distinct])
    readings = {form: pd.to_datetime(days, format=form, errors="coerce") for form in _formats()}
    best = max(readings, key=lambda form: readings[form].count())
    others = " in the format of the others" if readings[best].count() else ""
    refuse(readings[best].isna().to_numpy()[positions], f"is not a date{others}. {_ISO}")
    ranks = {}
    for form, dates in readings.items():
        if dates.notna().all():
            too_wide = (
                "%y" in form and dates.dt.year.max() - dates.dt.year.min() > _SHORT_YEARS_SPAN
            )
            refuse(too_wide, f"has a two-digit year of unclear century. {_ISO}")
            seconds = dates.dt.as_unit("s").astype("int64").to_numpy(object)[positions]
            ranks[form] = _ranks(seconds * 10**9 + nanoseconds)
            both = re.sub("%.", lambda code: _SPOKEN.get(code[0], "month"), f"{best} and {form}")
            refuse(
                ranks[form] != ranks[best],
                f"is ambiguous: {both} both fit every row, and give different orders. {_ISO}",
            )
    return ranks[best]


def _tidy(day: str) -> str:
    """Drop what only decorates a date: a weekday, "3rd", commas, the point in "Jan."."""
    day = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", "", day)
    day = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b|(?<=[a-z])\.|\.(?= [a-z])", "", day)
    # pandas would take "now" and "today" for dates.
    return " ".join(day.replace(",", " ").split()) if re.search(r"\d", day) else "?"
