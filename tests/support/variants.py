"""Many small programs that share one executable.

Each variant is read as a program of its own. It runs as a branch of a program that holds its whole
family, chosen by the data `variant`, because a compile costs far more than an audit.
"""

from dataclasses import dataclass, replace

from heldout.audit.naming import Naming
from heldout.audit.own_terms import with_own_terms
from heldout.audit.scored import HoldingOut, ScoredProgram
from heldout.cmdstan.stanc import read_source
from heldout.language import syntax as s
from heldout.language.fold_program import derive_fold_program
from heldout.language.parser import parse_program, parse_statements
from heldout.language.roles import Roles

_ROLES = Roles(["y"], "log_lik", None, None, "heldout_")
_MAX_SUBTOTALS = 4
_FOLD_PROGRAMS = {}  # by template


@dataclass(frozen=True)
class Family:
    template: str
    variants: dict[str, tuple[str, str]]  # the model's statement for point n, and log_lik[n]

    def _text(self, model, log_lik):
        return self.template.replace("MODEL", model).replace("LOG_LIK", log_lik)

    def program(self, name):
        model, log_lik = self.variants[name]
        return self._text(model, f"log_lik[n] = {log_lik};")

    def prepare(self, bench, variant, columns, inputs=None, **settings):
        inputs = {"variant": list(self.variants).index(variant)} | (inputs or {})
        return bench.prepare(self.program(variant), columns, inputs=inputs, **settings)

    def sample(self, bench, variant, columns, init="0.5", **settings):
        prepared = self.prepare(bench, variant, columns, **settings)
        if self.template not in _FOLD_PROGRAMS:
            _FOLD_PROGRAMS[self.template] = self._fold_program(bench, prepared.data)
        return bench.sample(prepared, _FOLD_PROGRAMS[self.template], init)

    def _fold_program(self, bench, data):
        numbered = list(enumerate(self.variants.values()))
        path = bench.folder / "family.stan"
        path.write_text(
            self._text(
                "".join(f"if (variant == {i}) {{ {m} }}" for i, (m, _) in numbered),
                "".join(f"if (variant == {i}) log_lik[n] = {v};" for i, (_, v) in numbered),
            )
        )
        source = read_source(bench.toolchain.stanc, path)
        program = parse_program(source.text)
        generated = program.generated_quantities + parse_statements(
            f"vector[N] {_ROLES.own_terms} = rep_vector(0, N);"
            f"vector[{_MAX_SUBTOTALS}] {_ROLES.subtotals} = rep_vector(0, {_MAX_SUBTOTALS});"
        )
        for model, name in {model: name for name, (model, _) in self.variants.items()}.items():
            chosen = " || ".join(f"variant == {i}" for i, (m, _) in numbered if m == model)
            (branch,) = parse_statements(f"if ({chosen}) {{}}")
            generated += (replace(branch, body=self._own_terms(name, data)),)
        program = replace(program, generated_quantities=generated)
        return str(derive_fold_program(program, _ROLES, source.distributions))

    def _own_terms(self, name, data):
        """The statements that fill the variant's own terms, without their declarations."""
        program = parse_program(self.program(name))
        naming = Naming(["y"], "log_lik", None, None, [], [])
        held = HoldingOut("loo", len(data["y"]), [])
        scored, _ = with_own_terms(ScoredProgram(program, _ROLES, data, None), naming, held)
        added = scored.program.generated_quantities[len(program.generated_quantities) :]
        return tuple(node for node in added if not isinstance(node, s.Declare))

    def audit(self, bench, variant, columns, **settings):
        return bench.audit(self.sample(bench, variant, columns, **settings))


def _both(term):
    return f"target += {term};", term


_MU = "a + b * x[n]"
_FIT, _NORMAL = f"y[n] ~ normal({_MU}, sigma);", f"normal_lpdf(y[n] | {_MU}, sigma)"
_KEPT, _TAIL = f"normal_lccdf(0 | {_MU}, sigma)", f"normal_lccdf(y[n] | {_MU}, sigma)"
_CENSORED, _ENTERED = f"(cens[n] ? {_TAIL} : {_NORMAL})", f"normal_lccdf(w[n] | {_MU}, sigma)"
_AFTER = "normal_lpdf(y[n] | a + b * (n > 1 ? y[n - 1] : 0), sigma)"
_WIDER = "normal_lpdf(y[n] | a, 2 * sigma)"
_EVENT = "exponential_lpdf(y[n] | sigma)"
_NO_EVENT = "log_mix(inv_logit(b), 0, exponential_lccdf(y[n] | sigma))"

REAL = Family(
    """
    functions {
      real positive_normal_lpdf(real y, real mu, real sigma) {
        return normal_lpdf(y | mu, sigma) - normal_lccdf(0 | mu, sigma);
      }
    }
    data { int N; int variant; vector[N] x; vector[N] y; vector[N] w; array[N] int cens; }
    parameters { real a; real b; real<lower=0> sigma; }
    model {
      a ~ normal(0, 3); b ~ normal(0, 3); sigma ~ lognormal(0, 1);
      for (n in 1 : N) { MODEL }
    }
    generated quantities { vector[N] log_lik; for (n in 1 : N) { LOG_LIK } }
    """,
    {
        "normal": (_FIT, _NORMAL),
        "other family": (f"y[n] ~ student_t(4, {_MU}, sigma);", _NORMAL),
        "other family at one point": (_FIT, f"n == 7 ? cauchy_lpdf(y[n] | a, sigma) : {_NORMAL}"),
        "wrong index": (_FIT, "normal_lpdf(y[n] | a + b * x[1], sigma)"),
        "wrong response index": (_FIT, f"normal_lpdf(y[max(n, 2)] | {_MU}, sigma)"),
        "counted twice": (f"{_FIT} if (n == 5) {_FIT}", _NORMAL),
        "missed weight": (f"target += w[n] * {_NORMAL};", _NORMAL),
        "carried weight": _both(f"w[n] * {_NORMAL}"),
        "missed constant": (_FIT, f"-0.5 * square((y[n] - ({_MU})) / sigma) - log(sigma)"),
        "kernel in the model": (
            f"target += -0.5 * square((y[n] - ({_MU})) / sigma); target += -log(sigma);",
            _NORMAL,
        ),
        "truncated": (f"{_FIT[:-1]} T[0, ];", f"{_NORMAL} - {_KEPT}"),
        "truncated by hand": _both(f"{_NORMAL} - {_KEPT}"),
        "missed T": (f"{_FIT[:-1]} T[0, ];", _NORMAL),
        "missed truncation by hand": (f"{_FIT} target += -{_KEPT};", _NORMAL),
        "missed truncation in a function": (f"y[n] ~ positive_normal({_MU}, sigma);", _NORMAL),
        "truncated in log_lik only": (_FIT, f"{_NORMAL} - {_KEPT}"),
        "truncated elsewhere": (
            f"{_FIT[:-1]} T[0, ];",
            f"{_NORMAL} - normal_lccdf(0.25 | {_MU}, sigma)",
        ),
        "missed truncation, added": (f"{_FIT} target += log(inv(Phi(({_MU}) / sigma)));", _NORMAL),
        "late entry": _both(f"{_CENSORED} - {_ENTERED}"),
        "missed late entry": (f"target += {_CENSORED} - {_ENTERED};", _CENSORED),
        "uniform": _both("uniform_lpdf(y[n] | 0, 10 * sigma)"),
        "pareto": _both("pareto_lpdf(y[n] | sigma / 10, exp(a))"),
        "shifted lognormal": _both("lognormal_lpdf(y[n] - sigma / 10 | a, exp(b))"),
        "lag": _both(_AFTER),
        "log inside": _both(f"normal_lpdf(log(y[n]) | {_MU}, sigma)"),
        "log inside with Jacobian": (
            f"log(y[n]) ~ normal({_MU}, sigma);",
            f"normal_lpdf(log(y[n]) | {_MU}, sigma) - log(y[n])",
        ),
        "lognormal": _both(f"lognormal_lpdf(y[n] | {_MU}, sigma)"),
        "censored": _both(_CENSORED),
        "censored at a limit": _both(f"(cens[n] ? normal_lccdf(3 | {_MU}, sigma) : {_NORMAL})"),
        "tobit": _both(f"(y[n] <= 0 ? normal_lcdf(0 | {_MU}, sigma) : {_NORMAL})"),
        "point mass": _both(
            "(y[n] == 0 ? log_inv_logit(b) : log1m_inv_logit(b) + lognormal_lpdf(y[n] | a, sigma))"
        ),
        "cure": _both(f"(cens[n] ? {_NO_EVENT} : log1m_inv_logit(b) + {_EVENT})"),
        "cure with the wrong share": _both(
            f"(cens[n] ? {_NO_EVENT} : log1m_inv_logit(b + 1) + {_EVENT})"
        ),
        "choice": _both(f"(cens[n] ? log(0.2) + {_WIDER} : log(0.8) + {_NORMAL})"),
        "choice with the wrong shares": _both(
            f"(cens[n] ? log(0.4) + {_WIDER} : log(0.8) + {_NORMAL})"
        ),
        "prior in log_lik": (_FIT, f"{_NORMAL} + normal_lpdf(a | 0, 3) / N"),
        "placeholder": (
            f"if (n > 1) target += {_AFTER};",
            f"n > 1 ? {_AFTER} : negative_infinity()",
        ),
        "peers": _both("normal_lpdf(y[n] | a + b * y[n % 2 ? n + 1 : n - 1], sigma)"),
        "survival": _both("cens[n] * 0 + (1 - cens[n]) * a - exp(a) * y[n]"),
        "not a number": (_FIT, f"n == 4 ? sqrt(-sigma) : {_NORMAL}"),
        "infinite": (_FIT, f"n == 4 ? negative_infinity() : {_NORMAL}"),
        "huge": (_FIT, f"n == 4 ? -1e12 : {_NORMAL}"),
        "throws": (_FIT, f"normal_lpdf(y[n] | {_MU}, n == 4 ? -sigma : sigma)"),
        "padded": (f"if (n < N) {_FIT}", f"n < N ? {_NORMAL} : 0"),
        "padded with a number": (f"if (n < N) {_FIT}", f"n < N ? {_NORMAL} : 99"),
    },
)

_POISSON, _RATE = f"poisson_log_lpmf(y[n] | {_MU})", f"exp({_MU})"
_POSITIVE = f"log(1 - exp(-{_RATE}))"


def _from(limit):
    return f"poisson_log_lpmf(y[n] | -1 + a / 9) - poisson_lccdf({limit} | exp(-1 + a / 9))"


COUNT = Family(
    """
    data { int N; int variant; vector[N] x; array[N] int y; vector[N] w; array[N] int cens; }
    parameters { real a; real b; }
    model { a ~ normal(0, 3); b ~ normal(0, 3); for (n in 1 : N) { MODEL } }
    generated quantities { vector[N] log_lik; for (n in 1 : N) { LOG_LIK } }
    """,
    {
        "poisson": (f"y[n] ~ poisson_log({_MU});", _POISSON),
        "logistic": _both(f"bernoulli_logit_lpmf(y[n] | {_MU})"),
        "normal": _both(f"normal_lpdf(y[n] | {_MU}, 2)"),
        "unidentified": _both("poisson_log_lpmf(y[n] | a + b)"),
        "forgotten exposure": (f"y[n] ~ poisson_log({_MU} + log(w[n]));", _POISSON),
        "missed constant": (f"y[n] ~ poisson_log({_MU});", f"y[n] * ({_MU}) - {_RATE}"),
        "kernel in both": _both(f"y[n] * ({_MU}) - {_RATE}"),
        "written out": _both(f"y[n] * ({_MU}) - {_RATE} - lgamma(y[n] + 1)"),
        "logistic written out": _both(f"y[n] * ({_MU}) - log1p_exp({_MU})"),
        "zero-truncated": _both(f"{_POISSON} - {_POSITIVE}"),
        "missed T": (f"y[n] ~ poisson({_RATE}) T[1, ];", _POISSON),
        "missed truncation by hand": (f"target += {_POISSON} - {_POSITIVE};", _POISSON),
        "missed truncation by a density": (
            f"target += {_POISSON} - log1m_exp(poisson_log_lpmf(0 | {_MU}));",
            f"y[n] * ({_MU}) - {_RATE} - lgamma(y[n] + 1)",
        ),
        "missed truncation behind a probit link": (
            f"target += poisson_lpmf(y[n] | 9 * Phi({_MU})) - log1m_exp(-9 * Phi({_MU}));",
            f"0 + poisson_lpmf(y[n] | 9 * Phi({_MU}))",
        ),
        "off by one": (f"target += {_from(0)};", _from(1)),
        "off by one in both": _both(_from(1)),
        "zero-inflated": _both(
            "(y[n] == 0 ? log_sum_exp(log_inv_logit(b), log1m_inv_logit(b) - exp(a))"
            " : log1m_inv_logit(b) + poisson_log_lpmf(y[n] | a))"
        ),
        "censored": _both(f"(cens[n] ? poisson_lccdf(y[n] | {_RATE}) : {_POISSON})"),
    },
)

# The noise scale is known and the prior is normal, so the leak has a closed form.
SUMMARIES = Family(
    """
    data { int N; int variant; vector[N] x; vector[N] y; real sigma; real width; }
    parameters { real a; }
    model { MODEL }
    generated quantities { vector[N] log_lik; for (n in 1 : N) { LOG_LIK } }
    """,
    {
        "prior on the mean": (
            "a ~ normal(mean(y), width); y ~ normal(a, sigma);",
            "normal_lpdf(y[n] | a, sigma)",
        ),
        "prior on the sd": (
            "a ~ normal(log(sd(y)), width); y ~ normal(0, exp(a));",
            "normal_lpdf(y[n] | 0, exp(a))",
        ),
        "centred": (
            "a ~ normal(0, width); y ~ normal(mean(y) + a, sigma);",
            "normal_lpdf(y[n] | mean(y) + a, sigma)",
        ),
        "sufficient statistic": (
            "a ~ normal(0, width); mean(y) ~ normal(a, sigma / sqrt(N));",
            "normal_lpdf(y[n] | a, sigma)",
        ),
        "prior from the inputs": (
            "a ~ normal(sigma, width); y ~ normal(a, 1);",
            "normal_lpdf(y[n] | a, 1)",
        ),
    },
)
