"""A compiled fold program has the target and the gradient that Python gives for the original."""

import re

import numpy as np
import pytest
from scipy import stats

from heldout.audit.derivation import check_derivation
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.cmdstan.stanc import read_source, rejection
from heldout.core.errors import HeldoutError
from heldout.language import syntax as s
from heldout.language.fold_program import derive_fold_program
from heldout.language.parser import parse_program
from heldout.language.released_faults import released_folds_are_wrong
from heldout.language.roles import Roles
from random_programs import DATA, Writer, data, python_result
from unoptimised import compile_unoptimised

ROLES = Roles(["y"], "log_lik", None, None, "heldout_")
Y = np.array([0.3, -1.1, 0.8, 2.0])
POINTS = np.array([[0.7], [-0.4], [0.1]])
TEMPLATE = """
functions {
  real my_lpois_lupus_lpdf(real z, real mean) { return normal_lupdf(z | mean, 2); }
}
data { DATA vector[4] y; int singular; }
parameters { real p; }
transformed parameters { TRANSFORMED }
model {
  tuple(real,) one = (p,);
  {p, 3 * p}[1] ~ std_normal();
  y[1] ~ my_lpois_lupus(one.1);
  target += my_lpois_lupus_lupdf(y[2] | LONG);
}
generated quantities { GENERATED }
"""


def program_text(generated, transformed=""):
    parts = {"DATA": DATA, "LONG": " + ".join(["p"] * 200)}
    parts |= {"TRANSFORMED": transformed, "GENERATED": generated}
    return re.sub("|".join(parts), lambda match: parts[match[0]], TEMPLATE)


def fold_program(toolchain, folder, text):
    (folder / "m.stan").write_text(text)
    source = read_source(toolchain.stanc, folder / "m.stan")
    return derive_fold_program(parse_program(source.text), ROLES, source.distributions)


def is_wrong_in_the_release(generated, transformed=""):
    return released_folds_are_wrong(parse_program(program_text(generated, transformed)), ROLES)


def _chosen_programs():
    """Short ones, half of them of the kind that scales a vector after skipping its rows."""
    short = [p for seed in range(400) if len((p := Writer(seed).program())[0]) < 450]
    scaling = [p for p in short if is_wrong_in_the_release(p[0].replace("out", "log_lik"))]
    return scaling[:6] + [p for p in short if p not in scaling][:6]


PROGRAMS = _chosen_programs()


def log_lik(p):
    return sum(python_result(python, p) for _, python in PROGRAMS)


def target(p, held=(), weight=1.0):
    terms = stats.norm.logpdf(Y[:2], [p, 200 * p], 2).sum() - p**2 / 2
    return terms - weight * log_lik(p)[list(held)].sum()


@pytest.fixture(scope="module")
def executable(toolchain, tmp_path_factory):
    statements = [
        re.sub(r"\b([tkuv]|out)\b", rf"\g<1>_{k}", stan) for k, (stan, _) in enumerate(PROGRAMS)
    ]
    total = " + ".join(f"out_{k}[n]" for k in range(len(PROGRAMS)))
    generated = f"""{" ".join(statements)} vector[4] log_lik;
        for (n in 1 : 4) log_lik[n] = {total} + (singular ? cbrt(p - p) : 0);"""
    transformed = """simplex[2] shares = [p / 2 + 0.25, 0.75 - p / 2]';
        vector<upper=[1, 2]'>[2] bounded = [p, p]';"""
    text = program_text(generated, transformed)
    fold = fold_program(toolchain, tmp_path_factory.mktemp("random"), text)
    return str(compile_unoptimised(toolchain, str(fold)))


def evaluator_at(executable, folder, points, singular=0):
    values = data() | {"y": Y, "singular": singular}
    del values["p"]
    evaluator = Evaluator(executable, values, ROLES, 1, str(folder))
    evaluator.at(["p"], np.array(points))
    return evaluator


@pytest.mark.parametrize("held", [[], [0], [3], [2, 1], [0, 1, 2, 3]], ids=str)
def test_random_programs_keep_their_targets_and_gradients(executable, tmp_path, held):
    assert len(PROGRAMS) == 12
    evaluator = evaluator_at(executable, tmp_path, POINTS)
    found = evaluator.target(evaluator.holding(held, 0.5))
    np.testing.assert_allclose(found, [target(p, held, 0.5) for (p,) in POINTS], 1e-10)
    gradients = evaluator.log_prob(evaluator.holding(held, 0.5), jacobian=True)[:, 1]
    slopes = [(target(p + 1e-6, held, 0.5) - target(p - 1e-6, held, 0.5)) / 2e-6 for (p,) in POINTS]
    np.testing.assert_allclose(gradients, slopes, atol=1e-4)


@pytest.mark.parametrize(("p", "fault"), [(-0.6, "not a valid simplex"), (1.2, r"bounded\[1\]")])
def test_the_constraints_of_transformed_parameters_reject(executable, tmp_path, p, fault):
    evaluator = evaluator_at(executable, tmp_path, [[p]])
    assert evaluator.log_prob(evaluator.holding([0]), jacobian=True) is None
    assert re.search(fault, evaluator.console)


def test_the_audit_refuses_a_log_lik_without_a_gradient(executable, tmp_path):
    columns = ["lp__", "p", *(f"log_lik.{n}" for n in range(1, 5))]
    values = np.array([[target(p), p, *log_lik(p)] for (p,) in POINTS]).T[:, None]
    draws = Draws(columns, np.ascontiguousarray(values), 0.0)
    settings = dict.fromkeys(["supplied", "random", "solver"], False)
    settings |= dict.fromkeys(["divides", "same_lp"], True)

    def check(singular, refits):
        evaluator = evaluator_at(executable, tmp_path, POINTS, singular)
        check_derivation(evaluator, draws, np.arange(3), [], refits=refits, **settings)

    check(singular=0, refits=True)
    check(singular=1, refits=False)
    with pytest.raises(HeldoutError, match="`log_lik` has no finite gradient"):
        check(singular=1, refits=True)


PLAIN = "vector[4] log_lik = p * x;"
SIZES = dict.fromkeys(s.VECTOR_TYPES | s.SQUARE_TYPES, "2") | dict.fromkeys(s.MATRIX_TYPES, "2, 2")
CONSTRAINED = [
    *(f"{base}[{size}] w;" for base, size in sorted(SIZES.items())),
    "array[3] simplex[2] w;",
    "tuple(real<lower=0>,) w;",
    "vector<lower=rep_vector(0, 2)>[2] w;",
    "array[2] real<upper={1.0, 2.0}> w;",
    "real<lower=p> w;",
]


@pytest.mark.parametrize("declaration", CONSTRAINED)
def test_a_constrained_transformed_parameter_keeps_its_type(toolchain, tmp_path, declaration):
    fold = fold_program(toolchain, tmp_path, program_text(PLAIN, declaration))
    assert s.braces(fold.transformed_parameters) == f"{{\n  {declaration}\n}}"
    assert rejection(toolchain.stanc, str(fold)) == ""


FILLED = "vector[4] log_lik; for (n in 1 : 4) log_lik[n] = p * x[n];"


@pytest.mark.parametrize(
    ("generated", "transformed", "wrong"),
    [
        (PLAIN, "", False),
        (PLAIN, "vector<lower=0>[2] w;", False),
        (PLAIN, "simplex[2] w;", True),
        (PLAIN, "array[2] cov_matrix[2] w; real<lower=-1> z;", True),
        (PLAIN, "positive_ordered[2] w;", False),
        (PLAIN, "simplex[2] w; ordered[2] z;", False),
        (PLAIN, "simplex[2] w; real<lower=p> z;", False),
        (PLAIN, "simplex[2] w; jacobian += p;", False),
        (f"{FILLED} log_lik /= sum(p * x);", "", True),
        (f"{FILLED} log_lik[2 : 3] .*= w;", "vector[2] w = [p, p]';", True),
        (f"{PLAIN} log_lik ./= reverse(p * x);", "", True),
        (f"{FILLED} log_lik /= p;", "", False),  # this became a narrowed loop too
        (f"{FILLED} log_lik /= sum(x);", "", False),  # data have no gradient
        (f"{FILLED} log_lik *= sum(p * x);", "", False),
        (f"{FILLED} log_lik -= sum(p * x);", "", False),
        (
            "vector[4] log_lik = reverse(x); for (n in 1 : 4) log_lik[n] += p;"
            "log_lik /= sum(p * x);",
            "",
            False,  # no row was left NaN
        ),
    ],
)
def test_only_the_releases_wrong_folds_are_condemned(generated, transformed, wrong):
    assert is_wrong_in_the_release(generated, transformed) == wrong
