"""Many entries of `log_lik`, each as a function of one value of the response."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.audit.separation import Separation
from heldout.design.points import Response


class Slice:
    """One response value from each of some entries, all of which can be changed at once."""

    def __init__(
        self, separation: Separation, name: str, flat: np.ndarray, entries: np.ndarray
    ) -> None:
        self.probe, self.name, self.flat, self.entries = separation.probe, name, flat, entries
        self.separation = separation
        self.y = self.probe.response[name].ravel()[flat]

    def response(self, values: np.ndarray) -> Response:
        changed = self.probe.response[self.name].copy()
        changed.ravel()[self.flat] = values
        return {self.name: changed}

    def log_lik(self, values: np.ndarray, other_data: Response | None = None) -> np.ndarray:
        return self.probe.log_lik(self.response(values) | (other_data or {}))[:, self.entries]

    def past(self, limit: np.ndarray, side: int) -> np.ndarray:
        """The values just below (`side` -1) or above (1) a limit."""
        step = 1 if self.y.dtype.kind == "i" else 1e-9 * (np.abs(limit) + np.ptp(self.y))
        return limit + side * step

    def limits(self, numbers: set[float], data: Mapping[str, Any], side: int) -> list[np.ndarray]:
        """Where the support might end below (`side` -1) or above (1), nearest first."""
        shape = self.probe.response[self.name].shape
        found = [np.full(len(self.y), number) for number in sorted(numbers | {0.0, 1.0})]
        for value in data.values():
            if not isinstance(value, dict) and np.shape(value) in ((), shape):
                found.append(np.broadcast_to(np.asarray(value, float), shape).ravel()[self.flat])
        if self.y.dtype.kind == "i":
            found += [np.full(len(self.y), float(self.y.max() if side > 0 else self.y.min()))]
            found = [
                limit + step for limit in found if (limit % 1 == 0).all() for step in (0, -side)
            ]
        valid = {limit.tobytes(): limit for limit in found if (side * (limit - self.y) >= 0).all()}
        return sorted(
            (v for v in valid.values() if np.isfinite(v).all()), key=lambda v: side * v.mean()
        )

    def hard_limit(
        self, candidates: list[np.ndarray], side: int
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The first candidate beyond which log_lik fails, and the candidates before it."""
        whole = self.y.dtype.kind == "i"

        def fails(limit: np.ndarray, steps: int) -> bool:
            return not np.isfinite(self.log_lik(self.past(limit, side * steps))).any()

        inside = 0 if whole else -1
        for position, limit in enumerate(candidates):
            if fails(limit, 1):
                # One point's error spoils all, so the limit may lie further on for most, unless
                # both candidates are the same in every row.
                for later in candidates[position + 1 :]:
                    by_row = np.ptp(later) or np.ptp(limit)
                    if by_row and not fails(later, inside) and fails(later, 1):
                        limit = later
                return limit, candidates[:position]
        return np.full(len(self.y), side * np.inf), candidates
