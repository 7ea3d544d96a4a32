"""Where a program's parameters get the least and greatest responses that bound them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class GivenExtreme:
    """Data that hold the least or greatest response, of all values or of each group."""

    response: str
    greatest: bool
    group_of_value: np.ndarray  # in the shape of the response
    group_of_element: np.ndarray  # in the shape of the data

    def of(self, response: np.ndarray) -> np.ndarray:
        """
        >>> least = GivenExtreme("t", False, np.array([0, 1, 0]), np.array([0, 1]))
        >>> least.of(np.array([3.0, 5.0, 2.0])).tolist()
        [2.0, 5.0]
        """
        sign = -1 if self.greatest else 1
        least = np.full(max(self.group_of_value.max(), self.group_of_element.max()) + 1, np.inf)
        np.minimum.at(least, self.group_of_value, sign * response)
        return sign * least[self.group_of_element]


@dataclass(frozen=True)
class Bounds:
    """The data that a fold computes afresh from its training rows, by their names."""

    response: list[str]  # the variables that they come from
    copies: dict[str, str]  # of those variables, for the program's own extremes to read
    given: dict[str, GivenExtreme]
    expressions: dict[str, str]  # of `inputs`
