"""The names by which a fold program is told what to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

LARGEST_LOG_LIK = 1e10  # past this, dividing a term out of the target loses the rest to rounding


@dataclass(frozen=True)
class Roles:
    """What the user's variables are for."""

    response: list[str]
    log_lik: str
    predictive: str | None
    weights: str | None
    prefix: str  # of our own variables; none of the user's starts with it
    bounded: list[str] = field(default_factory=list)  # by extremes of the response that folds move

    @property
    def given_weights(self) -> str:
        return f"{self.prefix}given_weights"

    @property
    def other_terms(self) -> str:
        """Beside a derived log_lik, the sum of the target's other terms."""
        return f"{self.prefix}other_terms"

    @property
    def own_terms(self) -> str:
        """The model's terms of the response, which the audit sets beside log_lik."""
        return f"{self.prefix}own_terms"

    @property
    def subtotals(self) -> str:
        """Beside those, what each statement adds that log_lik may hold or not."""
        return f"{self.prefix}subtotals"

    def frozen(self, name: str) -> str:
        return f"{self.prefix}frozen_{name}"


def control_data(
    prefix: str,
    spans: tuple[int, ...] = (0,) * 8,
    weight: float = 0.0,
    *,
    divide: bool = True,
    with_model: bool = True,
    with_constants: bool = False,
) -> dict[str, object]:
    """The data that say which fold to run."""
    switches = {"divide": divide, "with_model": with_model, "with_constants": with_constants}
    values = {"span": list(spans), "weight": weight} | {k: int(on) for k, on in switches.items()}
    return {prefix + key: value for key, value in values.items()}


def ordering_data(prefix: str, entries: Sequence[int], values: Sequence[int]) -> dict[str, object]:
    """The orderings that spans refer to, from entries and replicates counted from 0."""
    return {
        f"{prefix}entries": len(entries),
        f"{prefix}order": [int(entry) + 1 for entry in entries],
        f"{prefix}values": len(values),
        f"{prefix}value_order": [int(value) + 1 for value in values],
    }
