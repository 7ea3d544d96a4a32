"""The prediction task that is scored."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Task:
    scheme: str  # a key of `splitting.SCHEMES`, such as "loo" or "grouped_kfold"
    refit: Literal["all", "unreliable", "none"]
    description: str  # "predicting each row from all the other rows"
    unit: str  # "row", "group" or "forecast"
    lags: int | None  # how many neighbours a unit's window overlaps; None if independent
