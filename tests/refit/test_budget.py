import pytest

from heldout.config.settings import Refitting
from heldout.refit.budget import Budget, budget_for


@pytest.mark.parametrize(
    ("cv", "p_waic", "first", "expected"),
    [
        ({}, 4, 2, Budget(0.1, 102)),
        ({}, 400, 50, Budget(0.2, 200)),
        ({"mcse": 0.01}, 400, 2, Budget(0.01, 1002)),
        ({"refit": "unreliable"}, 400, 1, Budget(0.25, 21)),
        ({"refit": "unreliable"}, 900, 1, Budget(0.3, 21)),
        ({"mcse": 0.01, "budget": 5}, 4, 2, Budget(0.01, 4)),
    ],
)
def test_the_wanted_error_and_what_may_be_spent_on_it(cv, p_waic, first, expected):
    assert budget_for(Refitting(**cv), p_waic, first) == expected
