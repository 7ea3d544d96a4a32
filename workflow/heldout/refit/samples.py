"""The draws at hand of each posterior: the full fit's, and those of the runs that passed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from heldout.criteria.blocks import blocks
from heldout.criteria.controls import Controls
from heldout.criteria.psis import psis_log_weights, relative_efficiency
from heldout.design.schemes import FULL, Posterior, Scheme, Span
from heldout.refit.runs import Run


class Samples:
    def __init__(
        self, scheme: Scheme, full_log_lik: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        """`weights` are the entries' own, if the full fit weights its likelihood."""
        self.scheme, self.weights = scheme, weights
        self.full_log_lik = full_log_lik  # (entries, chains, draws), as Stan numbers the entries
        self.runs: dict[Posterior, list[Run]] = defaultdict(list)
        self._of_full_fit: tuple[np.ndarray, np.ndarray | None] | None = None

    def shapes(self, posterior: Posterior) -> list[tuple[int, ...]]:
        own = [run.values.shape[:2] for run in self.runs[posterior]]
        return [self.full_log_lik.shape[1:], *own] if posterior == FULL else own

    def count(self, posterior: Posterior) -> int:
        return sum(chains * draws for chains, draws in self.shapes(posterior))

    def use_controls(self, gradients: np.ndarray, positions: np.ndarray) -> None:
        """Turn control variates on, given these at the full fit's draws."""
        self._of_full_fit = gradients, positions if positions.size else None

    @property
    def controlled(self) -> bool:
        return self._of_full_fit is not None

    def controls(self, posterior: Posterior) -> Controls | None:
        runs = self.runs[posterior]
        if self._of_full_fit is None or any(run.column("divergent__").any() for run in runs):
            return None
        pieces: list[tuple[np.ndarray | None, np.ndarray | None]]
        pieces = [self._of_full_fit] * (posterior == FULL) + [
            (r.gradients, r.positions) for r in runs
        ]
        gradients, positions = map(_joined, zip(*pieces, strict=True)) if pieces else (None, None)
        if gradients is None:
            return None
        odd = [
            np.repeat(np.arange(chains) % 2 == 1, draws) for chains, draws in self.shapes(posterior)
        ]
        return Controls(gradients, np.concatenate(odd), positions)

    def of_fit(self, span: Span) -> np.ndarray:
        return self.full_log_lik[self.scheme.entries(span)].sum(axis=0).ravel()

    def log_lik(self, posterior: Posterior, span: Span) -> np.ndarray:
        parts = [self.of_fit(span) if posterior == FULL else np.empty(0)]
        return np.concatenate(parts + [run.log_lik(span).ravel() for run in self.runs[posterior]])

    def _in_full_target(self, span: Span) -> np.ndarray:
        if self.weights is None:
            return self.log_lik(FULL, span)
        weights = self.weights[self.scheme.entries(span)]
        terms = (w * self.log_lik(FULL, (i, i + 1)) for i, w in enumerate(weights, span[0]))
        return sum(terms, np.zeros(self.count(FULL)))

    def held_out(self, spans: Iterable[Span]) -> Iterator[np.ndarray]:
        """Each span's part of the full posterior's target, reusing the span before where it can."""
        previous, total = (0, 0), np.empty(0)
        shared: dict[Span, np.ndarray] = {}
        for span in spans:
            if self.scheme.name == "kfold" and span[1] - span[0] > 8:  # its units come interleaved
                if span not in shared:
                    shared[span] = self._in_full_target(span)
                total = shared[span]
            elif span[1] == previous[1] and span[0] > previous[0]:
                total = total - self._in_full_target((previous[0], span[0]))
            elif span != previous:
                total = self._in_full_target(span)
            previous = span
            yield total

    def log_ratios(
        self, spans: Sequence[Span], draws: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Raw and smoothed, to take each span out of the full posterior's first `draws` draws."""
        repeats = [(span, len(list(same))) for span, same in groupby(spans)]
        held_out = self.held_out(span for span, _ in repeats)
        for block in blocks((len(repeats), draws)):
            ratios = -np.array([next(held_out)[:draws] for _ in repeats[block]])
            # As for elpd_psis. Further runs have other lengths, so the full fit speaks for them.
            chains, length = self.shapes(FULL)[0]
            r_eff = relative_efficiency(-ratios[:, : chains * length].reshape(-1, chains, length))
            smoothed = psis_log_weights(ratios[:, None], r_eff)[0][:, 0]
            for (_, times), raw, weights in zip(repeats[block], ratios, smoothed, strict=True):
                yield from [(raw, weights)] * times


def _joined(pieces: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """As (draws, parameters), or None if any piece is missing."""
    present = [piece.reshape(-1, piece.shape[-1]) for piece in pieces if piece is not None]
    return np.concatenate(present) if len(present) == len(pieces) else None
