"""Inputs that gather a long table's rows by group."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.config.validation import validate
from heldout.core.errors import HeldoutError
from heldout.data.binding import bind
from heldout.data.table import Table, read_table
from heldout.language.parser import parse_program
from heldout.language.syntax import declarations

TRIALS = """id,number,trial,choice,rt,age,site
b,1,2,left,0.5,30,north
a,3,1,right,0.7,20,south
b,1,1,right,0.9,30,north
c,2,1,left,0.4,70,north
b,1,3,left,0.6,30,north
c,2,2,right,0.8,70,north
"""
PEOPLE = "person,height\nd,NA\nc,1.9\na,1.5\nb,1.7\n"
PADDED = "int S; int T; array[S] int<upper=T> n; array[S, T] real rt;"
SIZES, RT, AGE = {"sizes": "id"}, {"pad": "rt", "by": "id"}, {"value": "age", "by": "id"}
HEIGHT = {"value": "height", "by": "id", "file": "people.csv", "label": "person"}


def bound(block, table, base, inputs):
    config, _ = validate({"data": "t.csv", "models": {"m": {"stan": "m.stan", "inputs": inputs}}})
    declared = declarations(parse_program(f"data {{ {block} }}").data)
    return bind(declared, config.models["m"].inputs, table, base)


@pytest.fixture
def fill(tmp_path):
    def fill(block, people=PEOPLE, **inputs):
        (tmp_path / "t.csv").write_text(TRIALS)
        (tmp_path / "people.csv").write_text(people)
        return bound(block, read_table(tmp_path / "t.csv"), tmp_path, inputs).values

    return fill


def test_trials_are_padded_in_order_with_a_value_that_the_bounds_allow(fill):
    block = PADDED + "array[T, S] int<lower=1, upper=2> choice;"
    choice = {"pad": "choice", "by": "id", "order_by": "trial"}
    assert fill(block, n=SIZES, rt=RT | {"fill": -1}, choice=choice) == {
        "S": 3,
        "T": 3,
        "n": [1, 3, 2],
        "rt": [[0.7, -1, -1], [0.9, 0.5, 0.6], [0.4, 0.8, -1]],
        "choice": [[2, 2, 1], [1, 1, 2], [1, 1, 1]],
    }
    assert fill(PADDED, n=SIZES, rt=RT, T=4)["rt"][1] == [0.5, 0.9, 0.6, 0]


def test_ragged_rows_are_laid_end_to_end(fill):
    block = "int N; int S; array[S + 1] int from; array[S] int to; vector[N] rt; matrix[2, N] X;"
    found = fill(block, **{"from": {"starts": "id"}}, to={"ends": "id"}, X=[1, "age"])
    assert (found["from"], found["to"]) == ([1, 2, 5, 7], [1, 4, 6])
    assert found["rt"] == [0.7, 0.5, 0.9, 0.6, 0.4, 0.8]
    assert found["X"][1] == [20, 30, 30, 30, 70, 70]


@pytest.mark.parametrize("index", ["id", "number", 'levels(id, "c", "a", "b")'])
def test_group_values_follow_the_programs_index(fill, index):
    block = "int N; int J; array[N] int<upper=J> g; vector[J] u; vector[J] h; vector[J] least;"
    found = fill(block, g=index, u=AGE, h=HEIGHT, least={"summary": "min(rt)", "by": "id"})
    of_row = np.array(found["g"]) - 1
    assert np.array(found["u"])[of_row].tolist() == [30, 20, 30, 70, 30, 70]
    assert np.array(found["h"])[of_row].tolist() == [1.7, 1.5, 1.7, 1.9, 1.7, 1.9]
    assert np.array(found["least"])[of_row].tolist() == [0.5, 0.7, 0.5, 0.4, 0.5, 0.4]


def test_group_values_fill_matrices_further_indices_and_rows(fill):
    block = "int N; int J; int K; int L; vector[N] rt; vector[N] h; matrix[J, K] U;"
    block += "array[J] int<upper=L> site; vector[L] oldest;"
    found = fill(
        block,
        h=HEIGHT,
        U={"value": [1, "age - mean(age)", "dummies(site)"], "by": "id"},
        site={"value": 'levels(site, "south", "north")', "by": "id"},
        oldest={"summary": "max(age)", "by": "site"},
    )
    assert found["U"] == [[1, -20, 1], [1, -10, 0], [1, 30, 0]]
    assert (found["site"], found["oldest"]) == ([1, 2, 2], [20, 70])
    assert found["h"] == [1.7, 1.5, 1.7, 1.9, 1.7, 1.9]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from([1.0, 2.0, 10.0, 33.0]), min_size=1, max_size=20))
def test_every_row_has_one_cell_and_can_be_found_again(ids):
    rt = np.arange(len(ids)) + 0.5
    table = Table(Path("t.csv"), {"id": np.array(ids), "rt": rt}, np.arange(len(ids)) + 1)
    block = PADDED + "int N; vector[N] flat;"
    found = bound(block, table, Path(), {"n": SIZES, "rt": RT, "flat": "rt"})
    groups = [rt[np.array(ids) == name].tolist() for name in sorted(set(ids))]
    assert [row[:n] for row, n in zip(found.values["rt"], found.values["n"], strict=True)] == groups
    assert found.values["flat"] == [value for group in groups for value in group]
    assert found.by_row("rt").tolist() == found.by_row("flat").tolist() == rt.tolist()


INDEXED = "int N; int J; array[N] int<upper=J> g; vector[J] u;"
RAGGED = "int N; int S; array[S] int n; vector[N] rt;"
WAVES, TIME = f"{PADDED} vector[T] time;", {"value": "10 * trial", "by": "trial"}


def test_a_value_for_each_trial_number_runs_along_the_padded_rows(fill):
    values = fill(WAVES, rt=RT | {"order_by": "trial"}, n=SIZES, time=TIME)
    assert values["time"] == [10, 20, 30] and values["rt"][1] == [0.9, 0.5, 0.6]
    assert (
        fill(
            WAVES.replace("array[S] int<upper=T> n;", ""), rt=RT | {"order_by": "trial"}, time=TIME
        )["rt"]
        == values["rt"]
    )


def test_lengths_may_be_a_predictor_beside_an_index(fill):
    counts = {"summary": "max(trial)", "by": "id"}
    assert fill(f"{INDEXED} array[J] int n;", g="id", u=AGE, n=counts)["n"] == [1, 3, 2]


@pytest.mark.parametrize(
    ("block", "inputs", "message"),
    [
        (PADDED, {}, r"`rt: \{pad: rt, by: GROUP\}`, and `\{sizes: GROUP\}`"),
        (PADDED, {"rt": RT}, r"`n: \{sizes: GROUP\}`"),
        (PADDED, {"rt": "rt", "n": [1, 3, 2]}, r"Sizes conflict.*\{pad: COLUMN, by: GROUP\}"),
        (PADDED, {"rt": RT, "n": SIZES, "T": 2}, "Sizes conflict"),
        (PADDED, {"rt": RT, "n": {"sizes": "site"}}, "counts the groups of n"),
        (PADDED, {"rt": RT | {"order_by": "age"}, "n": SIZES}, "rows 1 and 3 have the same"),
        (PADDED, {"rt": {"pad": "rt"}}, "`pad` needs `by`"),
        (PADDED, {"rt": {"padd": "rt", "by": "id"}}, "did you mean 'pad'"),
        (PADDED, {"rt": RT | SIZES}, "exactly one of"),
        (PADDED, {"n": SIZES | {"fill": 0}}, "'fill' does not go with `sizes`"),
        (PADDED, {"n": RT}, "1 dimension"),
        ("int S; int T; array[S, T] int rt;", {"rt": RT}, "whole numbers.*rows 1, 2"),
        ("int S; int T; matrix<lower=0>[S, T] rt;", {"rt": RT | {"fill": -1}}, "padding is -1"),
        (INDEXED, {"g": "id", "u": "age"}, r"\{value: COLUMN, by: GROUP\}"),
        (INDEXED, {"g": "id", "u": AGE | {"value": "rt"}}, "'b': 0.5 in row 1 and 0.9 in row 3"),
        (INDEXED, {"g": "id", "u": {"summary": "rt", "by": "id"}}, "varies within"),
        (INDEXED, {"g": "age", "u": AGE}, "numbers them with gaps"),
        (INDEXED, {"g": "site", "u": AGE}, "counts the groups of g"),
        (INDEXED, {"g": 'levels(id, "a", "b", "c", "d")', "u": AGE}, "no row holds the id d"),
        (INDEXED, {"g": "id", "u": HEIGHT, "people": "person,height\na,1\nb,2"}, "'person' is c"),
        (INDEXED, {"g": "id", "u": HEIGHT, "people": PEOPLE.replace("1.7", "")}, r"4.*values\.$"),
        (INDEXED, {"g": "id", "u": HEIGHT, "people": PEOPLE + "a,2\n"}, "'a' in rows 3, 5"),
        (RAGGED, {"n": {"summary": "max(trial)", "by": "id"}}, r"Write `\{sizes: id\}`"),
        (WAVES, {"rt": RT, "n": SIZES, "time": TIME}, "row 1 is not in the place of its trial"),
        ("int N; int J; array[N] int number; vector[J] u;", {"u": AGE}, "several orders"),
        (
            "int N; int S; array[S] int n; vector[N] rt; vector[N] w;",
            {"n": SIZES, "w": [1, 2, 3, 4, 5, 6]},
            "cannot follow them",
        ),
    ],
)
def test_faults_are_named(fill, block, inputs, message):
    with pytest.raises(HeldoutError, match=message):
        fill(block, **inputs)
