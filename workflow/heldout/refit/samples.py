"""The draws at hand of each posterior: the full fit's, and those of the runs that passed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from heldout.criteria.blocks import blocks
from heldout.criteria.controls import Controls
from heldout.criteria.psis import psis_log_weights, relative_efficiency
from heldout.design.schemes import FULL, Posterior, Span
from heldout.fit.likelihood import FullLikelihood
from heldout.refit.runs import Run


@dataclass(frozen=True)
class Slopes:
    """The full fit on the unconstrained scale, for control variates."""

    gradients: np.ndarray  # (draws, coordinates)
    positions: np.ndarray  # (draws, known)
    known: np.ndarray  # the coordinates whose positions are known
    variable: np.ndarray  # for each of those, the number of its variable


class Ratios(NamedTuple):
    """Log importance ratios of the full posterior's draws."""

    raw: np.ndarray
    smoothed: np.ndarray  # and normalised
    pareto_k: float


class Samples(FullLikelihood):
    def __init__(self, fit: FullLikelihood) -> None:
        super().__init__(fit.scheme, fit.values, fit.weights)
        self.runs: dict[Posterior, list[Run]] = defaultdict(list)
        self.controlled = False  # whether control variates are used, where there are gradients
        self.slopes: Slopes | None = None

    def shapes(self, posterior: Posterior) -> list[tuple[int, ...]]:
        own = [run.values.shape[:2] for run in self.runs[posterior]]
        return [self.values.shape[1:], *own] if posterior == FULL else own

    def count(self, posterior: Posterior) -> int:
        return sum(chains * draws for chains, draws in self.shapes(posterior))

    def controls(self, posterior: Posterior) -> Controls | None:
        runs, slopes = self.runs[posterior], self.slopes if posterior == FULL else None
        diverged = any(run.column("divergent__").any() for run in runs)
        if not self.controlled or diverged or (posterior == FULL and not slopes):
            return None
        # A fold's first run may have no gradients, and a run of format 1 has no positions.
        usable = list(takewhile(lambda run: run.gradients is not None, reversed(runs)))[::-1]
        gradients = [_flat(run.gradients) for run in usable if run.gradients is not None]
        positions = [_flat(run.positions) for run in usable if run.positions is not None]
        if len(usable) < len(runs) if slopes else not usable:
            return None
        if slopes:
            known, variable = slopes.known, slopes.variable
            gradients = [slopes.gradients, *gradients]
            positions = [slopes.positions, *(part[:, known] for part in positions)]
        else:
            known = variable = np.arange(gradients[0].shape[1])
        if len(positions) < len(gradients):
            known, positions = known[:0], [part[:, :0] for part in gradients]
        shapes = self.shapes(posterior)[-len(gradients) :]
        odd = np.concatenate([np.repeat(np.arange(n) % 2 == 1, draws) for n, draws in shapes])
        skipped = self.count(posterior) - len(odd)
        return Controls(np.vstack(gradients), odd, np.vstack(positions), known, variable, skipped)

    def of_posterior(self, span: Span) -> np.ndarray:
        return self.log_lik(FULL, span)

    def log_lik(self, posterior: Posterior, span: Span) -> np.ndarray:
        parts = [self.of_fit(span) if posterior == FULL else np.empty(0)]
        return np.concatenate(parts + [run.log_lik(span).ravel() for run in self.runs[posterior]])

    def log_ratios(self, spans: Sequence[Span], draws: int) -> Iterator[Ratios]:
        """To take each span out of the full posterior's first `draws` draws."""
        repeats = [(span, len(list(same))) for span, same in groupby(spans)]
        held_out = self.held_out(span for span, _ in repeats)
        for block in blocks((len(repeats), draws)):
            ratios = -np.array([next(held_out)[:draws] for _ in repeats[block]])
            # As for elpd_psis. Further runs have other lengths, so the full fit speaks for them.
            chains, length = self.shapes(FULL)[0]
            r_eff = relative_efficiency(-ratios[:, : chains * length].reshape(-1, chains, length))
            smoothed, k = psis_log_weights(ratios[:, None], r_eff)
            for (_, times), *row in zip(repeats[block], ratios, smoothed[:, 0], k, strict=True):
                yield from [Ratios(*row)] * times


def _flat(by_chain: np.ndarray) -> np.ndarray:
    return by_chain.reshape(-1, by_chain.shape[-1])
