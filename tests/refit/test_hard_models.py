"""Own effects, a second mode and improper folds, with one real program for all."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from heldout.fit.estimates import estimate_from_fit
from heldout.refit.so_far import score_so_far
from heldout.refit.tuning import refitter_for, tune
from refits import assert_exact, audited, scored

PROGRAM = """
data {
  int N; int J; int K; array[N] int g; matrix[N, K] Z; vector[N] x; vector[N] w; vector[N] y;
  real nu; real rho; real scale; real noise;
}
parameters { real a; array[J] vector[K] u; }
model {
  if (scale > 0) a ~ normal(0, scale);
  for (j in 1 : J) {
    vector[K] centre = j > 1 ? rho * u[j - 1] : rep_vector(0, K);
    if (nu > 0) u[j] ~ student_t(nu, centre, 1);
    else u[j] ~ normal(centre, 1);
  }
  for (n in 1 : N) y[n] ~ normal(a * x[n] + square(a) * w[n] + Z[n] * u[g[n]], noise);
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N)
    log_lik[n] = normal_lpdf(y[n] | a * x[n] + square(a) * w[n] + Z[n] * u[g[n]], noise);
}
"""
GRID = np.linspace(-6, 6, 1201)  # of a


def model_of(bench, y, *, g=None, z=("one",), x=1.0, w=0.0, t=0.0, cv=None, init="2", **given):
    g = np.arange(len(y)) + 1 if g is None else g
    columns = {"y": y, "g": g, "x": x, "w": w, "t": t, "one": 1.0, "zero": 0.0}
    inputs = {"J": int(max(g)), "Z": list(z), "nu": 0, "rho": 0, "scale": 2, "noise": 0.05} | given
    return audited(bench, PROGRAM, columns, inputs=inputs, cv=cv, init=init)


def by_grid(log_lik):
    """Leave-one-out from each unit's log-likelihood given a, as (units, grid)."""
    joint = log_lik.sum(axis=0) + stats.norm.logpdf(GRID, 0, 2)
    return logsumexp(joint) - logsumexp(joint - log_lik, axis=1)


def by_covariance(y, covariance, groups):
    def density(rows):
        return stats.multivariate_normal.logpdf(y[rows], cov=covariance[np.ix_(rows, rows)])

    return np.array([density(groups > 0) - density(groups != g) for g in np.unique(groups)])


def test_an_effect_a_row_is_integrated_out(bench):
    y = np.random.default_rng(0).normal(1, 1, 30)
    scores = scored(bench, model_of(bench, y))
    assert scores.summary.integrated == 30 and not scores.summary.intermediate
    assert_exact(scores, by_grid(stats.norm.logpdf(y[:, None], GRID, np.hypot(1, 0.05))))
    precision = 30 / 1.0025 + 1 / 4
    rest = (y.sum() - y) / 1.0025 / (precision - 1 / 1.0025)
    shift = (rest - y.sum() / 1.0025 / precision) * np.sqrt(precision)
    np.testing.assert_allclose(scores.influence.shift[:, 0], shift, atol=0.15)


def test_so_is_one_with_heavy_tails(bench):
    y = np.append(np.random.default_rng(0).normal(1, 1, 11), 7)
    scores = scored(bench, model_of(bench, y, nu=4))
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    density = (
        stats.t.pdf((y[:, None] - GRID)[..., None] + 0.05 * nodes, 4) @ weights / weights.sum()
    )
    assert scores.summary.integrated == 12
    assert_exact(scores, by_grid(np.log(density)))


def test_so_are_a_groups_intercept_and_slope(bench):
    rng, g, t = np.random.default_rng(0), np.repeat(np.arange(12), 4), np.tile(np.arange(4.0), 12)
    y = 1 + rng.normal(size=12)[g] + rng.normal(size=12)[g] * t + rng.normal(0, 0.3, 48)
    cv = {"scheme": "group", "by": "g"}
    scores = scored(bench, model_of(bench, y, g=g + 1, z=["one", "t"], t=t, noise=0.3, cv=cv))
    covariance = 4 + (g[:, None] == g) * (1 + np.outer(t, t)) + 0.09 * np.eye(48)
    assert scores.summary.integrated == 12
    assert_exact(scores, by_covariance(y, covariance, g + 1))


def test_the_refits_so_far_give_scores_and_nothing_is_sampled(bench):
    y, store = np.random.default_rng(0).normal(1, 1, 30), bench.folder / "refits"
    model = model_of(bench, y)
    store.mkdir()
    refitter = refitter_for(model, tune(model, bench.executable), bench.executable, store)
    refitter.run_all(refitter.first_requests(range(10)), threads=1)
    units = score_so_far(model, estimate_from_fit(model), refitter).units
    elpd, mcse = np.array([(unit.elpd_exact, unit.mcse_exact) for unit in units]).T
    exact = by_grid(stats.norm.logpdf(y[:, None], GRID, np.hypot(1, 0.05)))
    assert (np.abs(elpd - exact) < 4 * mcse).sum() == np.isfinite(elpd).sum() >= 8
    assert np.isnan(elpd[10:]).all() and len(list(store.iterdir())) == 10


def test_effects_that_depend_on_each_other_are_bridged(bench):
    y = np.array([0.3, 1.2, 0.9, -0.4, 0.2])
    scores = scored(bench, model_of(bench, y, rho=0.7, noise=0.3))
    root = np.linalg.inv(np.eye(5) - 0.7 * np.eye(5, k=-1))
    assert not scores.summary.integrated
    assert_exact(scores, by_covariance(y, 4 + root @ root.T + 0.09 * np.eye(5), np.arange(1, 6)))


@pytest.mark.parametrize("refit", ["all", "unreliable"])
def test_a_second_mode_is_found_in_a_fold_that_looks_harmless(bench, refit):
    """Only row 8 tells a from -a. Outliers elsewhere are far more influential."""
    y, x = np.random.default_rng(0).normal(4, 1, 40), np.zeros(40)
    y[:6], x[7], y[7] = [0, 8, 0.5, 7.5, 1, 7], 1.5, 3
    one = np.ones(40, int)
    keys = {"z": ["zero"], "noise": 1, "cv": {"refit": refit}, "init": '{"a": 2}'}
    scores = scored(bench, model_of(bench, y, g=one, x=x, w=1.0 * (x == 0), **keys))
    assert [u for u, unit in enumerate(scores.units) if unit.status != "ok"] == [7]


@pytest.mark.slow
def test_an_improper_fold_has_no_score(bench):
    y, x = np.array([0.1, -0.3, 2.0, 0.4]), np.array([0, 0, 1.0, 0])
    keys = {"z": ["zero"], "noise": 1, "scale": 0}
    scores = scored(bench, model_of(bench, y, g=np.ones(4, int), x=x, **keys))
    assert [unit.status for unit in scores.units] == ["ok", "ok", "failed", "ok"]
