import numpy as np
import pytest
from scipy import special

from heldout.criteria import stein
from heldout.criteria.controls import Controls
from heldout.language.parser import parse_program
from heldout.language.smoothness import is_smooth

MIXING = np.array([[1.0, 0.0], [30.0, 10.0]])


def controls_for(gradients, positions, skipped=0):
    known, half = np.arange(positions.shape[1]), np.arange(len(gradients)) < len(gradients) // 2
    return Controls(gradients, half, positions, known, 0 * known, skipped)


def controls_of(rng, count, shape, with_positions=True):
    """Two log-gamma variables u, through a linear map: skewed, correlated and unlike in scale."""
    u = np.log(rng.gamma(shape, size=(count, 2)))
    gradients = (shape - np.exp(u)) @ np.linalg.inv(MIXING)
    return u, controls_for(gradients, (u @ MIXING.T)[:, : 2 * with_positions])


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


def test_a_few_terms_follow_a_sum_of_squares_of_many_parameters():
    rng, found = np.random.default_rng(0), []
    for _ in range(150):
        u = np.log(rng.gamma(30, size=(600, 40)))
        controls = controls_for(30 - np.exp(u), u)
        values = ((u - special.digamma(30)) ** 2).sum(axis=1)
        stated = np.sqrt(controls.unexplained(values).var() / 600)
        found.append((values.mean(), np.mean(controls.weights * values), stated))
    plain, controlled, stated = np.transpose(found)
    assert controlled.std() < 0.35 * plain.std()
    assert_honest(controlled, stated, 40 * special.polygamma(1, 30), within=0.2)


def test_draws_without_gradients_stay_as_they_are():
    positions = np.random.default_rng(0).normal(size=(410, 1))
    controls = controls_for(-positions[10:], positions[10:], skipped=10)
    assert controls.weights @ positions[:, 0] == pytest.approx(positions[:10].sum())
    left = controls.unexplained(positions[:, 0])
    np.testing.assert_allclose(left, np.append(positions[:10], np.zeros(400)), atol=1e-9)


@pytest.mark.parametrize("freedom", [1, 2, 5])
def test_terms_have_mean_zero_however_heavy_the_tails(freedom):
    """By quadrature under Student's t, where a term that grew without bound would have no mean."""
    angle = np.linspace(-np.pi / 2, np.pi / 2, 400_001)[1:-1]
    t = np.tan(angle)
    mass = (1 + t**2 / freedom) ** (-(freedom + 1) / 2) * (1 + t**2)
    positions, gradients = t[:, None], (-(freedom + 1) * t / (freedom + t**2))[:, None]
    terms = stein.quadratic_terms(positions, gradients, np.abs(t) < 2)
    assert (np.abs(mass @ terms) < 1e-3 * (mass @ np.abs(terms))).all()


def test_a_wild_gradient_turns_the_controls_off():
    positions = np.random.default_rng(0).normal(size=(1000, 2))
    gradients = -positions
    assert (controls_for(gradients, positions).weights != 1).any()
    gradients[0, 0] = 500
    assert (controls_for(gradients, positions).weights == 1).all()


def test_too_few_draws_are_left_as_they_are():
    gradients = np.random.default_rng(0).normal(size=(40, 3))
    controls = controls_for(gradients, -gradients)
    assert (controls.weights == 1).all()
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
