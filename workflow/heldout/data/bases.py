"""Terms of a design matrix that take several columns."""

import numpy as np


def powers(x: np.ndarray, degree: int) -> np.ndarray:
    return x[:, None] ** np.arange(1, degree + 1)


def orthogonal_polynomials(x: np.ndarray, degree: int) -> np.ndarray:
    """As R's `poly`: columns of length one, orthogonal to each other and to a constant."""
    centred, basis = x - x.mean(), np.full((len(x), 1), len(x) ** -0.5)
    for _ in range(degree):
        column = centred * basis[:, -1]
        for _ in range(2):  # the second pass takes out what rounding left of the first
            column -= basis @ (basis.T @ column)
        basis = np.column_stack([basis, column / np.linalg.norm(column)])
    return basis[:, 1:]


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each pair of columns, with those of `first` varying fastest, as in R's `a:b`.

    >>> products(np.array([[1, 2]]), np.array([[10, 100]])).tolist()
    [[10, 20, 100, 200]]
    """
    pairs = first[:, None, :] * second[:, :, None]
    return pairs.reshape(len(pairs), first.shape[1] * second.shape[1])


BASES = {"poly": orthogonal_polynomials, "powers": powers}
