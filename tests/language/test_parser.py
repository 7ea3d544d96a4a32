"""The parser groups an expression as stanc does, however long it is."""

import random
import subprocess
from pathlib import Path

import pytest

from heldout.core.errors import HeldoutError
from heldout.language import syntax as s
from heldout.language.parser import parse_program

FORMS = {
    "int": [
        *(f"int {operator} int" for operator in ("+", "-", "*", "%", "%/%", "&&", "||")),
        *(f"int {operator} int" for operator in ("<", "<=", ">", ">=", "==", "!=")),
        *("- int", "! int", "( int )", "{ int , int }[ int ]", "( int ? int : int )"),
    ],
    "real": [
        *(f"real {operator} real" for operator in ("+", "-", "*", "/", "^", ".*", "./", ".^")),
        *("- real", "+ real", "( real )", "( int )", "v[ int : ][ int ]", "([ real , real ]')[1]"),
        *("( real ,).1", "( int , real ).2", "(M \\ v * ( real ))[1]", "(v' / M .* v' * v)"),
        *("( int ? real : int ? real : real )", "normal_lpdf( real | real , 1)"),
    ],
}
LEAVES = {"int": ["i", "j", "2", "1_0"], "real": ["a", "b", "1.5", "2e-1", "t.1", "M[i, j]"]}
HEAD = """data { int i; int j; matrix[2, 2] M; }
parameters { real a; real b; vector[2] v; tuple(real,) t; }"""


def expression(rng, kind, depth):
    if not depth:
        return rng.choice(LEAVES[kind])
    words = rng.choice(FORMS[kind]).split()
    return " ".join(expression(rng, w, rng.randrange(depth)) if w in FORMS else w for w in words)


def bracketed(node):
    node = s.map_children(node, bracketed)
    is_operation = isinstance(node, s.Binary | s.Prefix | s.Ternary)
    return s.Brackets("()", (node,)) if is_operation else node


def stanc(toolchain, text, *options):
    command = [toolchain.stanc, *options, "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cpp(toolchain, text):
    """Without the places in the source, which brackets move."""
    stanc(toolchain, text, "--o=model.hpp")
    return Path("model.hpp").read_text().partition("class ")[2].split()


def test_random_expressions_are_grouped_as_stanc_groups_them(toolchain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    terms = "".join(f"target += {expression(rng, 'real', 6)};\n" for _ in range(400))
    text = f"{HEAD} model {{ {terms} }}"
    program = parse_program(stanc(toolchain, text, "--auto-format"))
    assert parse_program(str(program)) == program
    expected = cpp(toolchain, text)
    assert expected.count("current_statement__") > 400
    assert cpp(toolchain, str(program)) == expected
    assert cpp(toolchain, str(bracketed(program))) == expected


@pytest.mark.parametrize(
    "statement",
    [
        " + ".join(["a"] * 950) + " ~ normal(y[1], 1);",
        " else ".join(f"if (N == {k}) {{ target += a * y[{k}]; }}" for k in range(1, 300)),
    ],
    ids=["sum", "else if"],
)
def test_a_long_statement_is_prepared(bench, statement):
    total = " - ".join(["a"] * 950)
    program = f"""data {{ int N; vector[N] y; }} parameters {{ real a; }}
        model {{ {statement} y ~ normal({total}, 1); }}
        generated quantities {{
          vector[N] log_lik; for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | {total}, 1);
        }}"""
    fold = bench.prepare(program, {"y": [0.1, 0.7, 0.4]}).plan.fold_program
    assert f"log_lik[n] = normal_lpdf(y[n] | {total}, 1);" in fold


@pytest.mark.parametrize("value", ["a + " * 1000 + "a", "(" * 5000 + "a" + ")" * 5000], ids=len)
def test_a_statement_past_the_limit_is_refused(value):
    with pytest.raises(HeldoutError, match=r"more than 1,000 terms or levels.*loop"):
        parse_program(f"model {{ target += {value}; }}")
