"""The draws at hand of each posterior: the full fit's, and those of the runs that passed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from heldout.criteria.blocks import blocks
from heldout.criteria.controls import Controls
from heldout.criteria.psis import psis_log_weights, relative_efficiency
from heldout.design.schemes import FULL, Posterior, Span
from heldout.fit.likelihood import FullLikelihood
from heldout.refit.runs import Run


class Samples(FullLikelihood):
    def __init__(self, fit: FullLikelihood) -> None:
        super().__init__(fit.scheme, fit.values, fit.weights)
        self.runs: dict[Posterior, list[Run]] = defaultdict(list)
        self._of_full_fit: tuple[np.ndarray, np.ndarray | None] | None = None

    def shapes(self, posterior: Posterior) -> list[tuple[int, ...]]:
        own = [run.values.shape[:2] for run in self.runs[posterior]]
        return [self.values.shape[1:], *own] if posterior == FULL else own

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

    def of_posterior(self, span: Span) -> np.ndarray:
        return self.log_lik(FULL, span)

    def log_lik(self, posterior: Posterior, span: Span) -> np.ndarray:
        parts = [self.of_fit(span) if posterior == FULL else np.empty(0)]
        return np.concatenate(parts + [run.log_lik(span).ravel() for run in self.runs[posterior]])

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
