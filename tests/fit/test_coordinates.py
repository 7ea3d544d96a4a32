import numpy as np
import pytest
from scipy.special import expit, softmax

from heldout.fit.coordinates import learn_coordinates


def constrained(u):
    """Unbounded, an offset, three kinds of bound; then a multiplier that varies, and a simplex."""
    own = [
        u[:, 0],
        1e3 + 2 * u[:, 1],
        3 + np.exp(u[:, 2]),
        -np.exp(u[:, 3]),
        5 * expit(u[:, 4]) - 1,
    ]
    simplex = softmax(np.c_[u[:, 6:], -u[:, 6:].sum(axis=1)], axis=1)
    return np.c_[np.column_stack(own[::-1]), np.exp(u[:, 2]) * u[:, 5], simplex]


@pytest.mark.parametrize("seed", range(5))
def test_a_short_walk_gives_the_map_far_beyond_it(seed):
    rng = np.random.default_rng(seed)
    walk = rng.normal(size=8) + 0.01 * rng.normal(size=(32, 8)).cumsum(axis=0)
    coordinates = learn_coordinates(constrained(walk), walk)
    assert coordinates.column.tolist() == [4, 3, 2, 1, 0, -1, -1, -1]
    far, known = rng.normal(0, 2, (20, 8)), coordinates.known
    np.testing.assert_allclose(
        coordinates.positions(constrained(far), known), far[:, :5], atol=1e-6
    )
    moved = coordinates.moved(constrained(walk[:20]), known, far[:, :5])
    np.testing.assert_allclose(moved[:, :5], constrained(far)[:, :5], atol=1e-6)


def test_a_chain_that_did_not_move_tells_nothing():
    still = np.tile(np.arange(8.0), (32, 1))
    assert not len(learn_coordinates(constrained(still), still).known)
