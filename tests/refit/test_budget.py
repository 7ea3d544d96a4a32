import pytest

from heldout.config.settings import Sampler
from heldout.refit.budget import Budget, budget_for


@pytest.mark.parametrize(
    ("asked", "p_waic", "first", "expected"),
    [
        ("auto", 4, 1000, Budget(0.1, 800_000)),
        ("auto", 400, 10**6, Budget(0.2, 3_000_000)),
        (0.01, 400, 1000, Budget(0.01, 8_000_000)),
    ],
)
def test_the_wanted_error_and_what_may_be_spent_on_it(asked, p_waic, first, expected):
    assert budget_for(asked, p_waic, first, Sampler()) == expected
