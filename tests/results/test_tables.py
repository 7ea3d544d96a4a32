import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.results.tables import read_table, write_table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


def round_trip(path, **columns):
    write_table(path, pd.DataFrame(columns))
    return read_table(path)


def test_the_bytes(path):
    frame = pd.DataFrame(
        {
            "model": ["=1+1", 'é, "b"', "'x"],
            "@x": [-0.1 - 0.2, np.nan, -np.inf],
            "rank": pd.array([-1, None, 2], dtype="Int64"),
            "mixed": [-2, "-log(y)", " +1"],
        }
    )
    write_table(path, frame)
    assert path.read_bytes().decode() == (
        "model,'@x,rank,mixed\n"
        "'=1+1,-0.30000000000000004,-1,-2\n"
        '"é, ""b""",,,\'-log(y)\n'
        "''x,-inf,2,' +1\n"
    )
    assert list(read_table(path)) == list(frame)


@pytest.mark.parametrize("names", [["1", "2"], ["NA", "null"], ["True", "False"], ["1e3", "inf"]])
def test_a_model_is_always_text(path, names):
    assert round_trip(path, model=names).model.tolist() == names


@pytest.mark.parametrize("units", [[1, -2], ["01", "2"], ["1.0", "2"], ["NA", "1"], ["9" * 30]])
def test_a_unit_is_an_integer_only_if_written_as_one(path, units):
    assert round_trip(path, unit=units).unit.tolist() == units


def test_empty_rows_and_tables(path):
    np.testing.assert_equal(round_trip(path, x=[np.nan, 1.0]).x.to_numpy(), [np.nan, 1])
    assert round_trip(path, model=[], unit=[], x=[]).shape == (0, 3)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.text("a1'\"=-+@, \t\r\né", min_size=1), st.floats()), min_size=1))
def test_text_and_floats_come_back_unchanged(path, rows):
    names, values = map(list, zip(*rows, strict=True))
    frame = round_trip(path, model=names, **{names[0]: values})
    assert list(frame) == ["model", names[0]]
    assert frame.model.tolist() == names
    np.testing.assert_array_equal(frame[names[0]], values)
