"""Labels that are spelled almost alike are never taken for two without the user's word."""

import pytest

from heldout.config.settings import TableOptions
from heldout.core.errors import HeldoutError
from heldout.data.binding import bind
from heldout.data.table import read_table
from heldout.language import parser, syntax

GROUPS = "int N; int J; array[N] int<lower=1, upper=J> g;"
TEAMS = GROUPS + "array[N] int<lower=1, upper=J> h;"


@pytest.fixture
def table(tmp_path):
    def table(content, *distinct):
        (tmp_path / "data.csv").write_text(content, encoding="utf-8")
        return read_table(tmp_path / "data.csv", TableOptions(distinct_labels=list(distinct)))

    return table


def filled(table, block, **inputs):
    declared = syntax.declarations(parser.parse_statements(block))
    return bind(declared, inputs, table, table.path.parent).values


@pytest.mark.parametrize(
    "twin", ["s308", "S 308", "S\u00a0308", "S308\u200b", "\uff33308", "S308."]
)
@pytest.mark.parametrize(
    ("block", "entry"),
    [
        (GROUPS, "id"),
        (GROUPS, "index(id)"),
        ("int N; vector[N] y; int K; matrix[N, K] g;", ["dummies(id)"]),
        ("int N; vector[N] g;", 'id == "S308"'),
        ("int N; vector[N] g;", "id != other"),
    ],
)
def test_every_use_names_both_spellings(table, block, entry, twin):
    content = f"id,other,y\nS308,a,1\nS309,b,5\n{twin},c,2\n"
    with pytest.raises(HeldoutError, match=r"'S308'.*row 1.*row 3.*distinct_labels: \[id") as error:
        filled(table(content), block, g=entry)
    assert repr(twin) in str(error.value)
    assert filled(table(content, "ID", "other"), block, g=entry)["N"] == 3


def test_groups_strata_and_units(table):
    content = "id,y\nAA,1\nAa,5\naa,2\n"
    with pytest.raises(HeldoutError, match=r"'AA'.*'Aa'"):
        table(content).labels("id")
    assert table(content, "id").labels("id") == ["AA", "Aa", "aa"]
    assert filled(table(content, "id"), GROUPS, g="id")["g"] == [1, 2, 3]


def test_listing_the_levels_says_that_they_differ(table):
    genotypes = table("id,y\nAA,1\nAa,5\naa,2\n")
    assert filled(genotypes, GROUPS, g='levels(id, "aa", "Aa", "AA")')["g"] == [3, 2, 1]
    with pytest.raises(HeldoutError, match=r"'AA' in row 1.*'Aa'"):
        filled(genotypes, GROUPS, g='levels(id, "aa", "Aa")')


@pytest.mark.parametrize("inputs", [{}, {"g": "index(g)", "h": "index(h)"}])
def test_columns_that_share_a_numbering(table, inputs):
    content = "g,h\nLeeds,Hull\nHull,leeds\n"
    with pytest.raises(HeldoutError, match=r"'Leeds'.*'leeds'.*distinct_labels: \[g, h\]"):
        filled(table(content), TEAMS, **inputs)
    assert filled(table(content, "g", "h"), TEAMS, **inputs)["J"] == 3


def test_spellings_that_change_no_value_stop_nothing(table):
    sexes = table("sex,y\nf,1\nm,5\nM,2\n")
    assert filled(sexes, "int N; vector[N] g;", g='sex == "f"')["g"] == [1, 0, 0]
    assert sexes.without({3}).labels("sex") == ["f", "m"]


def test_numbers_that_are_two_labels(table):
    content = "plot,y\n1.1,1\n1.10,5\n"
    with pytest.raises(HeldoutError, match="distinct_labels"):
        table(content).labels("plot")
    assert table(content, "plot").labels("plot") == ["1.1", "1.10"]
