"""What is taken from a model block, what is asked, and what is refused."""

import re

import numpy as np
import pytest
from scipy import stats

from corpus_cases import TABLE
from heldout.core.errors import HeldoutError

FIT = "y ~ normal(a + b * x, sigma);"
FUTURE = {"scheme": "future", "min_train": 10}


def program(model=FIT, data="", derived="", parameters="", transformed="", generated=""):
    """Each statement of `model` is on its own line, the first on line 10."""
    statements = model.replace("; ", ";\n")
    return f"""// A comment, so that lines differ from those of the formatted program.

    data {{ int N; vector[N] x; vector[N] y; {data} }}
    transformed data {{ {derived} }}
    parameters {{ real a; real b; real<lower=0> sigma; {parameters} }}
    transformed parameters {{ {transformed} }}
    model {{
    a ~ normal(0, 5);

    {statements} }}
    generated quantities {{ {generated} }}"""


def taken(prepared):
    return {(term.line, term.taken_as) for term in prepared.plan.account.terms}


TWO = program(f"{FIT} y2 ~ normal(b, 1);", data="vector[N] y2;")
OFFSET = program("y - x ~ normal(a, sigma);")
MEDIATED = program(f"{FIT} y2 ~ normal(b * y, 1);", data="vector[N] y2;")
ENTRY = program(f"{FIT} target += -normal_lccdf(x | a, sigma);")
LAGGED = program("y[2 : N] ~ normal(a + b * y[1 : N - 1], sigma);")
WEIGHTED = program(
    "for (n in 1 : N) target += weight[n] * normal_lpdf(y[n] | a, sigma);", data="vector[N] weight;"
)
DIFFERENCE = program("d ~ normal(a, sigma);", data="vector[N] y2;", derived="vector[N] d = y - y2;")
SIGNED = program("d ~ normal(a, sigma);", derived="vector[N] d = y .* abs(y);")
PROCESS = program("y ~ multi_normal(a + b * x, add_diag(rep_matrix(1, N, N), sigma));")
SUBJECTS = program(
    "for (s in 1 : S) { vector[2] both = rep_vector(log(0.5), 2);"
    "for (n in 1 : N) if (subject[n] == s) {"
    "both[1] += normal_lpdf(y[n] | a, sigma);both[2] += normal_lpdf(y[n] | b, sigma);}"
    "target += log_sum_exp(both);}",
    data="int S; array[N] int<lower=1, upper=S> subject;",
)
TWICE = program(
    "for (k in 1 : 2) both[k] ~ normal(a, sigma);",
    data="int K; matrix[N, K] Y;",
    derived="array[K, 2 * N] real both;"
    "for (k in 1 : K) { both[k, 1] = Y[1, k]; both[k, 2] = Y[1, k]; }"
    "for (n in 2 : N) for (j in 2 * n - 1 : 2 * n) for (k in 1 : K) both[k, j] = Y[n, k];",
)
ROOTED = program(
    "r ~ normal(a, sigma);",
    data="vector[N] y2;",
    derived="vector[N] d = y - y2; vector[N] r;"
    "for (n in 1 : N) r[n] = (2 * step(d[n]) - 1) * sqrt(abs(d[n]));",
)
# The program, its keys, the refusal, and the keys that its advice gives.
ADVISED = {
    "two responses": (TWO, {}, r"(?s)y: line 10.*y2: line 11.*\[y, y2\]", {"response": "y"}),
    "offset": (OFFSET, {}, r"(?s)x: line 10.*y: line 10.*every fit\.$", {"response": "y"}),
    "mediator": (MEDIATED, {"response": "y"}, r"line 11.*\[y, y2\]", {"response": ["y", "y2"]}),
    "prior or entry": (
        ENTRY,
        {},
        r"line 11, `target \+= -normal_lccdf.*`prior_lines: \[11\]`.*`likelihood_lines: \[11\]`",
        {"likelihood_lines": 11},
    ),
    "moved line": (ENTRY, {"prior_lines": 12}, "line 12 starts no.*are 11", {"prior_lines": 11}),
    "lag": (LAGGED, {}, "line 10.*scheme: future", {"cv": FUTURE}),
    "weights": (WEIGHTED, {}, "`weights: weight`", {"weights": "weight"}),
    "no slope": (SIGNED, {}, "line 10.*`response: d`", {"response": "d"}),
    "signed root": (ROOTED, {}, "line 10.*`response: r`", {"response": "r"}),
    "conditionals": (PROCESS, {"cv": {"scheme": "kfold"}}, "line 10.*scheme: loo", {}),
    "latent class": (SUBJECTS, {}, "line 10.*does not split.*`units: ", {"units": "subject"}),
    "missing name": (program(), {"log_lik": "ll"}, "saves no `ll`.*Without the key", {}),
}


@pytest.mark.parametrize(("text", "keys", "message", "advised"), ADVISED.values(), ids=ADVISED)
def test_the_advice_of_a_refusal_leads_somewhere(bench, text, keys, message, advised):
    with pytest.raises(HeldoutError, match=message):
        bench.prepare(text, TABLE, **keys)
    assert any(
        as_.startswith("likelihood") for _, as_ in taken(bench.prepare(text, TABLE, **advised))
    )


REFUSED = {
    "forward algorithm": (
        program(
            "vector[2] f = rep_vector(0, 2); for (n in 1 : N) f = log_sum_exp(f) + "
            "[normal_lpdf(y[n] | a, 1), normal_lpdf(y[n] | b, 1)]'; target += log_sum_exp(f);"
        ),
        r"line 12, `target \+= log_sum_exp\(f\);`, .*does not split into points. Save a `log_lik`",
    ),
    "sufficient statistic": (
        program("mean(y) ~ normal(a, sigma / sqrt(N));"),
        "line 10.*sufficient statistics",
    ),
    "one number": (program("m ~ normal(a, 1);", data="real m;"), "line 10.*single number `m`"),
    "no data": (program(""), "gives no data a distribution"),
    "prior on a value": (program(f"{FIT} b ~ normal(y[1], 1);"), "line 11.*prior that reads"),
    "tempered": (program("target += 0.5 * normal_lpdf(y | a, sigma);"), "line 10.*multiplies"),
    "prior only": (program(f"if (m) {FIT}", data="int m;"), r"only `if \(m\)`, which is false"),
    "latent prior in the row's loop": (
        program(
            "for (n in 1 : N) { y[n] ~ normal(z[n], 1); target += -square(z[n]); }",
            parameters="vector[N] z;",
        ),
        r"`prior_lines: \[11\]`",
    ),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal(bench, text, message):
    with pytest.raises(HeldoutError, match=message):
        bench.prepare(text, TABLE, inputs={"m": 0} if " m;" in text else {})


def test_each_statement_is_explained(bench):
    prepared = bench.prepare(TWO, TABLE, response="y")
    assert taken(prepared) == {
        (8, "prior"),
        (10, "likelihood of y"),
        (11, "density of y2, which stays in every fit"),
    }


def test_a_settled_term_takes_the_role_that_it_is_given(bench):
    assert (11, "prior") in taken(bench.prepare(ENTRY, TABLE, prior_lines=[11]))
    assert (11, "likelihood of y") in taken(bench.prepare(ENTRY, TABLE, likelihood_lines=[11]))


OWN = "vector[N] log_lik; for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | a + b * x[n], sigma);"


def test_an_own_log_lik_is_used_unless_the_config_says_model(bench):
    own = bench.prepare(program(generated=OWN), TABLE)
    assert own.plan.account is None and own.plan.roles.predictive is None
    derived = bench.prepare(program(generated=OWN), TABLE, log_lik="model")
    assert (derived.plan.roles.log_lik, derived.plan.roles.predictive) == ("model_log_lik", "y_rep")
    assert derived.plan.keys.fit == own.plan.keys.fit


@pytest.mark.parametrize(
    "text",
    [
        program(f"{OWN} target += log_lik;"),
        program("target += log_lik;", transformed="real log_lik = normal_lpdf(y | a, sigma);"),
    ],
    ids=["local", "one number"],
)
def test_a_log_lik_that_is_not_saved_by_point_is_derived(bench, text):
    assert bench.prepare(text, TABLE).plan.entries == len(TABLE["y"])


RATES = {"N": 4, "x": [0] * 4, "y": [1, 2, 3, 1], "J": 2, "g": [1, 1, 2, 2], "count": [2, 2]}
GROUPED = {"data": "int J; array[N] int g; vector[J] count;", "parameters": "vector[J] m;"}
BY_GROUP = "y ~ normal(m[g], sigma);"
NORMALISED_BY_COUNT = {
    "groups": program(f"{BY_GROUP} target += -dot_product(count, log(Phi(m / sigma)));", **GROUPED),
    "in a variable": program(
        "y ~ normal(a, sigma); target += -log(mass);",
        transformed="real mass = pow(Phi(a / sigma), N);",
    ),
    "beside a prior": program(
        "y ~ normal(a, sigma); target += normal_lpdf(sigma | 0, 1) - N * log(Phi(a / sigma));"
    ),
    **{
        term: program(f"y ~ normal(a, sigma); {term};")
        for term in (
            "target += -12 * log1m_exp(-exp(a) / sigma)",
            "target += -log1m_exp(-exp(a) / sigma) / 0.125",
            "target += -log(Phi(a / sigma)) * 12.0",
            "real n = 12;real mass = log(Phi(a / sigma));target += -n * mass",
            "target += -log(Phi(a / sigma) ^ 12)",
            "for (i in 1 : 12) target += -log(Phi(a / sigma))",
        )
    },
    "in a function that cannot be opened": program(
        "y ~ normal(a, sigma); cut_lp(N, a / sigma);"
    ).replace(
        "data {",
        "functions { void cut_lp(int count, real z) {"
        "for (n in 1 : count) { if (z > 9) return; target += -log(Phi(z)); } } } data {",
        1,
    ),
}


@pytest.mark.parametrize("text", NORMALISED_BY_COUNT.values(), ids=NORMALISED_BY_COUNT)
def test_a_normaliser_that_reads_only_counts_is_not_taken_for_a_prior(bench, text):
    with pytest.raises(HeldoutError, match=r"line 11.*could be a prior.*`prior_lines: \[11\]`"):
        bench.prepare(text, RATES, as_json=True)
    assert (11, "prior") in taken(bench.prepare(text, RATES, as_json=True, prior_lines=[11]))


def test_an_own_log_lik_may_not_leave_out_the_normaliser_of_a_group(bench):
    own = "vector[N] log_lik; for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | m[g[n]], sigma);"
    text = NORMALISED_BY_COUNT["groups"].replace("quantities {", f"quantities {{ {own}")
    with pytest.raises(HeldoutError, match="`log_lik` leaves out line 11"):
        bench.prepare(text, RATES, as_json=True)


@pytest.mark.parametrize(
    "prior",
    [
        "-J * log(sigma)",
        "-2 * log(sigma)",
        "-2.5 * log(m[1] ^ 2 + sigma)",
        "-0.5 * dot_self(m / sigma)",
        "-dot_self(m ./ count) / sigma",
    ],
)
def test_a_prior_that_is_written_by_hand_needs_no_key(bench, prior):
    text = program(f"{BY_GROUP} target += {prior};", **GROUPED)
    assert (11, "prior") in taken(bench.prepare(text, RATES, as_json=True))


@pytest.mark.parametrize(
    "model",
    [
        "for (n in 1 : N) target += log_sum_exp("
        "log(0.5) + normal_lpdf(y[n] | a, sigma) - normal_lccdf(-9 | a, sigma),"
        "log(0.5) + normal_lpdf(y[n] | b, sigma) - normal_lccdf(-9 | b, sigma));",
        "for (n in 1 : N) 1 ~ bernoulli(exp(normal_lpdf(y[n] | a, 1)));",
    ],
    ids=["truncated components", "ones trick"],
)
def test_replicates_are_not_drawn_from_another_distribution(bench, model):
    assert bench.prepare(program(model), TABLE).plan.roles.predictive is None


@pytest.mark.parametrize("variate", ["y - 100", "y[g]"])
def test_an_own_y_rep_of_a_shifted_or_reordered_response_must_be_named(bench, variate):
    drawn = "array[N] real y_rep = normal_rng(a + b * x, sigma);"
    text = program(FIT.replace("y", variate), data="array[N] int g;", generated=drawn)
    data = RATES | {"g": [4, 3, 2, 1]}
    plan = bench.prepare(text, data, as_json=True).plan
    assert plan.roles.predictive == "model_y_rep"
    assert "`predictive: y_rep`" in plan.account.notes[-1]
    named = bench.prepare(text, data, as_json=True, predictive="y_rep")
    assert named.plan.roles.predictive == "y_rep"


def test_an_own_y_rep_is_used_only_on_the_scale_of_the_response(bench):
    drawn = "array[N] real y_rep = normal_rng(a + b * x, sigma);"
    assert bench.prepare(program(generated=drawn), TABLE).plan.roles.predictive == "y_rep"
    logged = program(FIT.replace("y", "log(y)"), generated=drawn)
    roles = bench.prepare(logged, TABLE, inputs={"y": "positive"}).plan.roles
    assert roles.predictive == "model_y_rep"


def test_a_built_response_is_worked_out(bench):
    looped = DIFFERENCE.replace("d = y - y2;", "d; for (n in 1 : N) d[n] = y[n] - y2[n];")
    for text in (DIFFERENCE, looped):
        prepared = bench.prepare(text, TABLE)
        assert prepared.plan.roles.response == ["d"]
        np.testing.assert_array_equal(prepared.data["d"], TABLE["y"] - TABLE["y2"])


def test_a_built_response_may_not_stay_in_the_fit_through_its_sources(bench):
    text = DIFFERENCE.replace("normal(a, sigma)", "normal(a * y + b * y2, sigma)")
    with pytest.raises(HeldoutError, match="`d` is built from `y, y2`, which the model reads"):
        bench.prepare(text, TABLE, response="d")


def test_values_that_are_repeated_by_their_frequencies_are_not_scored_as_they_stand(bench):
    data = {"N": 3, "K": 2, "x": [0, 0, 0], "y": [0, 0, 0], "Y": [[1, 2], [3, 4], [5, 6]]}
    with pytest.raises(HeldoutError, match=r"repeats the values of `Y`.*`response: both`"):
        bench.prepare(TWICE, data, as_json=True)
    assert bench.prepare(TWICE, data, as_json=True, response="both").plan.entries == 12


def test_a_row_may_have_only_one_multivariate_density(bench):
    def prepare(model, pick=(3, 1, 2)):
        text = program(model.replace("LAW", law), data="array[N] vector[2] Y; array[N] int pick;")
        return bench.prepare(text, data | {"pick": list(pick)}, as_json=True)

    law = "multi_normal([a, b]', diag_matrix([sigma, sigma]'))"
    data = {"N": 3, "x": [0, 0, 0], "y": [0, 0, 0], "Y": [[1, 2], [3, 4], [5, 6]]}
    assert prepare("Y[pick] ~ LAW;").plan.entries == 3
    assert prepare("for (n in 1 : N) if (n > 1) Y[n] ~ LAW; else Y[n] ~ LAW;").plan.entries == 3
    with pytest.raises(HeldoutError, match=r"`Y\[2, 1\]` a density more than once"):
        prepare("Y[pick] ~ LAW;", pick=(2, 1, 2))
    with pytest.raises(HeldoutError, match=r"`Y\[3, 1\]` a density more than once"):
        prepare("Y ~ LAW; Y[N] ~ LAW;")


def test_an_array_that_the_data_only_steer_is_a_response(bench):
    text = program(
        "high ~ bernoulli_logit(a + b * x);",
        derived="array[N] int high; for (n in 1 : N) if (y[n] > 1) high[n] = 1; else high[n] = 0;",
    )
    np.testing.assert_array_equal(bench.prepare(text, TABLE).data["high"], TABLE["y"] > 1)


def test_responses_of_different_lengths_are_scored_value_by_value(bench):
    text = program(f"{FIT} target += normal_lccdf(late | a, sigma);", data="vector[5] late;")
    data = {"N": 2, "x": [0, 1], "y": [1, 2], "late": [1, 2, 3, 4, 5]}
    plan = bench.prepare(text, data, as_json=True, response=["y", "late"]).plan
    assert (plan.entries, len(plan.rows)) == (7, 5)


def test_the_columns_of_a_row_are_scored_together(bench):
    text = program("to_vector(Y) ~ normal(a, sigma);", data="int K; matrix[N, K] Y;")
    assert bench.prepare(text, TABLE, inputs={"Y": ["y", "y2"]}).plan.entries == len(TABLE["y"])


@pytest.mark.parametrize("text", [program(generated="real c = a + b;"), PROCESS, DIFFERENCE])
def test_the_shown_block_can_be_pasted(bench, text):
    derived = bench.prepare(text, TABLE)
    pasted = re.sub(r"generated quantities.*", "", text) + derived.plan.account.stan
    own = bench.prepare(pasted, TABLE, response=derived.plan.roles.response)
    assert own.plan.account is None and own.plan.roles == derived.plan.roles


@pytest.mark.slow
def test_a_unit_has_one_entry(bench):
    model = bench.sample(bench.prepare(SUBJECTS, TABLE, units="subject"))
    a, b, sigma = (model.draws[name][0, 0, 0] for name in ("a", "b", "sigma"))
    by_subject = TABLE["y"].reshape(5, -1)
    both = [stats.norm(centre, sigma).logpdf(by_subject).sum(axis=1) for centre in (a, b)]
    np.testing.assert_allclose(model.draws["log_lik"][:, 0, 0], np.logaddexp(*both) - np.log(2))


def test_a_unit_is_counted_before_any_fit(bench):
    assert bench.prepare(SUBJECTS, TABLE, units="subject").plan.entries == 5


def test_a_code_for_missing_values_is_left_out(bench):
    """No grade is below its row's `group`, which the audit must not take for where grades end."""
    text = """data { int N; array[N] int group; array[N] int grade; }
    parameters { array[3] simplex[3] p; }
    model { for (n in 1 : N) if (grade[n] != -1) target += log(p[group[n], grade[n]]); }"""
    columns = {"group": [1, 1, 1, 2, 2, 2, 3, 3], "grade": [1, -1, 3, 2, 3, 2, -1, 3]}
    for cv in ({}, {"scheme": "group", "by": "group"}):
        model = bench.audit(bench.sample(bench.prepare(text, columns, response="grade", cv=cv)))
        assert model.findings.point == [0, -1, 2, 3, 4, 5, -1, 7]


def test_items_whose_categories_are_counted_from_the_response(bench):
    text = """data { int N; array[N] int item; array[N] int grade; }
    transformed data {
      array[2] int top = {0, 0};
      for (n in 1 : N) if (grade[n] > top[item[n]]) top[item[n]] = grade[n];
    }
    parameters { vector[sum(top)] z; }
    model {
      z ~ std_normal();
      for (n in 1 : N)
        target += log_softmax(segment(z, item[n] == 1 ? 1 : top[1] + 1, top[item[n]]))[grade[n]];
    }"""
    columns = {"item": [1] * 6 + [2] * 8, "grade": [1, 2] * 3 + [1, 2, 3, 4] * 2}
    model = bench.audit(bench.sample(bench.prepare(text, columns, response="grade")))
    assert "entries sum to one" in " ".join(model.findings.notes) and not model.findings.trusted


def test_a_term_that_went_astray_is_found_by_the_sum(bench):
    """The normaliser is free of the response, so no change of the response shows its loss."""
    prepared = bench.prepare(ENTRY, TABLE, likelihood_lines=[11])
    fold, lost = re.subn(r"log_lik\[\w+\] \+= - normal_lccdf.*;", "", prepared.plan.fold_program)
    assert lost
    with pytest.raises(HeldoutError, match="do not add up to its target"):
        bench.audit(bench.sample(prepared, fold))


@pytest.mark.slow
def test_a_point_whose_other_value_rounds_to_no_probability_is_scored(bench):
    text = """data { int N; vector[N] x; array[N] int<lower=0, upper=1> y; }
    parameters { real a; }
    model {
      a ~ normal(0, 1);
      for (n in 1 : N) {
        real p = inv_logit(a + x[n]);
        target += log(y[n] == 1 ? p : 1 - p);
      }
    }"""
    columns = {"x": [-1, 0, 0.5, 1, -0.5, 36.5], "y": [0, 1, 0, 1, 1, 1]}
    model = bench.audit(bench.sample(bench.prepare(text, columns, response="y")))
    assert model.findings.point == list(range(6)) and not model.findings.trusted
    assert "at the 5 points that allow another value" in " ".join(model.findings.notes)
