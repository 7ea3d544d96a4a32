"""The full posterior's draws of log_lik, summed over spans of a scheme's order."""

from collections.abc import Iterable, Iterator

import numpy as np

from heldout.design.schemes import Scheme, Span

_MIN_SHARED_ENTRIES = 9  # a shorter fold's sum is quicker to make again than to keep


class FullLikelihood:
    def __init__(self, scheme: Scheme, values: np.ndarray, weights: np.ndarray | None) -> None:
        """`weights` are the entries' own, if the full fit weights its likelihood."""
        self.scheme, self.weights = scheme, weights
        self.values = values  # (entries, chains, draws), as Stan numbers the entries

    def of_fit(self, span: Span) -> np.ndarray:
        return self.values[self.scheme.entries(span)].sum(axis=0).ravel()

    def of_posterior(self, span: Span) -> np.ndarray:
        """At every draw of the full posterior, of which refinement may add more."""
        return self.of_fit(span)

    def _in_target(self, span: Span) -> np.ndarray:
        if self.weights is None:
            return self.of_posterior(span)
        weights = self.weights[self.scheme.entries(span)]
        return np.sum(
            [w * self.of_posterior((i, i + 1)) for i, w in enumerate(weights, span[0])], 0
        )

    def held_out(self, spans: Iterable[Span]) -> Iterator[np.ndarray]:
        """Each span's part of the full posterior's target, reusing the span before where it can."""
        previous, total = (0, 0), np.empty(0)
        shared: dict[Span, np.ndarray] = {}
        for span in spans:
            if self.scheme.interleaved and span[1] - span[0] >= _MIN_SHARED_ENTRIES:
                if span not in shared:
                    shared[span] = self._in_target(span)
                total = shared[span]
            elif span[1] == previous[1] and span[0] > previous[0]:
                total = total - self._in_target((previous[0], span[0]))
            elif span != previous:
                total = self._in_target(span)
            previous = span
            yield total
