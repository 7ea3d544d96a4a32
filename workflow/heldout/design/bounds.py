"""Where a program's parameters get the least and greatest responses that bound them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class GivenExtreme:
    """Data that hold the least or greatest response, of all values or of each group."""

    greatest: bool
    group_of_value: dict[str, np.ndarray]  # by response variable; -1 for padding
    group_of_element: np.ndarray  # in the shape of the data

    def of(self, response: Mapping[str, np.ndarray]) -> np.ndarray:
        """
        >>> least = GivenExtreme(False, {"t": np.array([0, 1, 0, -1])}, np.array([0, 1]))
        >>> least.of({"t": np.array([3.0, 5.0, 2.0, 0.0])}).tolist()
        [2.0, 5.0]
        """
        sign, count = -1 if self.greatest else 1, self.group_of_element.max() + 1
        least = np.full(count, np.inf)
        for name, groups in self.group_of_value.items():
            counted = (groups >= 0) & (groups < count)
            np.minimum.at(least, groups[counted], sign * response[name][counted])
        return sign * least[self.group_of_element]


@dataclass(frozen=True)
class Bounds:
    """The data that a fold computes afresh from its training rows, by their names."""

    response: list[str]  # the variables that they come from
    copies: dict[str, str]  # of those variables, for the program's own extremes to read
    given: dict[str, GivenExtreme]
    expressions: dict[str, str]  # of `inputs`
