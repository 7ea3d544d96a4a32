import numpy as np
import pytest

from heldout.cmdstan.draws import Draws
from heldout.fit.convergence import summarise_fit

COLUMNS = ["lp__", "divergent__", "treedepth__", "tau.1", "tau.2"]


@pytest.mark.parametrize(
    ("place", "change", "problem"),
    [
        ((4, 0), lambda v: v, None),
        ((1, 0, slice(2)), lambda v: 1, None),
        ((4, 0), lambda v: v + 1, "for tau[2]"),
        ((1, 0, slice(5)), lambda v: 1, "5 transitions diverged"),
        ((3,), lambda v: v.cumsum(axis=1), "least effective sample size"),
        ((0, 2), lambda v: 0, "a chain never moved"),
    ],
)
def test_a_problem_is_named(place, change, problem):
    values = np.random.default_rng(0).normal(size=(5, 4, 1000))
    values[1:3] = 0
    values[place] = change(values[place])
    found = summarise_fit(Draws(COLUMNS, values, 0), ["tau"], {}, 10, supplied=False).problems
    assert any(problem in phrase for phrase in found) if problem else not found
