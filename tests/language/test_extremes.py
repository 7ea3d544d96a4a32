"""Extremes that bound a parameter read a copy of the response, and nothing else does."""

import pytest

from heldout.cmdstan.stanc import rejection
from heldout.language import syntax as s
from heldout.language.extremes import separate_extremes
from heldout.language.flow import Dependencies
from heldout.language.parser import parse_program

SHIFTED = "t - shift ~ lognormal(0, 1);"
BY_SUBJECT = "t - shift[g] ~ lognormal(0, 1);"
UNITS = "vector<lower=0, upper=1>[S] share;"
EACH = "vector<lower=0, upper=least>[S] shift;"
START = "vector[S] least = rep_vector(positive_infinity(), S);"


def separated(derived, parameters, transformed, model, inputs=None, response="t"):
    program = parse_program(f"""
    functions {{ real race_lpdf(vector t, real at) {{ return lognormal_lpdf(t - at | 0, 1); }} }}
    data {{
      int N; int S; vector<lower=0>[N] t; array[N] int g; array[S] int first; array[S] int last;
      array[N] int k; real given;
    }}
    transformed data {{ {derived} }}
    parameters {{ {parameters} }}
    transformed parameters {{ {transformed} }}
    model {{ {model} }}""")
    return program, *separate_extremes(program, [response], inputs or (), "heldout_")


BOUNDING = {
    "declared": ("", "real<upper=min(t)> shift;", "", f"shift ~ uniform(0, min(t)); {SHIFTED}"),
    "through transformed data": (
        "vector[N] log_t = log(t); real least = exp(min(log_t)); real top = least - 0.01;",
        "real<lower=0, upper=top> shift;",
        "",
        f"target += uniform_lpdf(shift | 0, least); {SHIFTED}",
    ),
    "fmin": (
        f"{START} for (n in 1 : N) least[g[n]] = fmin(t[n], least[g[n]]);",
        EACH,
        "",
        BY_SUBJECT,
    ),
    "min of a pair": (
        f"{START} for (n in 1 : N) least[g[n]] = min({{t[n], least[g[n]]}});",
        *(EACH, "", BY_SUBJECT),
    ),
    "a test": (
        """vector[S] least = rep_vector(max(t), S); vector[N] copy;
        for (n in 1 : N) { copy[n] = t[n]; if (t[n] < least[g[n]]) least[g[n]] = t[n]; }""",
        *(EACH, "", BY_SUBJECT.replace("t -", "copy -")),
    ),
    "a choice": (
        f"{START} for (n in 1 : N) least[g[n]] = t[n] < least[g[n]] ? t[n] : least[g[n]];",
        *(EACH, "", BY_SUBJECT),
    ),
    "slices": (
        """vector[S] least;
        for (j in 1 : S) {
          vector[last[j] - first[j] + 1] own = t[first[j] : last[j]];
          least[j] = min(own);
        }""",
        *(UNITS, "vector[S] shift = share .* least;", BY_SUBJECT),
    ),
    "slices in place": (
        "",
        UNITS,
        "vector[S] shift; for (j in 1 : S) shift[j] = share[j] * min(t[first[j] : last[j]]);",
        BY_SUBJECT,
    ),
    "a family": (
        "",
        "real z;",
        "real shift = inv_logit(z) * min(t);",
        "t ~ wiener(1, shift, 0.5, 1);",
    ),
    "a function": ("", "real z;", "", "real shift = min(t) - exp(z); t ~ race(shift);"),
    "a truncation": (
        "",
        "real z;",
        "real shift = min(t) - exp(z);",
        "t ~ normal(0, 1) T[shift, ];",
    ),
}


@pytest.mark.parametrize("case", BOUNDING)
def test_a_bound_reads_the_copy_and_the_likelihood_the_response(toolchain, case):
    _, program, extremes = separated(*BOUNDING[case])
    assert (extremes.bounded, extremes.copies) == (["shift"], {"t": "heldout_bounding_t"})
    assert rejection(toolchain.stanc, str(program)) == ""
    sources = Dependencies(program.transformed_data, program.transformed_parameters, program.model)
    bounds = [node.type.upper for node in program.parameters if node.type.upper]
    read = sources.of(s.Name("shift"), *bounds, *program.model[:-1])
    assert "t" not in read and "heldout_bounding_t" in read
    assert "t" in sources.of(program.model[-1])


def test_other_summaries_and_extremes_of_residuals_stay():
    model = "shift ~ normal(0, sd(t)); if (min(t - shift) < 0) reject(1);" + SHIFTED
    before, after, _ = separated("", "real<upper=min(t)> shift;", "", model)
    assert after.model == before.model


def test_an_input_may_hold_the_extreme():
    inputs = {"given"}
    _, _, extremes = separated("", "real<upper=given> shift;", "", SHIFTED, inputs)
    assert (extremes.bounded, extremes.copies) == (["shift"], {})


def test_an_extreme_of_integers_counts_only_in_a_bound():
    parameters = "real<lower=most> size; simplex[kinds] p;"
    derived, model = "int most = max(k); int kinds = max(k);", "target += lchoose(size, k);"
    _, program, _ = separated(derived, parameters, "", model, response="k")
    assert list(map(str, program.parameters)) == [
        "real<lower=heldout_bounding_most> size;",
        "simplex[kinds] p;",
    ]


NOT_BOUNDING = {
    "a prior": ("", "real mu;", "", "mu ~ uniform(min(t), max(t)); t ~ normal(mu, 1);"),
    "a scale": ("real top = max(t);", "real mu;", "", "t / top ~ normal(mu * top, 1);"),
    "a running peak": (
        "",
        "real b;",
        "",
        "for (n in 2 : N) t[n] ~ normal(b * max(t[ : n - 1]), 1);",
    ),
    "clipping": (
        "vector[N] clipped; for (n in 1 : N) clipped[n] = fmin(t[n], 2);",
        *("real shift;", "", "clipped - shift ~ normal(0, 1);"),
    ),
    "a mean": ("", "real<upper=mean(t)> shift;", "", SHIFTED),
    "other data": ("", "real<upper=given> shift;", "", SHIFTED),
}


@pytest.mark.parametrize("case", NOT_BOUNDING)
def test_other_programs_stay_as_they_are(case):
    before, after, extremes = separated(*NOT_BOUNDING[case])
    assert after is before and extremes is None
