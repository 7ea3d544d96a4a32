"""Put the rows of a table in time order."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.data.table import Table, label

_CLOCK = re.compile(
    r"(?P<day>.*?)(?:^|[T ,]+)(?P<time>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?)"
    r" ?(?:(?:UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)|(?P<zone>[A-Z]{1,5}))?"
)
_PERIODS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/: ]?Q(?P<part>[1-4])",
        r"Q(?P<part>[1-4])[-/ ]?(?P<year>\d{4})",
        r"(?P<year>\d{4})[- ]?M(?P<part>0?[1-9]|1[0-2])",
        r"(?P<year>\d{4})[- ]?W(?P<part>[0-4]?\d|5[0-3])",
    )
]
_YEARS = range(1000, 3000)  # four digits, which a count of days or waves seldom reaches
_QUARTERS = 4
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
    values = table.columns[header]
    if values.dtype != object:
        numbers = table.categories(header)
        zero_ended = table.as_read[header].zero_ended if header in table.as_read else {}
        if reading := _date_reading(np.unique(numbers).tolist(), zero_ended):
            raise HeldoutError(
                f"Column '{header}' of {table.path.name} could hold decimal numbers or {reading}, "
                "which sort differently. Write months as 2024-01 and weeks as 2024-W05, or "
                "count time in whole numbers."
            )
        return numbers
    texts, positions = np.unique(table.categories(header).astype(str), return_inverse=True)
    try:
        return _ranks(_times(texts.tolist()))[positions].astype(float)
    except _Unreadable as error:
        text, problem = error.args
        where = table.where(values == text)
        raise HeldoutError(
            f"Cannot order by column '{header}' of {table.path.name}: '{text}' in {where} {problem}"
        ) from None


def _date_reading(ascending: list[float], zero_ended: Mapping[float, str]) -> str:
    """The kind of date that these numbers could be, if that would put them in another order."""
    if all(re.fullmatch(r"([1-9]|1[0-2])\.(19|20)\d\d0{4}", f"{n:.8f}") for n in ascending):
        return "month.year"
    # A part with a leading zero, as in 2023.01 or 2023.0, shows that the numbers sort rightly.
    spelled = [zero_ended.get(number) or label(number) for number in ascending]
    found = [re.fullmatch(r"(\d+)[.,]([1-9]|[1-4]\d|5[0-3])", text) for text in spelled]
    dates = [(int(match[1]), int(match[2])) for match in found if match]
    if len(dates) < len(found) or not (zero_ended or all(year in _YEARS for year, _ in dates)):
        return ""
    # A spreadsheet saves October as .1. It shows itself by following .9, or by leaving a gap.
    known = set(dates)
    lost_zero = any(
        (year, 1) in known and (part == 9 or (year, 2) not in known)
        for year, part in dates
        if _QUARTERS < part <= 9
    )
    return "year.month" if lost_zero or dates != sorted(dates) else ""


class _Unreadable(Exception):
    """A value, and what is wrong with it."""


def _ranks(times: Any) -> np.ndarray:
    return np.unique(np.asarray(times), return_inverse=True)[1]


def _times(texts: list[str]) -> Any:
    """Something sortable for each of the distinct texts."""
    if all(re.fullmatch(r"-?\d+", text) for text in texts):  # too long for a float
        return np.array([int(text) for text in texts], dtype=object)
    for pattern in _PERIODS:
        periods = [match for text in texts if (match := pattern.fullmatch(text))]
        if len(periods) == len(texts):
            return [100 * int(period["year"]) + int(period["part"]) for period in periods]
    clocks = [_CLOCK.fullmatch(text) for text in texts]
    days = [clock["day"] if clock else text for clock, text in zip(clocks, texts, strict=True)]
    within_day = _within_day(clocks, texts)
    if not any(days):
        return within_day
    (_, first), *others = readings = [
        (name, _combined(dates, within_day)) for name, dates in _readings(days, texts)
    ]
    for name, other in others:
        if (differs := first != other).any():
            raise _Unreadable(
                texts[int(np.argmax(differs))],
                f"is ambiguous: {_spoken(readings[0][0])} and {_spoken(name)} both fit every row, "
                f"and give different orders. {_ISO}",
            )
    return first


def _spoken(pattern: str) -> str:
    for code, word in (("%d", "day"), ("%m", "month"), ("%Y", "year"), ("%y", "year")):
        pattern = pattern.replace(code, word)
    return pattern


def _combined(dates: np.ndarray, within_day: np.ndarray) -> np.ndarray:
    """Ranks of the instants, in Python integers: nanoseconds overflow outside 1678 to 2262."""
    seconds = dates.astype("datetime64[s]").astype(np.int64).astype(object)
    return _ranks(seconds * 10**9 + within_day.astype(object))


def _within_day(clocks: list[re.Match[str] | None], texts: list[str]) -> np.ndarray:
    """Nanoseconds since midnight, in UTC where the offset is given."""
    import pandas as pd

    def zone(clock: re.Match[str] | None) -> str:
        known = clock and (clock["offset"] or clock["zone"] in ("Z", "UTC", "GMT"))
        return "offset" if known else (clock and clock["zone"]) or ""

    for clock, text in zip(clocks, texts, strict=True):
        if zone(clock) != zone(clocks[0]):
            raise _Unreadable(
                text,
                f"gives its time zone in another way than '{texts[0]}'. "
                "Give every row an offset, such as +01:00, or none.",
            )
    spelled = [
        f"2000-01-01 {clock['time'].replace(',', '.')}{clock['offset'] or ''}"
        if clock
        else "2000-01-01 00:00"
        for clock in clocks
    ]
    times = pd.to_datetime(spelled, format="mixed", utc=True, errors="coerce")
    if times.isna().any():
        raise _Unreadable(texts[int(np.argmax(times.isna()))], "has no valid time of day.")
    return (times - pd.Timestamp("2000-01-01", tz="UTC")).as_unit("ns").to_numpy().astype(np.int64)


def _tidy(day: str) -> str:
    """Drop what only decorates a date: a weekday, "3rd", commas, the point in "Jan."."""
    day = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", "", day)
    day = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b|(?<=[a-z])\.|\.(?= [a-z])", "", day)
    # pandas would take "now" and "today" for dates.
    return " ".join(day.replace(",", " ").split()) if re.search(r"\d", day) else "?"


def _readings(days: list[str], texts: list[str]) -> list[tuple[str, np.ndarray]]:
    """The dates under each format that fits the whole column."""
    import pandas as pd

    distinct, positions = np.unique([_tidy(day) for day in days], return_inverse=True)
    found, fewest = [], np.ones(len(distinct), dtype=bool)
    for pattern in _formats():
        dates = pd.to_datetime(distinct.tolist(), format=pattern, errors="coerce")
        if not dates.isna().any():
            found.append((pattern, dates.to_numpy()[positions]))
            # Two-digit years turn from 2068 to 1969.
            if "%y" in pattern and dates.year.max() - dates.year.min() > 60:
                raise _Unreadable(texts[0], f"has a two-digit year of unclear century. {_ISO}")
        elif dates.isna().sum() < fewest.sum():
            fewest = dates.isna()
    if not found:
        problem = "is not a date" if fewest.all() else "is not a date in the format of the others"
        raise _Unreadable(texts[int(np.argmax(fewest[positions]))], f"{problem}. {_ISO}")
    return found
