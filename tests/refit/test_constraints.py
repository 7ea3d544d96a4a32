"""Refits keep a transformed parameter's constraint, and are not failed for meeting it."""

import numpy as np
from scipy import stats

from heldout.fit.sampling import sample_posterior
from refits import assert_exact, audited, scored
from unoptimised import compile_unoptimised

Y = np.array([0.2, -0.5, 0.4, -0.9, 0.1, -0.3])
PROGRAM = """
data { int N; vector[N] y; }
parameters { real p; }
transformed parameters { simplex[2] w = [p, 1 - p]'; }
model { y ~ normal(w[1], 1); }
"""


def log_evidence(y):
    p = (np.arange(2000) + 0.5) / 2000
    return np.log(stats.norm.pdf(y[:, None], p).prod(axis=0).mean())


def test_a_posterior_against_the_edge_of_a_simplex_is_scored(bench):
    model = audited(bench, PROGRAM, {"y": Y})
    assert model.draws["divergent__"].mean() > 0.05
    scores = scored(bench, model)
    assert_exact(scores, [log_evidence(Y) - log_evidence(np.delete(Y, i)) for i in range(len(Y))])
    assert sum(unit.divergences for unit in scores.units) == 0


def test_the_full_fit_tells_a_constraint_from_a_divergence(bench, toolchain):
    prepared = bench.prepare(PROGRAM, {"y": Y}, sampler={"chains": 2, "thin": 3})
    executable = str(compile_unoptimised(toolchain, prepared.plan.user_program))
    draws = sample_posterior(prepared.plan, prepared.data, executable, threads=1)
    assert draws["divergent__"].mean() > 0.05
    np.testing.assert_array_equal(draws.is_at_constraint, draws["divergent__"][0] > 0)
