"""Refits keep a transformed parameter's constraint, and are not failed for meeting it."""

import numpy as np
from scipy import stats

from refits import assert_exact, audited, scored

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
