import numpy as np
import pytest
from scipy import special

from heldout.criteria import stein
from heldout.criteria.controls import Controls
from heldout.language.parser import parse_program
from heldout.language.smoothness import is_smooth

MIXING = np.array([[1.0, 0.0], [30.0, 10.0]])


def controls_of(rng, count, shape, with_positions=True):
    """Two log-gamma variables u, through a linear map: skewed, correlated and unlike in scale."""
    u = np.log(rng.gamma(shape, size=(count, 2)))
    gradients = (shape - np.exp(u)) @ np.linalg.inv(MIXING)
    positions = u @ MIXING.T if with_positions else None
    return u, Controls(gradients, np.arange(count) < count // 2, positions)


def assert_honest(estimates, stated, truth, within):
    assert abs(estimates.mean() - truth) < 4 * estimates.std() / np.sqrt(len(estimates))
    assert np.sqrt(np.mean(stated**2)) == pytest.approx(estimates.std(), rel=within)


def means(rng, count, shape, power, with_positions):
    """The plain and the controlled mean of a power of u, centred; and the latter's stated error."""
    u, controls = controls_of(rng, count, shape, with_positions)
    values = (u[:, 0] - special.digamma(shape)) ** power
    stated = np.sqrt(count * controls.unexplained(values / count).var())
    return values.mean(), np.mean(controls.weights * values), stated


def test_gradients_cut_a_linear_error_without_bias_and_say_by_how_much():
    rng = np.random.default_rng(0)
    plain, controlled, stated = np.transpose([means(rng, 120, 3, 1, False) for _ in range(3000)])
    assert controlled.std() < 0.45 * plain.std()
    assert_honest(controlled, stated, 0, within=0.1)


def test_positions_cut_a_quadratic_error_too():
    rng = np.random.default_rng(0)
    plain, controlled, stated = np.transpose([means(rng, 400, 30, 2, True) for _ in range(1500)])
    assert controlled.std() < 0.3 * plain.std()
    assert_honest(controlled, stated, special.polygamma(1, 30), within=0.1)


def test_a_mean_of_heavy_tailed_ratios():
    """E[x^−b] = Γ(a − b) / Γ(a) for x ~ Gamma(a). Here the log ratios have a variance of 4."""
    rng, shape, power, found = np.random.default_rng(0), 400, 40, []
    for _ in range(300):
        u, controls = controls_of(rng, 4000, shape)
        estimate, influence = controls.log_mean_exp(-power * u[:, 1])
        plain = special.logsumexp(-power * u[:, 1]) - np.log(4000)
        found.append((plain, estimate, np.sqrt(4000 * influence.var())))
    plain, controlled, stated = np.transpose(found)
    truth = special.gammaln(shape - power) - special.gammaln(shape)
    assert controlled.std() < 0.1 * plain.std()
    assert abs(controlled.mean() - truth) < 0.3 * controlled.std()
    assert np.mean(np.abs(controlled - truth) < 2 * stated) > 0.88


@pytest.mark.parametrize("freedom", [1, 2, 5])
def test_terms_have_mean_zero_however_heavy_the_tails(freedom):
    """By quadrature under Student's t, where a term that grew without bound would have no mean."""
    angle = np.linspace(-np.pi / 2, np.pi / 2, 400_001)[1:-1]
    t = np.tan(angle)
    mass = (1 + t**2 / freedom) ** (-(freedom + 1) / 2) * (1 + t**2)
    positions, gradients = t[:, None], (-(freedom + 1) * t / (freedom + t**2))[:, None]
    terms = np.column_stack(
        [
            stein.quadratic_terms(positions, gradients),
            stein.exponential_term(positions, gradients, t / 2, np.abs(t) < 2),
        ]
    )
    assert (np.abs(mass @ terms) < 1e-3 * (mass @ np.abs(terms))).all()


def test_a_wild_gradient_turns_the_controls_off():
    positions = np.random.default_rng(0).normal(size=(1000, 2))
    gradients, half = -positions, np.arange(1000) < 500
    assert Controls(gradients, half, positions).follow_tails
    gradients[0, 0] = 500
    assert (Controls(gradients, half, positions).weights == 1).all()


def test_too_few_draws_are_left_as_they_are():
    gradients = np.random.default_rng(0).normal(size=(40, 3))
    controls = Controls(gradients, np.arange(40) < 20, -gradients)
    assert (controls.weights == 1).all() and not controls.follow_tails
    np.testing.assert_array_equal(controls.unexplained(gradients[:, 0]), gradients[:, 0])


@pytest.mark.parametrize(
    ("model", "smooth"),
    [
        ("y ~ normal(a, 1);", True),
        ("if (y > 0) y ~ normal(a, 1);", True),
        ("real b = 2 * a; if (y > b) target += 1;", False),
        ("y ~ normal(step(a), 1);", False),
        ("y ~ normal(kink(a), 1);", False),
        ("a ~ uniform(0, 1);", False),
        ("target += uniform_lpdf(y | 0, a);", False),
    ],
)
def test_a_density_that_may_jump_gets_no_controls(model, smooth):
    functions = "functions { real kink(real x) { return x > 0 ? x : 1; } }"
    text = f"{functions} data {{ real y; }} parameters {{ real a; }} model {{ {model} }}"
    assert is_smooth(parse_program(text)) == smooth


def test_a_unit_vector_gets_no_controls():
    assert not is_smooth(
        parse_program("parameters { unit_vector[3] u; } model { target += u[1]; }")
    )
