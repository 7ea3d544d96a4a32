import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from heldout import HeldoutError, cross_entropy, entropy, kl_divergence, log_score

HALF_LOG_2PI = np.log(2 * np.pi) / 2


def zipf_entropy(a):
    slope = (special.zeta(a + 1e-6) - special.zeta(a - 1e-6)) / 2e-6
    return np.log(special.zeta(a)) - a * slope / special.zeta(a)


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (stats.norm(1e12, 1e-6), HALF_LOG_2PI + 0.5 + np.log(1e-6)),
        (stats.cauchy(scale=1e8), np.log(4e8 * np.pi)),
        (stats.pareto(0.5), np.log(2) + 3),
        (stats.lognorm(10), HALF_LOG_2PI + 0.5 + np.log(10)),
        (stats.beta(0.5, 0.5), np.log(np.pi / 4)),
        (stats.gamma(0.1, 5), 0.1 + special.gammaln(0.1) + 0.9 * special.digamma(0.1)),
        (stats.uniform(0.1, 0.2), np.log(0.2)),
        (stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3])), np.log(2)),
        (stats.poisson(0), 0),
        (stats.poisson(1e6), HALF_LOG_2PI + 0.5 + np.log(1e3) - 1 / 12e6),
        (stats.geom(1e-7), 1 - np.log(1e-7)),
        (stats.zipf(1.5), zipf_entropy(1.5)),
        (stats.skellam(3, 4), stats.entropy(stats.skellam.pmf(np.arange(-60, 60), 3, 4))),
        (stats.rv_discrete(values=([-2.5, 1e9], [0.5, 0.5])), np.log(2)),
    ],
)
def test_entropy(p, expected):
    assert entropy(p) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("p", "q", "expected"),
    [
        (stats.norm(1e6), stats.norm(), HALF_LOG_2PI + 0.5 + 0.5e12),
        (stats.t(2.5), stats.norm(), HALF_LOG_2PI + 2.5),
        (stats.t(3), stats.laplace(), np.log(2) + 2 * np.sqrt(3) / np.pi),
        (stats.norm(0, 8), stats.gumbel_r(), np.exp(32)),
        (stats.uniform(), stats.uniform(0, 2), np.log(2)),
        (stats.uniform(0.2, 0.1), stats.uniform(0, 0.3), np.log(0.3)),
        (stats.poisson(3), stats.geom(0.2, loc=-1), -np.log(0.2) - 3 * np.log(0.8)),
        ([0.5, 0.5], stats.poisson(2), 2 - np.log(2) / 2),
        (stats.binom(5, 0), [1.0], 0),
    ],
)
def test_cross_entropy(p, q, expected):
    assert cross_entropy(p, q) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        ([1 - 1e-300, 1e-300], [1, 0]),
        (stats.norm(), stats.uniform(-1e6, 2e6)),
        (stats.uniform(0, 1.000001), stats.uniform()),
        (stats.uniform(0, 3), stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3]))),
        (stats.poisson(1), stats.binom(1000, 0.001)),
        (stats.poisson(1), stats.geom(0.5)),
        (stats.poisson(1), stats.poisson(1, loc=-0.5)),
        (stats.binom(2, 0.5), [0.5, 0, 0.5]),
        (stats.cauchy(), stats.norm()),
        (stats.t(2), stats.norm()),
        (stats.zipf(2), stats.geom(0.5)),
        (stats.uniform(), stats.invgamma(1)),
    ],
)
def test_mismatched_support_and_divergent_tails_are_infinite(p, q):
    assert kl_divergence(p, q) == np.inf


def test_new_style_distributions():
    assert kl_divergence(stats.Normal(mu=1e6, sigma=0.01), stats.norm(1e6, 0.02)) == pytest.approx(
        np.log(2) - 3 / 8
    )
    assert kl_divergence(stats.Binomial(n=10, p=0.6), stats.binom(10, 0.5)) == pytest.approx(
        6 * np.log(1.2) + 4 * np.log(0.8)
    )
    apart = stats.Mixture([stats.Normal(mu=0.0), stats.Normal(mu=1e6)])
    assert entropy(apart) == pytest.approx(HALF_LOG_2PI + 0.5 + np.log(2))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(-1e6, 1e6), st.floats(-5, 5), st.floats(1e-4, 1e4), st.floats(1e-4, 1e4))
def test_kl_between_normals(centre, shift, s, t):
    expected = np.log(t / s) + (s**2 + (centre + shift - centre) ** 2) / (2 * t**2) - 0.5
    found = kl_divergence(stats.norm(centre, s), stats.norm(centre + shift, t))
    assert found == pytest.approx(expected, rel=1e-7, abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=6))
def test_vectors_match_scipy(counts):
    p, q = (column / column.sum() for column in np.array([(1, 1), *counts]).T)
    assert kl_divergence(p, q) == pytest.approx(stats.entropy(p, q), abs=1e-12)
    assert entropy(p) == pytest.approx(stats.entropy(p), abs=1e-12)


@pytest.mark.parametrize(
    ("p", "q", "message"),
    [
        ([0.5, 0.4], [0.5, 0.5], "p sums to 0.9"),
        ([0.5, 0.5], [-0.5, 1.5], r"q\[0\] is -0.5"),
        ([np.nan, 1], [0.5, 0.5], "is nan"),
        ([[0.5, 0.5]], [1], "vector"),
        ([1], [0.5, 0.5], "p has 1 probabilities and q has 2"),
        (stats.poisson(1), stats.norm(), "discrete and the other continuous"),
        (stats.norm(0, -1), stats.norm(), "rejects"),
        (stats.norm([0, 1]), stats.norm(), "one univariate"),
        (stats.binom, [1], "parameters given"),
        (stats.multivariate_normal([0, 0]), stats.norm(), "one univariate"),
        (stats.t(2.001), stats.norm(), "cannot be computed"),
    ],
)
def test_errors(p, q, message):
    with pytest.raises(HeldoutError, match=message):
        kl_divergence(p, q)


def test_log_score():
    assert log_score([0.5, 0]) == -np.inf
    with pytest.raises(HeldoutError, match="from 0 to 1"):
        log_score([0.5, 1.2])
