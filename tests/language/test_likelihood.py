"""Derived entries and replicates against SciPy, for each way of writing a likelihood.

The statements of all forms stand side by side in one program, which takes one compile.
"""

import json
import subprocess
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from scipy import special, stats

from heldout.cmdstan.draws import Draws, read_stan_csv
from heldout.language import syntax as s
from heldout.language.likelihood import DerivationSettings, Role, derive_likelihood
from heldout.language.parser import parse_program
from unoptimised import compile_unoptimised

N, K, DRAWS = 6, 2, 2000
RNG = np.random.default_rng(3)
x, X = RNG.normal(size=N), RNG.normal(size=(N, K))
REAL, POSITIVE = RNG.normal(size=N), RNG.uniform(0.3, 3, N)
COUNT, BINARY, WIDE = np.array([0, 2, 1, 0, 5, 3]), np.arange(N) % 2, RNG.normal(size=(N, K))
CENSORED, SHUFFLE = np.array([0, 1, 0, 0, 1, 0]), np.array([3, 1, 6, 2, 5, 4])
a, sigma, p, beta = 0.4, 1.3, 0.3, np.array([0.7, -0.5])
mu = a + X @ beta
COVARIANCE = np.exp(-(np.subtract.outer(x, x) ** 2) / 2) + 0.5 * np.eye(N)
SHARED = "int N; int K; vector[N] x; matrix[N, K] X; array[N] int censored; array[N] int shuffle;"
PARAMETERS = "real a; real sigma; real p; vector[K] beta;"
KERNEL = "add_diag(gp_exp_quad_cov(to_array_1d(x), 1.0, 1.0), 0.5)"


@dataclass
class Form:
    """`$` stands for the response, and starts the name of anything that is declared beside it."""

    model: str
    values: Any
    entries: Any
    cdf: Any = None  # of each replicate, at the observed value
    type: str = "vector[N]"
    functions: str = ""
    derived: str = ""
    transformed: str = ""
    forecast: bool = False


def of(law, model, values, **more):
    """A form whose values have this distribution of SciPy's."""
    whole = np.asarray(values).dtype.kind == "i"
    entries = law.logpmf(values) if whole else law.logpdf(values)
    if whole:
        more.setdefault("type", "array[N] int")
    return Form(model, values, entries, law.cdf(values), **more)


def given_the_rest(joint):
    """Each value's log density given the others, as a ratio of joint densities."""
    rest = [np.arange(N) != i for i in range(N)]
    everything = joint(mu, COVARIANCE).logpdf(REAL)
    return [everything - joint(mu[r], COVARIANCE[np.ix_(r, r)]).logpdf(REAL[r]) for r in rest]


def arma_means():
    means = [a]
    for t in range(1, N):
        means.append(a + p * (REAL[t - 1] - means[-1]))
    return np.array(means)


NORMAL, POISSON = stats.norm(mu, sigma), stats.poisson(np.exp(mu))
WEIBULL = stats.weibull_min(sigma, scale=np.exp(mu))
FIRST, SECOND = stats.norm(beta[0], sigma), stats.norm(beta[1], sigma)
MIXTURE = {
    "values": REAL,
    "entries": np.log(p * FIRST.pdf(REAL) + (1 - p) * SECOND.pdf(REAL)),
    "cdf": p * FIRST.cdf(REAL) + (1 - p) * SECOND.cdf(REAL),
}
ABOVE_ZERO = stats.truncnorm(-mu / sigma, np.inf, mu, sigma)
FORMS = {
    "vectorised": of(NORMAL, "$ ~ normal(a + X * beta, sigma);", REAL),
    "unnormalised": of(NORMAL, "target += normal_id_glm_lupdf($ | X, a, beta, sigma);", REAL),
    "glm": of(POISSON, "$ ~ poisson_log_glm(X, a, beta);", COUNT),
    "local": of(
        stats.bernoulli(special.expit(mu)),
        "vector[N] eta = X * beta; eta += a; for (n in 1 : N) $[n] ~ bernoulli_logit(eta[n]);",
        BINARY,
    ),
    "sliced": of(
        NORMAL,
        "vector[N] m = a + X * beta; head($, 2) ~ normal(m[1 : 2], sigma);"
        "$[3 : ] ~ normal(segment(m, 3, N - 2), sigma);",
        REAL,
    ),
    "multi_indexed": of(NORMAL, "$[shuffle] ~ normal(a + X[shuffle] * beta, sigma);", REAL),
    "copied": of(
        NORMAL,
        "$copy ~ normal($mean, sigma);",
        REAL,
        derived="vector[N] $copy; for (n in 1 : N) $copy[shuffle[n]] = $[n];",
        transformed="vector[N] $mean; $mean[shuffle] = a + X * beta;",
    ),
    "imputed": Form(
        "vector[N] all = $; all[2] = p; all ~ normal(a + X * beta, sigma);",
        REAL,
        np.where(np.arange(N) == 1, 0, NORMAL.logpdf(REAL)),
    ),
    "summed": of(
        NORMAL,
        "target += $total;",
        REAL,
        transformed="real $total = normal_lpdf(a | 0, 1);"
        "for (n in 1 : N) $total += normal_lpdf($[n] | a + X[n] * beta, sigma);",
    ),
    "threaded": of(
        POISSON,
        "target += reduce_sum($part_lupmf, shuffle, 1, $, a + X * beta);",
        COUNT,
        functions="real $part_lpmf(array[] int rows, int start, int end, array[] int y, vector m) "
        "{ return poisson_log_lupmf(y[start : end] | m[start : end]); }",
    ),
    "own_density": Form(
        "$ ~ $laplace(a + X * beta, sigma);",
        REAL,
        stats.laplace(mu, sigma).logpdf(REAL),
        functions="real $laplace_lpdf(vector y, vector m, real b) "
        "{ return -sum(abs(y - m)) / b - num_elements(y) * log(2 * b); }",
    ),
    "wrapped": of(
        POISSON,
        "for (n in 1 : N) $[n] ~ $counted(a, X[n] * beta);",
        COUNT,
        functions="real $counted_lpmf(int y, real a, real b) "
        "{ real rate = exp(a + b); return poisson_lpmf(y | rate); }",
    ),
    "truncated": of(ABOVE_ZERO, "$ ~ normal(a + X * beta, sigma) T[0, ];", POSITIVE),
    "truncated_by_hand": of(
        ABOVE_ZERO,
        "vector[N] m = a + X * beta;"
        "target += normal_lpdf($ | m, sigma) - normal_lccdf(0 | m, sigma);",
        POSITIVE,
    ),
    "truncated_count": Form(
        "for (n in 1 : N) $[n] ~ poisson(sigma) T[1, 7];",
        COUNT + 1,
        stats.poisson.logpmf(COUNT + 1, sigma) - np.log(np.ptp(stats.poisson.cdf([0, 7], sigma))),
        type="array[N] int",
    ),
    "censored_rows": Form(
        "for (n in 1 : N) { real scale = exp(a + X[n] * beta);"
        "if (censored[n]) target += weibull_lccdf($[n] | sigma, scale);"
        "else $[n] ~ weibull(sigma, scale); }",
        POSITIVE,
        np.where(CENSORED, WEIBULL.logsf(POSITIVE), WEIBULL.logpdf(POSITIVE)),
        WEIBULL.cdf(POSITIVE),
    ),
    "hurdle": Form(
        "for (n in 1 : N) { if ($[n] == 0) 1 ~ bernoulli(p);"
        "else { 0 ~ bernoulli(p); $[n] ~ poisson(sigma) T[1, ]; } }",
        COUNT,
        np.where(
            COUNT == 0,
            np.log(p),
            np.log((1 - p) * stats.poisson.pmf(COUNT, sigma) / -np.expm1(-sigma)),
        ),
        type="array[N] int",
    ),
    "two_components": Form(
        "for (y in $) target += log_sum_exp(log(p) + normal_lpdf(y | beta[1], sigma),"
        "normal_lpdf(y | beta[2], sigma) + log1m(p));",
        **MIXTURE,
    ),
    "many_components": Form(
        "for (n in 1 : N) { vector[K] terms = log([p, 1 - p]');"
        "for (k in 1 : K) terms[k] += normal_lpdf($[n] | beta[k], sigma);"
        "target += log_sum_exp(terms); }",
        **MIXTURE,
    ),
    "shares": Form(
        "for (n in 1 : N) { vector[K] terms;"
        "for (k in 1 : K) terms[k] = normal_lpdf($[n] | beta[k], sigma);"
        "target += log_mix([p, 1 - p]', terms); }",
        **MIXTURE,
    ),
    "listed_components": Form(
        "for (n in 1 : N) { array[2] real ps; ps[1] = log(p) + normal_lpdf($[n] | beta[1], sigma);"
        "ps[2] = log1m(p) + normal_lpdf($[n] | beta[2], sigma); target += log_sum_exp(ps); }",
        **MIXTURE,
    ),
    "logged": of(
        stats.lognorm(sigma, scale=np.exp(mu)),
        "$log ~ normal(a + X * beta, sigma);",
        POSITIVE,
        derived="vector[N] $log = log($);",
    ),
    "own_jacobian": of(
        stats.lognorm(sigma, scale=np.exp(mu)),
        "log($) ~ normal(a + X * beta, sigma); target += -sum(log($));",
        POSITIVE,
    ),
    "standardised": of(
        stats.norm(REAL.mean() + a * REAL.std(ddof=1), sigma * REAL.std(ddof=1)),
        "$z ~ normal(a, sigma);",
        REAL,
        derived="vector[N] $z = ($ - mean($)) / sd($);",
    ),
    "box_cox": Form(
        "(pow($, p) - 1) / p ~ normal(a, sigma); target += (p - 1) * sum(log($));",
        POSITIVE,
        stats.norm(a, sigma).logpdf(special.boxcox(POSITIVE, p)) + (p - 1) * np.log(POSITIVE),
    ),
    "residuals": of(
        stats.norm(arma_means(), sigma),
        "real e = 0; for (t in 1 : N) { e = $[t] - a - p * e; e ~ normal(0, sigma); }",
        REAL,
        forecast=True,
    ),
    "flattened": of(
        stats.norm(X, sigma),
        "to_vector($) ~ normal(to_vector(X), sigma);",
        WIDE,
        type="matrix[N, K]",
    ),
    "vectors": Form(
        "$ ~ multi_normal(beta, [[1, p], [p, sigma]]);",
        WIDE,
        stats.multivariate_normal(beta, [[1, p], [p, sigma]]).logpdf(WIDE),
        stats.norm(beta, np.sqrt([1, sigma])).cdf(WIDE),
        type="array[N] vector[K]",
    ),
    "process": Form(
        f"$ ~ multi_normal_cholesky(a + X * beta, cholesky_decompose({KERNEL}));",
        REAL,
        given_the_rest(stats.multivariate_normal),
    ),
    "precision": Form(
        f"$ ~ multi_normal_prec(a + X * beta, inverse_spd({KERNEL}));",
        REAL,
        given_the_rest(stats.multivariate_normal),
    ),
    "heavy_process": Form(
        f"$ ~ multi_student_t(4, a + X * beta, {KERNEL});",
        REAL,
        given_the_rest(lambda centre, spread: stats.multivariate_t(centre, spread, df=4)),
    ),
}


def parsed(name, form):
    return parse_program(
        f"""functions {{ {form.functions} }} data {{ {SHARED} {form.type} $; }}
        transformed data {{ {form.derived} }} parameters {{ {PARAMETERS} }}
        transformed parameters {{ {form.transformed} }} model {{ {form.model} }}""".replace(
            "$", f"{name}_y"
        )
    )


@pytest.fixture(scope="module")
def generated(toolchain, tmp_path_factory):
    """Each form's entries and replicates, at one point of the parameters again and again."""
    programs = {name: parsed(name, form) for name, form in FORMS.items()}
    written = []
    for name, program in programs.items():
        # The likelihood of `vectors` has no finer entries than its rows.
        settings = DerivationSettings(forecast=FORMS[name].forecast, by_row=name == "vectors")
        likelihood = derive_likelihood(program, [f"{name}_y"], settings)
        assert likelihood.of_role(Role.AMBIGUOUS, Role.UNSPLIT, Role.SUMMARY) == [], name
        written += likelihood.statements(f"{name}_entries", f"{name}_drawn")
    blocks = ("functions", "data", "transformed_data", "parameters", "transformed_parameters")
    joined = {
        block: tuple(dict.fromkeys(x for one in programs.values() for x in getattr(one, block)))
        for block in blocks
    }
    executable = compile_unoptimised(
        toolchain, str(s.Program(**joined, generated_quantities=written))
    )
    folder = tmp_path_factory.mktemp("forms")
    data = {"N": N, "K": K, "x": x, "X": X, "censored": CENSORED, "shuffle": SHUFFLE}
    data |= {f"{name}_y": form.values for name, form in FORMS.items()}
    (folder / "data.json").write_text(json.dumps(data, default=np.ndarray.tolist))
    point = ",".join(map(str, [a, sigma, p, *beta]))
    (folder / "draws.csv").write_text("a,sigma,p,beta.1,beta.2\n" + f"{point}\n" * DRAWS)
    arguments = "generate_quantities fitted_params=draws.csv data file=data.json random seed=1"
    subprocess.run(
        [executable, *arguments.split(), "output", "sig_figs=17"], cwd=folder, check=True
    )
    csv = read_stan_csv(folder / "output.csv")
    return Draws(csv.columns, csv.values.T[:, None], 0.0)


@pytest.mark.parametrize("name", FORMS)
def test_entries(generated, name):
    expected = np.ravel(FORMS[name].entries, order="F")
    np.testing.assert_allclose(generated[f"{name}_entries"][:, 0, 0], expected, atol=1e-9)


@pytest.mark.parametrize("name", [name for name, form in FORMS.items() if form.cdf is not None])
def test_replicates(generated, name):
    form = FORMS[name]
    drawn, cdf = generated[f"{name}_drawn"][:, 0], np.ravel(form.cdf, order="F")
    below = (drawn <= np.ravel(form.values, order="F")[:, None]).mean(axis=1)
    assert np.isfinite(drawn).all()
    assert (np.abs(below - cdf) < 4 * np.sqrt(cdf * (1 - cdf) / DRAWS) + 1 / DRAWS).all()


def test_no_replicates_where_the_value_chooses_its_term(generated):
    assert "hurdle_drawn" not in generated.spans
