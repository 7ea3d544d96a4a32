"""Score the units that are not refitted, by PSIS from all draws of the full posterior."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from heldout.criteria.blocks import blocks
from heldout.criteria.controls import Controls
from heldout.criteria.importance import importance_scores
from heldout.design.schemes import FULL
from heldout.refit.samples import Samples


class Reweighted(NamedTuple):
    elpd: float
    bias: float
    squares: float  # of the draws' influence on it


class Reweighting:
    """Scores are kept from round to round, since most rounds add draws only to folds."""

    def __init__(self, samples: Samples, units: Iterable[int]) -> None:
        self.samples, self.units = samples, set(units)
        self._made_from: object = None
        self._scores: dict[int, Reweighted] = {}
        self._on_total = np.empty(0)

    def scores(self, controls: Controls | None) -> tuple[dict[int, Reweighted], np.ndarray]:
        """By unit, and each draw's influence on their sum."""
        sources = [*self.samples.runs[FULL]], controls is None
        if sources != self._made_from:
            self._made_from = sources
            self._scores, self._on_total = self._score(sorted(self.units), controls)
        elif gone := sorted(self._scores.keys() - self.units):
            self._on_total = self._on_total - self._score(gone, controls)[1]
            self._scores = {u: score for u, score in self._scores.items() if u in self.units}
        return self._scores, self._on_total

    def _score(
        self, chosen: list[int], controls: Controls | None
    ) -> tuple[dict[int, Reweighted], np.ndarray]:
        samples, units, count = self.samples, self.samples.scheme.units, self.samples.count(FULL)
        ratios = samples.log_ratios([units[u].out for u in chosen], count)
        scores: dict[int, Reweighted] = {}
        on_total = np.zeros(count)
        for own in (chosen[block] for block in blocks((len(chosen), count))):
            scored = np.array([samples.log_lik(FULL, units[u].scored) for u in own])
            columns = map(np.array, zip(*islice(ratios, len(own)), strict=True))
            elpd, influence, bias = importance_scores(scored, *columns)
            if controls:
                elpd = elpd + influence @ controls.weights
                influence = controls.unexplained(influence)
                influence -= influence.mean(axis=1, keepdims=True)
            on_total += influence.sum(axis=0)
            squares = np.einsum("ud,ud->u", influence, influence)
            scores |= dict(zip(own, map(Reweighted, elpd, bias, squares), strict=True))
        return scores, on_total
