"""Predictions of each response value, in sample and held out."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from heldout.criteria.bridge import log_weights_without
from heldout.criteria.predictive import summarise
from heldout.design.schemes import FULL, BridgePath, Posterior, Span
from heldout.refit.estimate import Link
from heldout.refit.runs import Refitter
from heldout.refit.samples import Samples


class Predictor:
    def __init__(
        self, refitter: Refitter, samples: Samples, replicates: np.ndarray, value_order: np.ndarray
    ) -> None:
        """`replicates` is the full fit's (values, draws); `value_order` follows the scheme."""
        assert refitter.values_before is not None
        self.refitter, self.samples, self.scheme = refitter, samples, samples.scheme
        self.replicates, self.value_order, self.before = (
            replicates,
            value_order,
            refitter.values_before,
        )

    def _values(self, span: Span) -> slice:
        return slice(self.before[span[0]], self.before[span[1]])

    def _draws(self, posterior: Posterior, span: Span) -> tuple[np.ndarray, np.ndarray]:
        """A posterior's log_lik of the span, and its replicates as (values, draws)."""
        wanted = self._values(span)
        if posterior == FULL:
            return self.samples.of_fit(span), self.replicates[self.value_order[wanted]]
        watched = self.scheme.watched(posterior)
        offset = watched[1] - watched[0] - self.before[watched[0]]
        size, parts = wanted.stop - wanted.start, []
        for run in self.samples.runs[posterior]:
            part = run.outputs(wanted.start + offset, wanted.stop + offset)
            parts.append(
                part.reshape(-1, size) if part.size else np.full((run.count, size), np.nan)
            )
        stacked = np.concatenate([np.empty((0, size)), *parts])
        return self.samples.log_lik(posterior, span), stacked.T

    def _refitted(self, path: BridgePath, link: Link) -> tuple[np.ndarray, np.ndarray]:
        """The fold's draws and its nearest neighbour's, weighted to be one sample of the fold."""
        (near, near_values), (own, own_values) = (
            self._draws(self.scheme.posterior(path, w), path.scored) for w in link.weights
        )
        if link.one_sided:
            return own_values, np.zeros(len(own))
        x = (link.weights[1] - link.weights[0]) * np.concatenate([near, own])
        return np.hstack([near_values, own_values]), log_weights_without(
            x, link.log_ratio, len(near), len(own)
        )

    def predict(
        self, observed: np.ndarray, links: Mapping[int, list[Link]], seed: int
    ) -> dict[str, np.ndarray]:
        """Columns of predictions.csv, in the order of `value_order`."""
        observed = observed[self.value_order]
        uniform = np.random.default_rng(seed).uniform(size=len(observed))
        columns = {"observed": observed}
        names = ("mean", "lower", "upper", "pit", "squared_error")
        columns |= {
            name + suffix: np.full(len(observed), np.nan)
            for name in names
            for suffix in ("", "_cv")
        }
        paths = self.scheme.paths
        by_psis = self.samples.log_ratios(
            [path.out for i, path in enumerate(paths) if i not in links], self.replicates.shape[1]
        )
        for index, path in enumerate(paths):
            at = self._values(path.scored)
            full = self._draws(FULL, path.scored)[1]
            if index in links:
                values, log_weights = self._refitted(path, links[index][-1])
            else:
                values, log_weights = full, next(by_psis)[1]
            for suffix, draws, weights in (("", full, None), ("_cv", values, log_weights)):
                if draws.size:
                    for name, column in asdict(
                        summarise(draws, observed[at], uniform[at], weights)
                    ).items():
                        columns[name + suffix][at] = column
        return columns
