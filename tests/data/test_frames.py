"""A DataFrame reaches the programs without loss."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.core.errors import HeldoutError
from heldout.data.binding import bind
from heldout.data.dates import time_order
from heldout.data.frames import frame_as_parquet
from heldout.data.table import read_table
from heldout.language.parser import parse_program
from heldout.language.syntax import declarations

DOSES = pd.Categorical(["high", "low", "high"], ["none", "low", "high"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("frames") / "data.parquet"

    def table(*arguments, **options):
        path.write_bytes(frame_as_parquet(pd.DataFrame(*arguments, **options)))
        return read_table(path)

    return table


def bound(table, declared, **inputs):
    data = parse_program(f"data {{ int N; {declared} }}").data
    return bind(declarations(data), inputs, table, table.path.parent)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "07"],
        ["007", "008", "009"],
        ["NA", "EU", "nan"],
        ["NA", "NULL", "N/A"],
        ["1.10", "1.1", "1e3"],
        ["308", "309", "310"],
        [2**62 + 1, 2**62 + 2, 3],
        [1, "one", 2.5],
    ],
)
@pytest.mark.parametrize("dtype", [None, "category"])
def test_labels_keep_their_spelling(read, labels, dtype):
    assert read({"g": pd.Series(labels, dtype=dtype)}).labels("g") == list(map(str, labels))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=5))
def test_floats_keep_every_digit(read, values):
    np.testing.assert_array_equal(read({"x": values}).column("x"), values)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([1, None], "Int64"), [1, np.nan]),
        (pd.array([True, None], "boolean"), [1, np.nan]),
        (pd.array([0.1, None], "Float64"), [0.1, np.nan]),
        (np.float32([0.1, 1]), [float(np.float32(0.1)), 1]),
        (pd.Categorical([2.5, None]), [2.5, np.nan]),
        (pd.Categorical([True, False]), [1, 0]),
        (pd.arrays.SparseArray([0, 3]), [0, 3]),
        ([Decimal("1.234"), Decimal("2.5")], [1.234, 2.5]),
        (["3", "10"], [3, 10]),
    ],
)
def test_numbers_of_every_dtype(read, column, expected):
    np.testing.assert_array_equal(read({"x": column}).column("x"), expected)


def test_counts_that_are_text_beside_a_word_are_not_taken_for_labels(read):
    with pytest.raises(HeldoutError, match="looks numeric, but is text such as 'NA'"):
        bound(read({"y": ["3", "10", "NA"]}), "array[N] int y;")


@pytest.mark.parametrize(
    ("doses", "codes", "labels"),
    [(DOSES, [2, 1, 2], ["low", "high"]), (DOSES.as_ordered(), [3, 2, 3], ["none", "low", "high"])],
)
def test_categories_keep_their_order_and_a_scale_its_unused_ones(read, doses, codes, labels):
    found = bound(read({"g": doses}), "int J; array[N] int<upper=J> g;")
    assert list(found.values["g"]) == codes and found.labels == {"J": labels}


def test_rows_are_gathered_in_the_order_of_the_categories(read):
    found = bound(read({"g": DOSES}), "array[N] int trials;", trials={"sizes": "g"})
    assert list(found.values["trials"]) == [1, 2] and found.labels == {"N": ["low", "high"]}


def test_the_first_category_is_the_baseline_of_dummies(read):
    table = read({"g": DOSES, "band": pd.cut([9, 15, 5], [0, 8, 10, 20])})
    found = bound(table, "int K; matrix[N, K] X;", X=["dummies(g)", "dummies(band)"])
    assert np.array(found.values["X"]).tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert found.labels == {"K": ["g = high", "band = (8, 10]", "band = (10, 20]"]}


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-02-01", "2023-12-31", "2024-01-02"]),
        pd.to_datetime(["2024-01-01 10:00:00.5", "2024-01-01 09:00:00.0", "2024-01-01 10:00:00.0"]),
        pd.to_datetime(["2024-07-01", "2023-12-31", "2024-01-02"]).tz_localize("Europe/Oslo"),
        pd.PeriodIndex(["2024Q2", "2023Q4", "2024Q1"], freq="Q"),
        pd.PeriodIndex(["2024-10", "2023-11", "2024-09"], freq="M"),
        pd.PeriodIndex(["2024-10-07", "2023-11-06", "2024-09-02"], freq="W"),
        pd.to_timedelta([10, 1, 9], "D"),
    ],
)
def test_times_in_the_index_keep_their_order(read, times):
    table = read({"y": [1, 2, 3]}, index=times.rename("when"))
    assert np.argsort(time_order(table, "when")).tolist() == [1, 2, 0]


def test_the_index_becomes_columns(read):
    assert read({"y": [1, 2]}, index=["a", "b"]).labels("row_names") == ["a", "b"]
    assert list(read({"y": [1, 2]}).columns) == ["y"]
    index = pd.MultiIndex.from_tuples([("s1", 1), ("s1", 2)], names=["subject", "y"])
    table = read({"y": [5, 6], 3: [[1], [2]], ("a", "b"): [1j, 2j]}, index=index)
    assert list(table.columns) == ["y", "3", "a_b", "subject"]
    assert table.column("y").tolist() == [5, 6]


def test_pandas_reads_the_same_frame_back():
    frame = pd.DataFrame({"g": DOSES.as_ordered(), "n": [1, 2, 3], "id": ["007", "NA", "x"]})
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(frame_as_parquet(frame))), frame)
