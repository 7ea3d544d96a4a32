"""Entries of several values, terms that may be priors, and inputs made from the response."""

import numpy as np
import pytest

from heldout.core.errors import HeldoutError

_rng = np.random.default_rng(5)
TABLE = {
    "group": np.repeat(np.arange(1, 6), 4),
    "x": _rng.normal(size=20).round(2),
    "y": (np.repeat(_rng.normal(size=5), 4) + _rng.normal(size=20) / 2).round(2),
    "s": _rng.integers(0, 5, 20),
    "f": _rng.integers(1, 5, 20),
}


def audit(bench, program, table, **settings):
    return bench.audit(bench.sample(bench.prepare(program, table, **settings)))


# `shares` weight a value's predictor by itself, and by the earlier and later values of its group.
PEERS = """
data { int N; int J; array[N] int g; vector[N] y; vector[3] shares; real constant; }
transformed data {
  vector[N] peer = rep_vector(0, N);
  for (n in 1 : N) for (m in 1 : N)
    if (g[m] == g[n]) peer[n] += shares[m == n ? 1 : m < n ? 2 : 3] * y[m];
}
parameters { real b; real<lower=0> sigma; }
model { b ~ normal(1, 0.3); sigma ~ lognormal(0, 1); y ~ normal(b * peer, sigma); }
"""
BY_GROUP = """
generated quantities {
  vector[J] log_lik = rep_vector(constant, J);
  for (n in 1 : N) log_lik[g[n]] += normal_lpdf(y[n] | b * peer[n], sigma);
}
"""
WITH_AND_WITHOUT = [PEERS + BY_GROUP, pytest.param(PEERS, marks=pytest.mark.slow)]


def peers(bench, program, shares, constant=0, **settings):
    inputs = {"g": "group", "J": 5, "shares": shares, "constant": constant}
    return audit(bench, program, TABLE, units="group", inputs=inputs, **settings)


@pytest.mark.parametrize("program", WITH_AND_WITHOUT, ids=["own", "derived"])
@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ([0.25, 0.25, 0.25], "the response predicts itself"),
        ([0, 0.3, 0.3], "the response predicts itself"),
        ([0.25, 0.25, 0], "not a normalised density.*from that value itself"),
    ],
)
def test_a_value_may_not_predict_itself_within_a_unit(bench, program, shares, message):
    with pytest.raises(HeldoutError, match=message):
        peers(bench, program, shares, trust_log_lik=True)


@pytest.mark.parametrize("program", WITH_AND_WITHOUT, ids=["own", "derived"])
@pytest.mark.parametrize("shares", [[0, 0.3, 0], [0, 0, 0.3]])
def test_values_may_predict_each_other_in_one_order(bench, program, shares):
    findings = peers(bench, program, shares).findings
    assert findings.factorises and not findings.trusted


def test_a_constant_in_an_entry_of_several_values_is_refused_even_on_trust(bench):
    with pytest.raises(HeldoutError, match="not a normalised density"):
        peers(bench, PEERS + BY_GROUP, [0, 0.3, 0], constant=0.5, trust_log_lik=True)


OCCUPANCY = """
functions {
  real site(array[] int y, real psi, real p, int by_total, int detected) {
    real seen = by_total ? binomial_lpmf(sum(y) | size(y), p) : bernoulli_lpmf(y | p);
    if (detected < 0 ? sum(y) : detected) return log(psi) + seen;
    return log_sum_exp(log(psi) + seen, log1m(psi));
  }
}
data { int N; int T; array[N, T] int<lower=0, upper=1> y; array[N] int visits; int by_total;
  array[N] int detected; }
parameters { real<lower=0, upper=1> psi; real<lower=0, upper=1> p; }
model {
  for (n in 1 : N) target += site(y[n, 1 : visits[n]], psi, p, by_total, detected[n]);
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) log_lik[n] = site(y[n, 1 : visits[n]], psi, p, by_total, detected[n]);
}
"""
_VISITS = np.resize([4, 3, 4, 2], 12)
_SEEN = (
    _rng.integers(0, 2, (12, 4)) * (np.arange(4) < _VISITS[:, None]) * (np.arange(12) > 3)[:, None]
)
SITES = {"N": 12, "T": 4, "y": _SEEN, "visits": _VISITS, "detected": [-1] * 12}


@pytest.mark.parametrize("given", [{}, {"detected": _SEEN.max(axis=1)}], ids=["computed", "given"])
def test_an_entry_of_a_few_binary_visits_is_summed_over_all_outcomes(bench, given):
    data = SITES | {"by_total": 0} | given
    findings = audit(bench, OCCUPANCY, data, as_json=True, response="y").findings
    assert findings.discrete and findings.factorises and not findings.trusted
    assert "all the entries sum to one" in findings.notes[0]


def test_the_density_of_a_total_is_none_of_the_visits(bench):
    with pytest.raises(HeldoutError, match="over all their outcomes it sums to"):
        audit(
            bench,
            OCCUPANCY,
            SITES | {"by_total": 1},
            as_json=True,
            response="y",
            trust_log_lik=True,
        )


INTEGRATED = """
data { int N; vector[N] y; real constant; }
parameters { real mu; vector[N] z; }
model { mu ~ normal(0, 5); z ~ std_normal(); y ~ normal(mu + z, 1); }
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) log_lik[n] = normal_lpdf(y[n] | mu, sqrt2()) + constant;
  array[N] real y_rep = normal_rng(mu + z, 1);
  array[N] real afresh = normal_rng(rep_vector(mu, N), sqrt2());
}
"""


def test_replicates_that_read_an_integrated_effect_give_no_predictions(bench):
    settings = {"trust_log_lik": True, "inputs": {"constant": 0}}
    model = audit(bench, INTEGRATED, TABLE, **settings)
    assert "y_rep reads z, which log_lik integrates out" in model.findings.why_no_predictions
    assert model.replicates is None
    # The fold programs differ only in their replicates, which the audit does not draw.
    afresh = bench.prepare(INTEGRATED, TABLE, predictive="afresh", **settings)
    assert not bench.audit(
        bench.sample(afresh, model.plan.fold_program)
    ).findings.why_no_predictions


def test_a_trusted_log_lik_is_still_integrated(bench):
    with pytest.raises(HeldoutError, match=r"integrates to 1\.6[45]"):
        audit(bench, INTEGRATED, TABLE, trust_log_lik=True, inputs={"constant": 0.5})


def regression(further, log_lik="normal_lpdf(y[n] | b * x[n], sigma)"):
    return f"""data {{ int N; vector[N] x; vector[N] y; }}
    parameters {{ real b; real<lower=0> sigma; vector[N] z; real<lower=0> tau; }}
    model {{
      y ~ normal(b * x, sigma);
      {further}
    }}
    generated quantities {{ vector[N] log_lik; for (n in 1 : N) log_lik[n] = {log_lik}; }}
    """


G_PRIOR = "target += -0.5 * dot_self(b * x) / (N * square(sigma)) - log(sigma);"
TRUNCATION = "target += -normal_lccdf(-9 | b * x, sigma);"


@pytest.mark.parametrize("term", [G_PRIOR, TRUNCATION])
def test_a_term_that_may_be_a_prior_is_asked_about_before_compiling(bench, term):
    with pytest.raises(HeldoutError, match=r"leaves out line 5.*`prior_lines: \[5\]`"):
        bench.prepare(regression(term), TABLE)
    with pytest.raises(HeldoutError, match="line 5"):
        bench.prepare(regression(term), TABLE, likelihood_lines=[5])
    assert bench.prepare(regression(term), TABLE, prior_lines=[5]).plan.terms.built_in


@pytest.mark.parametrize(
    "term",
    [
        "target += -N * log(tau) - 0.5 * dot_self(z / tau);",
        "target += 3 * N * normal_lccdf(9 | b, sigma);",
    ],
    ids=["prior by hand", "censored rows that are only counted"],
)
def test_a_term_that_cannot_normalise_is_not_asked_about(bench, term):
    (subtotal,) = bench.prepare(regression(term), TABLE).plan.terms.subtotals
    assert subtotal.line == 5 and not subtotal.may_normalise


@pytest.mark.parametrize(
    ("function", "use"),
    [
        (
            "real wide_lp(real z) { z ~ normal(0, 9); return z; }",
            "real twice = 2 * wide_lp(sigma);",
        ),
        (
            "real wide_jacobian(real z) { jacobian += z; return exp(z); }",
            "real e = wide_jacobian(b);",
        ),
    ],
    ids=["_lp", "_jacobian"],
)
def test_a_function_that_adds_a_prior_does_not_hide_a_truncation(bench, function, use):
    text = regression(TRUNCATION).replace("model {", f"transformed parameters {{ {use} }} model {{")
    with pytest.raises(HeldoutError, match="leaves out line 5"):
        bench.prepare(f"functions {{ {function} }} {text}", TABLE)


@pytest.mark.slow
def test_a_truncation_of_all_rows_at_once_is_found_in_log_lik(bench):
    term = f"{TRUNCATION.replace('-9', '-3')} z ~ std_normal(); tau ~ std_normal();"
    log_lik = "normal_lpdf(y[n] | b * x[n], sigma) - normal_lccdf(-3 | b * x[n], sigma)"
    note = audit(bench, regression(term, log_lik), TABLE).findings.notes[0]
    assert "its sum equals" in note and "all the entries integrate to one" in note


@pytest.mark.parametrize(
    "inputs",
    [
        {"x": "y / f^2"},
        {"x": "y > 0"},
        {"y": "log(s + 1)", "x": "s / f"},
        {"y": "y - f", "x": "y / f"},
    ],
)
def test_a_predictor_that_holds_the_response_is_refused_even_on_trust(bench, inputs):
    with pytest.raises(HeldoutError, match="the input `x` is computed from the response"):
        bench.prepare(regression(""), TABLE, inputs=inputs, trust_log_lik=True)


def test_one_part_of_a_difference_may_predict_it(bench):
    assert bench.prepare(regression(""), TABLE, inputs={"y": "y - x"}).plan.response_columns == [
        "x",
        "y",
    ]


def test_trials_may_be_the_sum_of_successes_and_failures(bench):
    program = """data { int N; array[N] int s; array[N] int trials; }
    parameters { real<lower=0, upper=1> p; } model { s ~ binomial(trials, p); }"""
    prepared = bench.prepare(program, TABLE, inputs={"trials": "s + f"})
    assert prepared.data["trials"][0] == TABLE["s"][0] + TABLE["f"][0]
