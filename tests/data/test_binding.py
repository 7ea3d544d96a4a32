"""A data block, a table and `inputs` give Stan's data, or a message naming the variable."""

import hashlib
import json
from pathlib import Path

import pytest

from heldout.core.errors import HeldoutError
from heldout.data.binding import bind, input_columns, missing_rows
from heldout.data.table import read_table
from heldout.language import parser, syntax
from heldout.language.values import stan_value

CSV = """y,x,n,k,site,id,home,away,gap
1.5,0,10,4,b,30,A,B,1
2.5,1,20,5,a,10,B,C,NA
4,2,30,6,b,30,B,B,3
"""
Y = "int N; vector[N] y;"
GROUPS = "int N; int J; array[N] int<lower=1, upper=J> g;"


def declared(block):
    return syntax.declarations(parser.parse_statements(block))


@pytest.fixture
def bound(tmp_path):
    def bound(block, inputs=None, data=CSV, ones=()):
        path = tmp_path / ("data.json" if isinstance(data, dict) else "data.csv")
        path.write_text(json.dumps(data) if isinstance(data, dict) else data)
        return bind(declared(block), inputs or {}, read_table(path), tmp_path, ones)

    return bound


def test_values_are_plain_typed_and_in_order(bound):
    result = bound(
        "int N; int K; matrix[N, K] X; array[N] int n; vector[N] Y; real s; vector[N] w;",
        {"X": [1, "x / 2"], "s": "2 * max(x)"},
        ones=["w"],
    )
    assert json.dumps(result.values) == (
        '{"N": 3, "K": 2, "X": [[1.0, 0.0], [1.0, 0.5], [1.0, 1.0]], "n": [10, 20, 30], '
        '"Y": [1.5, 2.5, 4.0], "s": 4.0, "w": [1.0, 1.0, 1.0]}'
    )
    assert result.expressions == {"X": ["1", "x / 2"], "n": ["n"], "Y": ["y"], "s": ["2 * max(x)"]}


@pytest.mark.parametrize(
    ("block", "inputs", "expected"),
    [
        ("int T; vector[T - 1] y;", {}, {"T": 4}),
        (Y + "int K; matrix[N, K + 1] X;", {"X": [1, "x"]}, {"K": 1}),
        (Y + "int K; matrix[N, K] X;", {"X": []}, {"K": 0, "X": [[], [], []]}),
        (Y + "int K; matrix[N, K] X;", {"X": [1]}, {"X": [[1], [1], [1]]}),
        (Y + "int K; matrix[N, K] X;", {"X": "x"}, {"X": [[0], [1], [2]]}),
        (Y + "int K; matrix[N, K] X;", {"X": ["dummies(site)"]}, {"X": [[1], [0], [1]]}),
        (Y + "int K; array[K] vector[N] X;", {"X": ["x", "k"]}, {"X": [[0, 1, 2], [4, 5, 6]]}),
        (
            Y + "int K; matrix[K, N] X;",
            {"X": ["x", "k", 1]},
            {"X": [[0, 1, 2], [4, 5, 6], [1, 1, 1]]},
        ),
        ("int N; array[N, 2] int Z;", {"Z": ["x", "k"]}, {"Z": [[0, 4], [1, 5], [2, 6]]}),
        (Y + "vector[N] w;", {"w": 2}, {"w": [2, 2, 2]}),
        (Y + "int K; vector[K] m;", {"m": [0, "1e-3", "max(x)"]}, {"K": 3, "m": [0, 0.001, 2]}),
        ("int K; cov_matrix[K] S;", {"S": [[2, 0], [0, "1e1"]]}, {"K": 2, "S": [[2, 0], [0, 10]]}),
        ("int flag; int M; vector[flag ? M : 0] u;", {"flag": False, "M": 2}, {"u": []}),
        (GROUPS, {"g": "site"}, {"J": 2, "g": [2, 1, 2]}),
        (GROUPS, {"g": "index(id)"}, {"J": 2, "g": [2, 1, 2]}),
        (GROUPS, {"g": 'levels(site, "b", "c", "a")'}, {"J": 3, "g": [1, 3, 1]}),
        (GROUPS, {"g": "id", "J": 30}, {"g": [30, 10, 30]}),
        (GROUPS + "vector[J] u;", {"g": "x + 1", "u": [5, 6, 7, 8]}, {"J": 4}),
        (
            "int N; int T; array[N] int<upper=T> home; array[N] int<upper=T> away;",
            {},
            {"T": 3, "home": [1, 2, 2], "away": [2, 3, 2]},
        ),
        ("int N; array[N] int c;", {"c": "100 * (0.29 + x)"}, {"c": [29, 129, 229]}),
        ("int N; vector<upper=mine(N)>[N] y;", {}, {"N": 3}),
    ],
)
def test_fills(bound, block, inputs, expected):
    values = bound(block, inputs).values
    assert {name: values[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("block", "inputs", "message"),
    [
        (Y, {"yy": "x"}, "'yy'.*Did you mean 'y'"),
        ("int N; vector[N] sit;", {}, "Nothing fills the data variable sit.*'site'"),
        (Y + "int K;", {}, "Nothing fills the data variable K"),
        (Y + "int k; vector[k] m;", {}, "Nothing fills the data variable m"),
        (Y + "int K; matrix[N, K] X;", {}, "Nothing fills the data variable X"),
        (Y + "vector[N] Y;", {}, "Nothing fills the data variable Y"),
        ("int N; vector[N %/% 2] y;", {}, "Nothing fills the data variable N"),
        (GROUPS, {"g": "id"}, r"variable J.*index\(COLUMN\)"),
        (Y, {"N": 4}, "y .* gets 3 values.*N is 4"),
        (Y + "vector[N] u;", {"u": [1, 2]}, "u .* gets 2 values.*N is 3"),
        (Y + "matrix[N, 3] X;", {"X": ["x", "k"]}, "3 × 2.*declares 3"),
        ("int N; int K; matrix[K, N] X;", {"X": ["x", "k"]}, "Either size"),
        (Y + "matrix[2, 2] S;", {"S": [1, 2]}, "a list for each"),
        (Y + "vector[2] m;", {"m": 1}, "one entry per row"),
        (Y + "real s;", {"s": "x"}, "differs between rows"),
        (Y + "real s;", {"s": None}, "cannot fill"),
        (Y + "real s;", {"s": [1, 2]}, "dimension"),
        (Y + "matrix[2, 2] S;", {"S": [[1, 2], [3]]}, "equal length"),
        (Y, {"y": "gap"}, "variable y.*'gap'.*row 2.*missing: drop"),
        (Y, {"y": "site"}, "only integer arrays"),
        (Y + "matrix[N, 1] X;", {"X": ["site"]}, r"dummies\(site\)"),
        ("int N; array[N] int y;", {}, "whole numbers.*rows 1, 2, first with 1.5"),
        ("int N; array[N] int n;", {"n": "n * 1e8"}, "integers end.*row 3"),
        ("int N; vector<lower=1>[N] x;", {}, "lower=1, but 'x' is 0 in row 1"),
        ("int<lower=5> N; vector[N] y;", {}, "variable N.*lower=5"),
        (Y + "vector<lower=y>[N] u;", {"u": "x + 1.5"}, r"lower=y \(4\).*3.5 in row 3"),
        (Y + "matrix<upper=5>[N, 2] X;", {"X": ["x", "k"]}, "'k' is 6 in row 3"),
        ("int N; array[N] int<lower=0, upper=1> site;", {}, "numbered from 1"),
        (GROUPS + "vector[J] u;", {"g": "site", "u": [1, 2, 3]}, "2 labels.*J is 3"),
        (GROUPS + "vector[J] x;", {"g": "id / 10"}, "one value for each group"),
        (GROUPS + "array[N] int<upper=J> home;", {"g": "index(id)"}, "different labels"),
    ],
)
def test_refusals(bound, block, inputs, message):
    with pytest.raises(HeldoutError, match=message):
        bound(block, inputs)


def test_a_header_that_is_a_number(bound):
    data = "id,2019\na,5\nb,6\n"
    assert bound(Y, {"y": "`2019`"}, data).values["y"] == [5, 6]
    with pytest.raises(HeldoutError, match="both a number and a column"):
        bound(Y, {"y": 2019}, data)


MATRIX_FILES = {
    "bare.csv": "5,0.5\n2,3\n",
    "header.csv": "a,b\n5,0.5\n2,3\n",
    "write_csv.csv": '"","V1","V2"\n"1",5,0.5\n"2",2,3\n',
    "write_table.txt": '"V1" "V2"\n"1" 5 0.5\n"2" 2 3\n',
    "pandas.csv": ",0,1\n0,5,0.5\n1,2,3\n",
    "codes.csv": ",31,47\n31,5,0.5\n47,2,3\n",
    "row_names.csv": "a,5,0.5\nb,2,3\n",
    "both.csv": "area;a;b\na;5;0,5\nb;2;3\n",
    "savetxt.txt": "5.0e+00 5.0e-01\n2.0e+00 3.0e+00\n",
    "list.json": "[[5, 0.5], [2, 3]]",
    "keyed.json": '{"M": 2, "W": [[5, 0.5], [2, 3]]}',
}


@pytest.mark.parametrize("name", MATRIX_FILES)
def test_matrix_from_a_file(bound, tmp_path, name):
    (tmp_path / name).write_text(MATRIX_FILES[name])
    result = bound("int A; int B; matrix[A, B] W;", {"W": {"file": name}})
    assert result.values == {"A": 2, "B": 2, "W": [[5, 0.5], [2, 3]]}
    assert list(result.files) == [tmp_path / name]
    assert result.expressions == {}


@pytest.mark.parametrize("content", ["4\n5\n6\n", "u\n4\n5\n6\n", "4,5,6\n", "a,4\nb,5\nc,6\n"])
def test_vector_from_a_file(bound, tmp_path, content):
    (tmp_path / "u.csv").write_text(content)
    assert bound("int J; vector[J] u;", {"u": {"file": "u.csv"}}).values["u"] == [4, 5, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("NA,1\n2,3\n", "no value in row 1"),
        (",1\n2,3\n4,5\n", "no value in row 1"),
        ("x,1\n2,3\n4,5\n", "'x' in line 1"),
        ("1,2\n3,4,5\n6,7\n", "line 2"),
        ("0,1,2\n5,6,7\n", "column numbers"),
    ],
)
def test_doubtful_matrix_files(bound, tmp_path, content, message):
    (tmp_path / "w.csv").write_text(content)
    with pytest.raises(HeldoutError, match=message):
        bound("int A; int B; matrix[A, B] W;", {"W": {"file": "w.csv"}})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("0,1,2\n5,6,7\n", {"header": False}, [[0, 1, 2], [5, 6, 7]]),
        ("0,1,2\n5,6,7\n", {"header": True}, [[5, 6, 7]]),
        ("0,1,2\n5,6,7\n", {"header": 1}, [[5, 6, 7]]),
        ("1,5\n2,5\n", {"decimal": ","}, [[1.5], [2.5]]),
        ("1:5\n2:5\n", {"separator": ":"}, [[1, 5], [2, 5]]),
        ("1,5\n2,5\n3,10\n", {"footer": 1}, [[1, 5], [2, 5]]),
    ],
)
def test_options_beside_a_file(bound, tmp_path, content, options, expected):
    (tmp_path / "w.csv").write_text(content)
    inputs = {"W": {"file": "w.csv", **options}}
    assert bound("int A; int B; matrix[A, B] W;", inputs).values["W"] == expected


def test_digests_are_of_the_bytes_that_were_parsed(tmp_path, monkeypatch):
    def read_while_saved(path):
        content = read(path)
        path.write_text("y\n8\n9\n")
        return content

    read, saved = Path.read_bytes, b"y\n1\n2\n"
    for name in ("data.csv", "u.csv"):
        (tmp_path / name).write_bytes(saved)
    monkeypatch.setattr(Path, "read_bytes", read_while_saved)
    table = read_table(tmp_path / "data.csv")
    inputs = {"u": {"file": "u.csv"}, "v": {"file": "u.csv"}}
    result = bind(declared(Y + "vector[N] u; vector[N] v;"), inputs, table, tmp_path)
    assert result.values == {"N": 2, "y": [1, 2], "u": [1, 2], "v": [1, 2]}
    assert table.sha256 == result.files[tmp_path / "u.csv"] == hashlib.sha256(saved).hexdigest()


def test_stan_json(bound):
    data = {"N": 2, "Y": [1, 2], "X": [[1, 2], [3, 4]], "u": 7, "s": [3], "none": [], "extra": 1}
    data["pair"] = {"1": 1, "2": [2.5]}
    result = bound(
        "int N; int K; array[N] int Y; matrix[N, K] Z; vector[1] u; real s; matrix[0, K] none;"
        "tuple(int, vector[1]) pair; vector[N] v; vector[N] w;",
        {"Z": "X", "v": "Y / N"},
        data,
        ones=["w"],
    )
    assert result.values == {
        "N": 2,
        "K": 2,
        "Y": [1, 2],
        "Z": [[1, 2], [3, 4]],
        "u": [7],
        "s": 3,
        "none": [],
        "pair": {"1": 1, "2": [2.5]},
        "v": [0.5, 1],
        "w": [1, 1],
    }
    assert result.expressions == {"Y": ["Y"], "v": ["Y / N"]}


def test_bare_words_of_stan_json(bound, tmp_path):
    (tmp_path / "u.json").write_text('{"Inf \\" Inf": 1, "u": [Inf, -Inf, Infinity, -NaN, "-inf"]}')
    values = bound("vector[5] u;", {"u": {"file": "u.json"}}).values
    assert str(values["u"]) == "[inf, -inf, inf, nan, -inf]"


@pytest.mark.parametrize(
    ("block", "sizes"),
    [
        ("int N; matrix[N, 0] X; vector[N] y;", {"N": 2}),
        ("int N; int K; matrix[N, K] X; vector[N] y;", {"N": 2, "K": 0}),
        ("int N; int zero; array[N] matrix[3, zero] X; vector[N] y;", {"N": 2}),
        ("int M; matrix[M, 3] X;", {"M": 0}),
    ],
)
def test_an_empty_list_fills_any_empty_array(bound, block, sizes):
    values = bound(block, data={"X": [], "y": [1, 2], "zero": 0}).values
    assert values["X"] == []
    assert sizes.items() <= values.items()


def test_an_empty_list_fills_no_other_array(bound):
    with pytest.raises(HeldoutError, match="Sizes conflict: X"):
        bound(Y + "matrix[N, 3] X;", data={"X": [], "y": [1, 2]})


@pytest.mark.parametrize(
    ("data", "message"),
    [({"N": 3, "y": [1, 2]}, "N is 3"), ({"y": [1, None]}, "row 2"), ({"y": [1, "NA"]}, "row 2")],
)
def test_faults_in_stan_json(bound, data, message):
    with pytest.raises(HeldoutError, match=message):
        bound(Y, data=data)


def test_dropping_rows_with_missing_values(tmp_path):
    (tmp_path / "data.csv").write_text(CSV)
    table = read_table(tmp_path / "data.csv")
    block = declared(Y + "int K; matrix<upper=2>[N, K] X;")
    inputs = {"X": [1, "gap", "dummies(Site)"]}
    columns = input_columns(block, inputs, table)
    assert columns == {"y", "gap", "site"}
    assert missing_rows(table, columns) == {2}
    with pytest.raises(HeldoutError, match="'gap' is 3 in row 3"):
        bind(block, inputs, table.without({2}), tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(N + 1) * 2 - 1", 15),
        ("-N / 2", -3),
        ("N %/% 2", 3),
        ("N / 2.0", 3.5),
        ("2 * pi()", 6.283185307179586),
        ("max(v) + min(N, 2) + sum(v[2:])", 19),
        ("M[2, 1] + M[1][2]", 5),
        ("rows(M) * 10 + cols(M) + size(v) + num_elements(M)", 32),
        *((text, None) for text in ("v[0]", "v[4]", "N / 0", "absent", "mine(N)", "M * v")),
    ],
)
def test_stan_value(text, expected):
    (statement,) = parser.parse_statements(f"x = {text};")
    value = stan_value(statement.value, {"N": 7, "v": [4, 5, 6], "M": [[1, 2, 0], [3, 4, 0]]})
    assert value == expected
    assert type(value) is type(expected)
