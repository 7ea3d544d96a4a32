"""A program in the syntax that Stan removed reads as the same program in today's."""

import re
from pathlib import Path

import pytest

from heldout.cmdstan.stanc import read_source
from heldout.core.errors import HeldoutError
from heldout.language import syntax as s
from heldout.language.parser import parse_program

HEAD = "data { int N; real a; real b; vector[2] v; }"
# Each old form, and what it meant.
FORMS = {
    "int<lower=0, upper=N> y[N];": "array[N] int<lower=0, upper=N> y;",
    "vector<lower=-1>[2] z[N, N + 1];": "array[N, N + 1] vector<lower=-1>[2] z;",
    "simplex[2] z[N]; matrix[2, 3]m[N];": "array[N] simplex[2] z; array[N] matrix[2, 3] m;",
    "int k[2] = {1, 2}; real z[k[1]];": "array[2] int k = {1, 2}; array[k[1]] real z;",
    "real z[2]; z[1] <- a; if (a<-1) z[2]<-b;": (
        "array[2] real z; z[1] = a; if (a < -1) z[2] = b;"
    ),
    "real z = a; # real y[N];\n": "real z = a;",
    'real z[1]; print("int y[N]; # a <- b");': 'array[1] real z; print("int y[N]; # a <- b");',
    "real z = normal_log(a, fmax(a, b), 1);": "real z = normal_lpdf(a | fmax(a, b), 1);",
    "real z = poisson_log_log(N, a);": "real z = poisson_log_lpmf(N | a);",
    "real z = normal_ccdf_log(a, b, 1);": "real z = normal_lccdf(a | b, 1);",
    "real z = normal_cdf(a, b, 1);": "real z = normal_cdf(a | b, 1);",
    'if (a < 0) reject("a is ", a) print(b)': 'if (a < 0) reject("a is ", a); print(b);',
    "real z = multiply_log(a, b);": "real z = lmultiply(a, b);",
    "real z = fabs(N) / 2;": "real z = pow(abs(N), 1) / 2;",
    "real z = if_else(a > b, 1, 2) / 2;": "real z = (1.0 * ((a > b) ? (1) : (2))) / 2;",
}


def read(toolchain, folder, text):
    (folder / "m.stan").write_text(text)
    source = read_source(toolchain.stanc, folder / "m.stan")
    assert (folder / "m.stan").read_text() == text
    return source


def assert_same(toolchain, folder, old, new):
    updated, modern = (read(toolchain, folder, text) for text in (old, new))
    assert (updated.text, updated.updated, modern.updated) == (modern.text, True, False)


@pytest.mark.parametrize("old", FORMS)
def test_an_old_statement_keeps_its_meaning(toolchain, tmp_path, old):
    programs = (f"{HEAD} transformed data {{ {body} }}" for body in (old, FORMS[old]))
    assert_same(toolchain, tmp_path, *programs)


def test_old_functions_and_increments_keep_their_meaning(toolchain, tmp_path):
    old = """functions {
      real[] twice(real[] x, int[,] k) { return {2 * x[1]}; }
      real own_log(int k, real m) { return poisson_log(k, m); }
    } data { int k; } parameters { real m; }
    model { k ~ own(m); k ~ poisson_log(m); increment_log_prob(own_log(k, m) - m); }"""
    new = """functions {
      array[] real twice(array[] real x, array[,] int k) { return {2 * x[1]}; }
      real own_lpmf(int k, real m) { return poisson_lpmf(k | m); }
    } data { int k; } parameters { real m; }
    model { k ~ own(m); k ~ poisson_log(m); target += (own_lpmf(k | m) - m); }"""
    assert_same(toolchain, tmp_path, old, new)


def test_the_corpus_reads_the_same_with_its_arrays_in_the_old_form(toolchain, tmp_path):
    declaration = re.compile(
        r"^( *)array(\[[^\]\n]+\]) ([^=;(\n]*(?:<.*>)?\S*) (\w+)(?=;| =)", re.M
    )
    changed = 0
    for path in sorted((Path(__file__).parents[1] / "corpus").glob("*.stan")):
        new = read_source(toolchain.stanc, path).text
        if (old := declaration.sub(r"\1\3 \4\2", new)) != new:
            assert_same(toolchain, tmp_path, old, new)
            changed += 1
    assert changed >= 10


OLD = """# A comment; with a semicolon.
data {
  int N;
  #include data.stan
  real x[N,
         2];
}
parameters {
  real mu[2];
}
model {
  real m;
  m <- mu[1];

  y ~ normal(m, 1);
}
"""


def test_statements_keep_their_lines_and_includes_are_updated(toolchain, tmp_path):
    (tmp_path / "data.stan").write_text("// The response.\nreal y[N]; # in metres\n")
    source = read(toolchain, tmp_path, OLD)
    program = parse_program(source.text, source.lines)
    statements = program.data + program.parameters + program.model
    assert [node.origin.line for node in statements] == [3, 4, 5, 9, 12, 13, 15]
    assert str(s.declarations(program.data)["y"]) == "array[N] real y;"
    assert str(tmp_path / "data.stan") in source.files


def test_another_fault_is_reported_at_the_users_line(toolchain, tmp_path):
    (tmp_path / "data.stan").write_text("\n\n\nreal y[N];\n")
    with pytest.raises(HeldoutError, match=r'(?s)m\.stan\', line 15,.*"sigma" not in scope'):
        read(toolchain, tmp_path, OLD.replace("m, 1", "m, sigma"))


@pytest.mark.parametrize("included", ["#include data.stan\n", "#include absent.stan\n"])
def test_an_include_that_cannot_be_followed_is_refused(toolchain, tmp_path, included):
    (tmp_path / "data.stan").write_text(included)
    with pytest.raises(HeldoutError, match="stanc rejects"):
        read(toolchain, tmp_path, OLD)
