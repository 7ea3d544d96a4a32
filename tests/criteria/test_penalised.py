import math

import pytest

from heldout import HeldoutError, aic, bic


def test_values():
    assert aic(-10.5, 0) == 21
    assert bic(-10.5, 2, 100) == pytest.approx(21 + 4 * math.log(10))


@pytest.mark.parametrize(
    "arguments", [(math.nan, 1, 5), ([-1, -2], 1, 5), (-1, -1, 5), (-1, 1.5, 5), (-1, 1, 0)]
)
def test_bad_arguments(arguments):
    with pytest.raises(HeldoutError, match="must be"):
        bic(*arguments)
