import numpy as np

from heldout.cmdstan.draws import Draws
from heldout.fit.main_parameters import main_columns


def draws_of(**sizes):
    columns = [f"{name}.{i + 1}" for name, size in sizes.items() for i in range(size)]
    return Draws(columns, np.random.default_rng(0).normal(size=(len(columns), 2, 5)), 0.0)


def test_long_vectors_constants_and_other_blocks_are_left_out():
    draws = draws_of(z=85, beta=3, tau=1, y_rep=2)
    draws.values[draws.columns.index("beta.2")] = 1
    assert main_columns(draws, ["z", "beta", "tau", "empty"]) == ["beta.1", "beta.3", "tau.1"]


def test_a_model_of_one_long_vector_still_has_main_parameters():
    assert main_columns(draws_of(beta=30), ["beta"]) == [f"beta.{i}" for i in range(1, 25)]
