import numpy as np
import pytest

from heldout.cmdstan.draws import Draws
from heldout.fit.convergence import summarise_fit
from heldout.fit.parameters import summarise_parameters

COLUMNS = ["lp__", "divergent__", "treedepth__", "tau.1", "tau.2"]


def problems(values):
    draws = Draws(COLUMNS, values, 0)
    return summarise_fit(draws, summarise_parameters(draws, ["tau"]), {}, 10, False).problems


@pytest.mark.parametrize(
    ("gathered", "phrase"), [(True, ", mostly where tau[2] is low"), (False, "")]
)
def test_divergences_point_at_the_parameter_that_sets_them_apart(gathered, phrase):
    values = np.random.default_rng(0).normal(size=(5, 4, 1000))
    values[1], values[2] = values[2] > 1.5, 0
    values[1] *= (values[4] if gathered else values[0]) < -1
    assert problems(values) == [f"{values[1].sum():.0f} transitions diverged{phrase}"]


@pytest.mark.parametrize(
    ("place", "change", "problem"),
    [
        ((4, 0), lambda v: v, None),
        ((1, 0, slice(2)), lambda v: 1, None),
        ((4, 0), lambda v: v + 1, "for tau[2]"),
        ((1, 0, slice(5)), lambda v: 1, "5 transitions diverged"),
        ((3,), lambda v: v.cumsum(axis=1), "sample size is down to 5 for tau[1]"),
        ((0, 2), lambda v: 0, "a chain never moved"),
    ],
)
def test_a_problem_is_named(place, change, problem):
    values = np.random.default_rng(0).normal(size=(5, 4, 1000))
    values[1:3] = 0
    values[place] = change(values[place])
    found = problems(values)
    assert any(problem in phrase for phrase in found) if problem else not found
