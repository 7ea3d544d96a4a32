"""Dates in the usual spellings are put in order, or refused."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from heldout.core.errors import HeldoutError
from heldout.data.dates import time_order
from heldout.data.table import Table, read_table


def order(*values):
    column = np.array(values, dtype=object if isinstance(values[0], str) else float)
    table = Table(Path("data.csv"), {"t": column}, np.arange(len(values)) + 1, None)
    return time_order(table, "t").tolist()


def test_numbers_stay_as_they_are():
    assert order(2001.5, 1999, 2001.5) == [2001.5, 1999, 2001.5]


@pytest.mark.parametrize(
    ("early", "middle", "late"),
    [
        ("2023-12-31", "2024-01-13", "2024-02-01"),
        ("1066-10-14", "1665-01-01", "2400-01-01"),
        ("31/12/2023", "13/01/2024", "01/02/2024"),
        ("12/31/2023", "1/13/2024", "2/1/2024"),
        ("12/31/23", "1/13/24", "2/1/24"),
        ("31.12.2023", "13.01.2024", "1.2.2024"),
        ("01/01/2024", "01/02/2024", "01/03/2024"),
        ("Dec 2023", "Jan 2024", "APR 2024"),
        ("Dec-99", "Jan-00", "Apr-00"),
        ("30 May 2020", "3 March 2021", "1 April 2021"),
        ("Sept. 3rd, 2020", "Mon, Mar 1st, 2021", "Apr 2, 2021"),
        ("2023-12", "2024-2", "2024-10"),
        ("2023Q4", "2024-Q1", "2024 q2"),
        ("Q4 2023", "Q1 2024", "Q2 2024"),
        ("2023-W52", "2024-W2", "2024-W10"),
        ("9:30", "10:15", "23:00"),
        ("1/13/2024", "1/13/2024 12:30 AM", "1/13/2024 1:00 PM"),
        ("2024-01-02T00:30:00+02:00", "2024-01-01T23:00:00Z", "2024-01-01 20:00:00-0500"),
        ("2024-01-01 00:00:00", "2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.5"),
        ("999999999999999999", "1700000000000000000", "1700000000000000001"),
    ],
)
def test_spellings(early, middle, late):
    assert order(late, early, middle, early) == [2, 0, 1, 0]


def test_one_instant_in_two_zones_is_one_time():
    assert order("2024-01-01 12:00+01:00", "2024-01-01 11:00 UTC") == [0, 0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (("01/02/2024", "02/01/2024"), "ambiguous: day/month/year and month/day/year"),
        (("13/01/2024", "14/01/2024", "01/15/2024"), "'01/15/2024' in row 3 is not a date"),
        (("2024-01-01", "2024-02-30"), "row 2"),
        (("2024-01-01", "today"), "row 2"),
        (("2024-01-01", None), "no value in row 2"),
        ((12.2019, 1.2020), "month.year"),
        (("spring", "autumn"), "not a date"),
        (("31.12.68", "13.01.69"), "century"),
        (("2024-01-01 10:00", "2024-01-01 10:00Z"), "time zone"),
        (("2024-10-27 02:30 CEST", "2024-10-27 02:10 CET"), "time zone"),
        (("2024-01-01 10:00", "2024-01-01 25:00"), "row 2 has no valid time"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(HeldoutError, match=message):
        order(*values)


def order_in_file(folder, cells, suffix="csv"):
    path = folder / f"data.{suffix}"
    if suffix == "csv":
        path.write_text("t;u\n" + "".join(f"{cell};a\n" for cell in cells.split()))
    else:
        pd.DataFrame({"t": map(float, cells.split())}).to_excel(path, index=False)
    return time_order(read_table(path), "t")


@pytest.mark.parametrize(
    ("cells", "suffix"),
    [
        ("2023.8 2023.9 2023.10", "csv"),
        ("2023.8 2023.9 2023.10", "xlsx"),
        ("2023,8 2023,9 2023,10", "csv"),
        ("2023.10 2023.2 2023.3", "csv"),
        ("23.8 23.9 23.10", "csv"),
        ("23.8 23.9 23.11 23.12 24.1", "csv"),
        ("2023.9 2023.10 2023.11 2024.01", "csv"),
        ("2023.9 2023.10 2023.11 2024.01", "xlsx"),
        ("2023.9 2023.11 2024.1", "xlsx"),
        ("2023.4 2023.7 2023.10", "xlsx"),
        ("2023.19 2023.20 2023.3", "csv"),
    ],
)
def test_year_and_month_are_not_sorted_as_a_decimal(tmp_path, cells, suffix):
    with pytest.raises(HeldoutError, match=r"year\.month.*2024-01"):
        order_in_file(tmp_path, cells, suffix)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "cells",
    [
        "2023.08 2023.09 2023.10 2023.11 2024.01",
        "2023.10 2023.11 2023.12",
        "2023.1 2023.3 2023.4 2024.1",
        "2023.1 2023.2 2023.3 2023.4 2023.5",
        "2023.25 2023.5 2023.75",
        "2023.0 2023.1 2023.9",
        "0.1 0.15 0.9",
    ],
)
def test_decimals_that_sort_rightly_are_kept(tmp_path, cells, suffix):
    assert order_in_file(tmp_path, cells, suffix).tolist() == list(map(float, cells.split()))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_timestamps_in_files(tmp_path, suffix):
    times = [datetime.datetime(2024, *parts) for parts in [(2, 1), (1, 2, 9), (1, 2, 8, 59)]]
    frame, path = pd.DataFrame({"t": times}), tmp_path / f"data.{suffix}"
    if suffix == "csv":
        frame.to_csv(path, index=False, date_format="%d %b %Y %H:%M")
    elif suffix == "xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.assign(t=frame.t.dt.tz_localize("Europe/Paris")).to_parquet(path)
    assert time_order(read_table(path), "t").tolist() == [2, 1, 0]
