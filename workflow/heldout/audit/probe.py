"""Ask the compiled program what happens when the response changes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError
from heldout.data.arrangement import PADDING
from heldout.design.points import Points, Response

_SEARCH_CALLS = 300


class Untestable(HeldoutError):
    """Nothing was shown wrong, but something could not be shown right."""


class Probe:
    def __init__(
        self,
        evaluator: Evaluator,
        response: Response,
        points: Points,
        entries: int,
        fixed: Mapping[str, Any],
        divides: bool,
    ) -> None:
        self.evaluator, self.response, self.points = evaluator, response, points
        self.entries, self.fixed, self.divides = range(entries), fixed, divides
        self.summaries_follow = False
        self.placeholders: list[int] = []  # entries that are read as 0, since nothing scores them
        self.rng = np.random.default_rng(0)

    def changes(self, response: Response) -> dict[str, Any]:
        changes = {**self.fixed, **response}
        if self.summaries_follow:
            changes |= {self.evaluator.roles.frozen(name): y for name, y in response.items()}
        return changes

    def log_lik(self, response: Response) -> np.ndarray:
        values = self.evaluator.log_lik(self.entries, self.changes(response))
        values[:, self.placeholders] = 0
        return values

    def target(self, response: Response) -> np.ndarray:
        return self.evaluator.target(self.changes(response))

    def target_less(self, entries: np.ndarray, response: Response) -> np.ndarray:
        """The target with these entries divided out by the model block itself."""
        held_out = self.evaluator.holding(entries.tolist())
        return self.evaluator.target(self.changes(response) | held_out)

    @contextmanager
    def at_first_draws(self, count: int) -> Iterator[None]:
        names, draws = self.evaluator.names, self.evaluator.draws
        self.evaluator.at(names, draws[:count])
        try:
            yield
        finally:
            self.evaluator.at(names, draws)

    def accepts(self, response: Response) -> bool:
        return bool(
            np.isfinite(self.log_lik(response)).all() and np.isfinite(self.target(response)).all()
        )

    def _proposals(self, name: str) -> Iterator[np.ndarray]:
        y, observed = self.response[name], self.points.of_value[name] != PADDING
        if observed.all():
            yield from _proposals(y, self.points.row_axis[name], self.rng)
            return
        for values in _proposals(y[observed], 0, self.rng):
            changed = y.copy()
            changed[observed] = values
            yield changed

    def other_response(self) -> tuple[Response, np.ndarray]:
        """A response that the program accepts, and the points in which it could not differ."""
        current, pending = self.response, np.arange(len(self.points))
        proposals = [
            dict(zip(self.response, values, strict=True))
            for values in zip(*map(self._proposals, self.response), strict=True)
        ]
        differs = [
            self.points.total({n: p[n] != y for n, y in self.response.items()}) > 0
            for p in proposals
        ]
        groups, last_call = [pending], self.evaluator.calls + _SEARCH_CALLS
        while groups and self.evaluator.calls < last_call:
            group = groups.pop(0)
            for proposal, changed in zip(proposals, differs, strict=True):
                tried = group[changed[group]]
                if len(tried) and self.accepts(
                    candidate := self.points.mixed(current, proposal, tried)
                ):
                    current = candidate
                    group, pending = np.setdiff1d(group, tried), np.setdiff1d(pending, tried)
            if len(group) > 1:
                groups += np.array_split(group, 2)
        return current, pending


def _proposals(y: np.ndarray, axis: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Five changes of `y`, the likeliest to stay within an unknown support first."""
    seen = np.unique(y)
    rank = np.searchsorted(seen, y)
    if y.dtype.kind == "i":
        yield seen[np.maximum(rank - 1, 0)]
        yield np.where(rank > 1, seen[rank - 1], y)  # the lowest value may only be padding
        yield y + 1
        yield seen[np.minimum(rank + 1, len(seen) - 1)]
        yield y - 1
        return
    # A mixture of rows stays within any convex support, a simplex included.
    shares = rng.uniform(0.2, 0.6, [n if a == axis else 1 for a, n in enumerate(y.shape)])
    step = shares * (np.take(y, rng.permutation(y.shape[axis]), axis) - y)
    scale = shares * (np.ptp(y) or 1.0)
    yield y + step
    yield y + shares * (y.mean(axis, keepdims=True) - y)
    yield y + 0.05 * scale
    yield y - 0.05 * scale
    yield y + 1e-3 * step
