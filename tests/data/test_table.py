"""Tables as people save them give the clean file's columns, or a message with the cause."""

import csv
import datetime
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from heldout.config.settings import TableOptions
from heldout.core import limits
from heldout.core.errors import HeldoutError
from heldout.data.table import read_table

CLEAN = "site,mass,n\nNîmes,1234.5,3\nLyon,-0.25,10\nNîmes,7,0\n"
SITES, MASSES, COUNTS = ["Nîmes", "Lyon", "Nîmes"], [1234.5, -0.25, 7.0], [3.0, 10.0, 0.0]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, TableOptions(**options))

    return read


def assert_clean(table):
    assert table.column("site").tolist() == SITES
    assert table.column("mass").tolist() == MASSES
    assert table.column("n").tolist() == COUNTS
    assert table.rows.tolist() == [1, 2, 3]


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "bom and comment": ("# A note\n" + CLEAN).encode("utf-8-sig"),
    "windows-1252 and comment": ("# A note\n" + CLEAN).encode("cp1252"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("î", "i\u0302"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "padded with NULs": CLEAN.replace("Lyon", "Lyon\0\0"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "title": "Survey of sites, 2020\n\n" + CLEAN,
    "padded title": "Survey,,\nExported,2020-01-01,\nRows,3,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded cells": CLEAN.replace(",", " , ").replace("Lyon", '"Lyon"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n", 1),
    "header case": CLEAN.replace("site,mass,n", "Sité, MASS ,N"),
    "write.csv": '"","site","mass","n"\n"1","Nîmes",1234.5,3\n"5","Lyon",-0.25,10\n"6","Nîmes",7,0',
    "write.table": '"site" "mass" "n"\n"1" "Nîmes" 1234.5 3\n"2" "Lyon" -0.25 10\n"3" "Nîmes" 7 0',
    "write.table, tabs": "site\tmass\tn\n1\tNîmes\t1234.5\t3\n2\tLyon\t-0.25\t10\n3\tNîmes\t7\t0",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_table(read, form):
    assert_clean(read(SAVED[form]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no data rows"),
        ("1,2.5\n3,4.5\n", "line 1 holds numbers"),
        ("x,y\n1,2\n3\n5,6\n", "line 3 has 1 cells"),
        ("x,y\n1,2\n3,4,5\n5,6\n", "line 3 has 3 cells"),
        ("x,y\n1,2,5\n2,3,5\n", "line 2 has 3 cells"),
        ('y,x\n1,"a\n2,b\n', "line 2 has a quote"),
        ("x;y\na;1,234\nb;2,500\n", "'1,234' in line 2.*decimal mark or a thousands"),
        ("x;y\na;987\nb;1.234\n", "'1.234' in line 3.*decimal mark or a thousands"),
        ("x;y\n0,5;987\n0,7;1.234\n", "'1.234' in line 3"),
        ("x;y\na;2,5\nb;1.234\n", "'1.234' in line 3"),
        ('x,y\na,"1,234"\nb,5\n', "'1,234' in line 2"),
        ("x;y\na;1,5\nb;2.5\nc;3,5\n", "'2.5' in line 3"),
        ("x,y\na,1\nb,about 2\nc,3\n", "'about 2' in line 3"),
        ("x,y\na,1\nb,#DIV/0!\nc,3\n", "'#DIV/0!' in line 3"),
        ("x,y\na,none\nb,none\nc,none\nd,1\ne,2\n", "'none' in line 2"),
        ("x,y\na,1 kg\nb,2 kg\n", "'1 kg' in line 2"),
        ("x,y\nname,kg\na,1\nb,2\n", "'kg' in line 2"),
        ("x,y\n1,2\n3,4\n\nx,y\n5,6\n7,8\n", "'y' in line 5"),
        ("y,y\n1,2\n3,4\n", "several columns"),
        ("x,y\na,1\nb,2\nTotal,3\n", "line 4.*totals"),
        ("x,y\na,1\nb,2\nMean,1.5\n", "line 4.*averages"),
        ("x,y\na,1\nb,2\nc,4\n,7\n", "line 5.*totals"),
        ("y\n1\n2\n3\n4\n5\n15\n", "line 7.*totals"),
        ("x,y\na,10.4\nb,20.4\nTotal,31\n", "line 4.*totals"),
        ("x,y\na,1\nb,2\nall a,3\nc,4\nall c,4\nTotal,7\n", "line 7.*totals"),
        ("x,z,y\na,u,1\nb,v,2\nTotal,,1.4\n", "line 4.*totals"),
        ("x,y\na,1\nb,2\nGrand total,1.4\n", "line 4.*totals"),
        ("x,y\n1,1\n2,1\n1,1\n1,2\n2,1\n7,6\n", "line 7.*totals"),
        ("x,y\na,1\nb,2\nSource: a survey,\n", "line 4.*note"),
        ("y\n1,5\n2,5\n3,1\n", "decimal comma, or a row name"),
    ],
)
def test_doubtful_files_are_refused(read, content, message):
    with pytest.raises(HeldoutError, match=message):
        read(content).column("y")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\na,1.234\nb,2.500\n", [1.234, 2.5]),
        ("x;y\n0,5;1,234\n0,7;2,500\n", [1.234, 2.5]),
        ("x,y\na,TRUE\nb,false\nc,NA\n", [1, 0, np.nan]),
        ("x,y\na,\nb,.\nc,2\n", [np.nan, np.nan, 2]),
        ("x,y,x\n1,1,2\nabout 2,5,2\n3,7,2\n", [1, 5, 7]),
        ("x,y\ngood,1\npoor,2\naverage,9\n", [1, 2, 9]),
        ("x,y\na,0\nb,1\nc,1\nd,2\n", [0, 1, 1, 2]),
        ("brand,y\nShell,1.8\nBP,1.82\nEsso,1.79\nTotal,1.81\n", [1.8, 1.82, 1.79, 1.81]),
        ("place,y\nAisne,5\nOise,8\nSomme,6\nVar,11\n", [5, 8, 6, 11]),
        ("y\n1\n2\n1\n1\n2\n7\n", [1, 2, 1, 1, 2, 7]),
        ("id,y\na,1\nb,2\nc,1\nd,1\ne,2\nf,7\n", [1, 2, 1, 1, 2, 7]),
        ("y,2019,2020\n1,2,3\n4,5,6\n", [1, 4]),
        ("y\n1,5\n2\n-0,25\n", [1.5, 2, -0.25]),
        ("My data, 2020\n\ny\n1,5\n7,5\n", [1.5, 7.5]),
        ('Report\n""\ny\n1\n2\n', [1, 2]),
        ("# Exported today\n# By me\ny\n1\n2\n", [1, 2]),
        ('x,y,answers\n0.5,1.234,"1,2"\n0.7,2.345,3\n', [1.234, 2.345]),
        ('"y"\n"1",5\n"2",7\n', [5, 7]),
        ('"","y"\n"1",5\n"2",7\n', [5, 7]),
        ("y\n1\n\n3\n\n\n", [1, np.nan, 3]),
        ('y\n1,5\n""\n', [1.5, np.nan]),
        ('y\n1\nNA\n""\n', [1, np.nan, np.nan]),
    ],
)
def test_values(read, content, expected):
    assert_array_equal(read(content).column("y"), expected)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\na;1,234\nb;2,500\n", {"decimal": ","}, [1.234, 2.5]),
        ("x;y\na;1,234\nb;2,500\n", {"decimal": "."}, [1234, 2500]),
        ("x;y\na;987\nb;1.234\n", {"decimal": ","}, [987, 1234]),
        ("x;y\na;987\nb;1.234\n", {"decimal": "."}, [987, 1.234]),
        ("y\n1,5\n2,5\n3,1\n", {"decimal": ","}, [1.5, 2.5, 3.1]),
        ("y\n1,5\n2,5\n3,1\n", {"decimal": "."}, [5, 5, 1]),
        ("y x;z\n1 a\n2 b;c;d\n", {"separator": "space"}, [1, 2]),
        ("x,y\na,b,c\nd\nx,y\n1,2\n", {"header": 4}, [2]),
        ("Trial two\ny\n1\n2\n", {"header": 2}, [1, 2]),
        ("Trial of 2020\nx y\n1 2\n3 5\n", {"header": 2}, [2, 5]),
    ],
)
def test_a_refusal_names_the_key_that_settles_it(read, content, options, expected):
    with pytest.raises(HeldoutError, match=f"`{next(iter(options))}"):
        read(content).column("y")
    assert read(content, **options).column("y").tolist() == expected


def test_header(read):
    content = "\n2019,2020\n3,4.5\n"
    with pytest.raises(HeldoutError, match=r"`header: 2`.*`header: false`"):
        read(content)
    assert read(content, header=False).column("V2").tolist() == [2020, 4.5]
    for header in (2, True):
        assert read(content, header=header).column("2020").tolist() == [4.5]
    with pytest.raises(HeldoutError, match="`header` is 1, but that line holds no text"):
        read(content, header=1)


def test_lines_above_a_given_header_are_not_read(read):
    assert read('"Big" trial; 2020\nx,y\n1,2\n', header=2).column("y").tolist() == [2]


def test_no_header_keeps_a_column_that_starts_with_a_gap(read):
    assert_array_equal(read("1,2,\n3,4,5\n", header=False).column("V3"), [np.nan, 5])
    assert list(read("1,2,\n3,4,\n", header=False).columns) == ["V1", "V2"]


def test_decimal_is_held_against_the_file(read):
    with pytest.raises(HeldoutError, match=r"'2\.5' in line 3.*decimal mark ','"):
        read("x;y\na;1\nb;2.5\n", decimal=",").column("y")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json"])
def test_decimal_changes_no_stored_number(read, suffix):
    columns, file = {"stored": [1.234, 2.0], "typed": ["1,234", "2"]}, io.BytesIO()
    if suffix == "json":
        file.write(json.dumps(columns).encode())
    else:
        write = pd.DataFrame.to_excel if suffix == "xlsx" else pd.DataFrame.to_parquet
        write(pd.DataFrame(columns), file)
    table = read(file.getvalue(), f"data.{suffix}", decimal=",")
    assert table.column("stored").tolist() == table.column("typed").tolist() == [1.234, 2]


def test_footer_says_where_the_data_end(read):
    content = "x,y\na,1\nb,2\nTotal,3\nMean,1.5\n"
    with pytest.raises(HeldoutError, match=r"line 4.*`footer: 2`.*`footer: 0`"):
        read(content)
    assert read(content, footer=2).column("y").tolist() == [1, 2]
    assert read(content, footer=0).column("y").tolist() == [1, 2, 3, 1.5]
    assert read("x,y\na,1\nb,2\n\nA survey\n", footer=1).column("y").tolist() == [1, 2]
    with pytest.raises(HeldoutError, match="no data rows"):
        read(content, footer=9)


def test_names_resolve_only_when_unique(read):
    table = read("Air Flow,dose,Dose\n1,2,3\n")
    assert table.resolve("air.flow") == "Air Flow"
    assert table.column("Dose").tolist() == [3]
    assert table.resolve("DOSE") is None
    with pytest.raises(HeldoutError, match="any of the columns dose, Dose"):
        table.column("DOSE")
    with pytest.raises(HeldoutError, match="Did you mean 'Air Flow'"):
        table.column("airflw")


def test_rows_keep_their_numbers_when_others_are_dropped(read):
    table = read("g,y\na,1\n\nb,2\nNA,3\nc,4\n").without({1})
    assert table.rows.tolist() == [2, 3, 4]
    with pytest.raises(HeldoutError, match=r"'g'.*row 3\."):
        table.labels("g")
    assert table.without({3}).labels("g") == ["b", "c"]


def test_labels(read):
    table = read(
        "short,long,mixed,plot\n308.0,9007199254740992,1,1.1\n309,9007199254740993,2b,1.10\n"
    )
    assert table.labels("short") == ["308", "309"]
    assert table.labels("long") == ["9007199254740992", "9007199254740993"]
    assert table.labels("mixed") == ["1", "2b"]
    with pytest.raises(HeldoutError, match="may be two labels"):
        table.labels("plot")


def test_workbook_with_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([None, "Survey"])
    book.active.append([])
    book.active.append([None, "site", "mass", "n", "when", "ok"])
    for row in zip(SITES, MASSES, [3, "10", 0], strict=True):
        book.active.append([None, *row, datetime.date(2024, 1, 31), True])
    data = book.active
    book.create_sheet("About", 0).append(["Exported in", 2024])
    book.save(tmp_path / "data.XLSX")
    table = read_table(tmp_path / "data.XLSX")
    assert_clean(table)
    assert table.column("ok").tolist() == [1, 1, 1]
    book.copy_worksheet(data)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(HeldoutError, match=r"same columns\. Set `sheet`"):
        read_table(tmp_path / "two.xlsx")
    book["Sheet Copy"]["D4"] = 99
    book.save(tmp_path / "two.xlsx")
    assert_clean(read_table(tmp_path / "two.xlsx", TableOptions(sheet="Sheet")))
    assert read_table(tmp_path / "two.xlsx", TableOptions(sheet="sheet copy")).column("n")[0] == 99
    with pytest.raises(HeldoutError, match=r"no sheet 'Shet'\. Did you mean 'Sheet'"):
        read_table(tmp_path / "two.xlsx", TableOptions(sheet="Shet"))


def test_a_formula_with_no_stored_value_is_not_a_missing_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y", "gap"], [1, 5, 1], [], [2, "=A4*2", None], [3, 7, 2]):
        book.active.append(row)
    book.active["C4"].number_format = "0.00"
    book.save(tmp_path / "data.xlsx")
    table = read_table(tmp_path / "data.xlsx")
    assert_array_equal(table.column("gap"), [1, np.nan, 2])
    assert not table.missing("y").any()
    for use in (table.column, table.labels):
        with pytest.raises(HeldoutError, match=r"formula with no stored value in line 4\. Open"):
            use("y")


def test_parquet(tmp_path):
    frame = pd.DataFrame({"site": pd.Categorical(SITES), "mass": MASSES, "n": [3, 10, 0]})
    frame["id"] = [2**60, 2**60 + 1, 5]
    frame["ok"] = pd.array([True, None, False], dtype="boolean")
    frame["nested"] = [[1], [2], [3]]
    frame.to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert_clean(table)
    assert table.labels("id") == [str(2**60), str(2**60 + 1), "5"]
    assert_array_equal(table.column("ok"), [1, np.nan, 0])


@pytest.mark.parametrize("suffix", ["parquet", "json"])
def test_na_is_a_label_where_the_format_has_nulls(read, suffix):
    columns = {"region": ["NA", "EU", None], "same": ["NA"] * 3, "typed": ["1.5", "NA", "2"]}
    content = json.dumps(columns) if suffix == "json" else pd.DataFrame(columns).to_parquet()
    table = read(content, f"data.{suffix}")
    assert table.column("region").tolist() == ["NA", "EU", None]
    assert table.column("same").tolist() == ["NA"] * 3
    assert_array_equal(table.column("typed"), [1.5, np.nan, 2])


def test_stan_json(read):
    table = read('{"N": 2, "y": [0.1, "Inf"], "u": [1], "X": [[1], [2]]}', "data.json")
    assert {name: list(v) for name, v in table.columns.items()} == {"y": [0.1, np.inf], "u": [1]}
    assert table.json["X"] == [[1], [2]]
    assert table.rows.size == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", CLEAN, "not a sound xlsx"),
        ("a.parquet", CLEAN, "not a sound Parquet"),
        ("a.json", '{"y": [1,\n2,]}', "line 2 is not valid JSON"),
        ("a.json", '{"y": [1], "y": [2]}', "appears twice"),
        ("a.json", "[1]", "one object"),
        ("a.rds", CLEAN, "Save it as CSV"),
    ],
)
def test_broken_files(read, name, content, message):
    with pytest.raises(HeldoutError, match=f"{name}.*{message}"):
        read(content, name)


def test_missing_file(tmp_path):
    with pytest.raises(HeldoutError, match=r"Cannot find.*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_row_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    assert len(read("y\n" + "1\n" * 10).rows) == 10
    for count in (11, 100, 1000):
        with pytest.raises(HeldoutError, match="more than 10 rows"):
            read("y\n" + "1\n" * count)


def test_text_tables_need_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("y\n1\n")
    script = (
        "import pathlib, sys, heldout.data.binding, heldout.data.dates, heldout.data.table;"
        "heldout.data.table.read_table(pathlib.Path('a.csv'));"
        "assert not {'pandas', 'openpyxl', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def read_bytes(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        path.write_bytes(content)
        return read_table(path)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.text('abéüÅñ ,;"\t', max_size=6).map(lambda text: f"g{text}x"),
            st.floats(allow_nan=False, allow_infinity=False),
            st.none() | st.integers(-(10**6), 10**6),
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "A title\n", "A title\n\n"]),
)
def test_any_dialect_round_trips(rows, separator, mark, encoding, quoting, ending, title):
    rows = [("first", 0.5, -1), *rows, ("last", -0.75, 0)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerow(["group", "x", "n"])
    writer.writerows((group, repr(x).replace(".", mark), n) for group, x, n in rows)
    table = read_bytes((title + text.getvalue()).encode(encoding))
    groups, xs, ns = zip(*rows, strict=True)
    assert table.column("group").tolist() == list(groups)
    assert table.column("x").tolist() == list(xs)
    assert_array_equal(table.column("n"), [np.nan if n is None else n for n in ns])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text('xy12.,;"\t\n\n -e', max_size=40).map(str.encode) | st.binary(max_size=30))
def test_any_bytes_give_a_table_or_a_message(content):
    try:
        table = read_bytes(content)
    except HeldoutError:
        return
    assert {len(values) for values in table.columns.values()} == {len(table.rows)}
