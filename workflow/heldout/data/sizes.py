"""Infer sizes such as N and K from the data that the declarations describe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.language import syntax
from heldout.language.values import stan_value


@dataclass(frozen=True)
class Demand:
    """The expression `size` must equal `count`, for the `reason` given."""

    size: syntax.Node
    count: int
    reason: str
    fix: str = "Make them agree."


class Sizes:
    """`values` holds what is known so far, and gains the `unknown` integers as they are solved."""

    def __init__(self, values: dict[str, Any], unknown: set[str], origins: Mapping[str, str]):
        self.values, self.unknown, self.origins = values, unknown, dict(origins)
        self.demands: list[Demand] = []

    def of(self, size: syntax.Node) -> int | None:
        value = stan_value(size, self.values)
        return value if isinstance(value, int) else None

    def allows(self, size: syntax.Node, count: int) -> bool:
        return self.of(size) in (None, count)

    def require(self, *demands: Demand) -> None:
        self.demands += demands
        # A bare N says more plainly than N - 1 where a size came from.
        order = sorted(self.demands, key=lambda demand: not isinstance(demand.size, syntax.Name))
        while any(self._solve(demand) for demand in order):
            pass
        for demand in self.demands:
            if not self.allows(demand.size, demand.count):
                named = sorted(syntax.names(demand.size) & set(self.origins))
                why = "; ".join(f"{name}: {self.origins[name]}" for name in named)
                wanted = f"{demand.size} is {self.of(demand.size)} ({why})"
                raise HeldoutError(
                    f"Sizes conflict: {demand.reason}, but "
                    f"{wanted if named else f'the program declares {demand.size}'}. {demand.fix}"
                )

    def _solve(self, demand: Demand) -> bool:
        """Solve a size that is linear in its one unknown, if only one value fits."""
        open_names = syntax.names(demand.size) - set(self.values)
        if len(open_names) != 1 or not open_names <= self.unknown:
            return False
        (name,) = open_names

        def size_at(guess: int) -> Any:
            return stan_value(demand.size, {**self.values, name: guess})

        one, two = size_at(1), size_at(2)
        if not (isinstance(one, int) and isinstance(two, int)) or one == two:
            return False
        guess = 1 + (demand.count - one) // (two - one)
        if [size_at(guess + step) == demand.count for step in (-1, 0, 1)] != [False, True, False]:
            return False
        self.values[name], self.origins[name] = guess, demand.reason
        return True
