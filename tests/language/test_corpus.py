"""Programs as people write them. All but the slow tests need only stanc."""

import pytest

from corpus_cases import CASES, CORPUS, TABLE
from heldout.cmdstan.stanc import read_source
from heldout.language import syntax as s
from heldout.language.parser import parse_program


def _words(program):
    return [word for word in program.split() if word not in ("functions", "{", "}")]


def test_every_program_has_a_case():
    assert sorted(path.stem for path in CORPUS.glob("*.stan")) == sorted(CASES)


@pytest.mark.parametrize("name", CASES)
def test_fold_program(bench, toolchain, tmp_path, name):
    case = CASES[name]
    prepared = case.prepare(bench, name)  # refuses a fold program that stanc rejects
    roles = prepared.plan.roles
    assert roles.response == case.response.split()
    assert prepared.plan.divides

    model = parse_program(prepared.plan.fold_program).model
    assert not [call for call in s.calls(*model) if call.function.endswith("_rng")]
    ways = {f"{roles.prefix}held_rows": "rows", f"{roles.prefix}held_rows_has": "writes"}
    used = [way for variable, way in ways.items() if variable in s.names(*model)]
    assert (used or ["none"]) == [case.narrowing]

    # stanc is the judge of whether printing the tree gives the same program.
    printed = tmp_path / "printed.stan"
    printed.write_text(str(parse_program(prepared.plan.user_program)))
    if name not in ("included", "our_names"):  # `real a, b;` is split, and `profile` is dropped
        again = read_source(toolchain.stanc, printed).text
        assert _words(again) == _words(prepared.plan.user_program)
    assert parse_program(printed.read_text()) == parse_program(prepared.plan.user_program)


def test_a_recursion_is_computed_in_full(bench):
    fold = CASES["moving_average"].prepare(bench, "moving_average").plan.fold_program
    assert "for (t in 2 : N)" in fold.partition("generated quantities")[2]


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_audit_accepts(bench, name):
    findings = bench.audit(bench.sample(CASES[name].prepare(bench, name))).findings
    assert findings.trusted == (name == "integrated")
    assert findings.factorises == (name not in ("integrated", "spatial"))
    assert findings.discrete == (CASES[name].response in ("count", "grade", "choice"))
    assert findings.probabilities == (TABLE["cens"] * (name == "censored")).nonzero()[0].tolist()
