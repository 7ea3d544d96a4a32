"""Predictions of each response value, in sample and held out."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from heldout.criteria.bridge import log_weights_without
from heldout.criteria.frequencies import bin_probabilities, count_bins
from heldout.criteria.predictive import Predictions, summarise
from heldout.design.schemes import FULL, BridgePath, Posterior, Span
from heldout.fit.fitted import FittedModel, Replicates
from heldout.refit.estimate import Link
from heldout.refit.samples import Samples


@dataclass(frozen=True)
class ValuePredictions:
    """Arrays hold one entry for each response value that is scored."""

    unit: np.ndarray  # -1 for a value before the first forecast
    row: np.ndarray  # its position among the rows
    observed: np.ndarray
    in_sample: dict[str, np.ndarray]  # the fields of `Predictions`
    held_out: dict[str, np.ndarray]
    bins: np.ndarray  # where each starts, if the observed values are counts
    in_bin: np.ndarray  # (values, bins): held-out probabilities


@dataclass(frozen=True)
class _Drawn:
    samples: Samples
    replicates: Replicates
    of_fit: np.ndarray  # (values, draws), as Stan numbers the values

    def values(self, span: Span) -> slice:
        return slice(self.replicates.before[span[0]], self.replicates.before[span[1]])

    def of(self, posterior: Posterior, span: Span) -> tuple[np.ndarray, np.ndarray]:
        """A posterior's log_lik of the span, and its replicates as (values, draws)."""
        wanted, samples = self.values(span), self.samples
        if posterior == FULL:
            return samples.of_fit(span), self.of_fit[self.replicates.order[wanted]]
        watched = samples.scheme.watched(posterior)
        offset = watched[1] - watched[0] - self.replicates.before[watched[0]]
        size = wanted.stop - wanted.start
        parts = [np.empty((0, size))]
        for run in samples.runs[posterior]:
            part = run.outputs(wanted.start + offset, wanted.stop + offset)
            parts.append(
                part.reshape(-1, size) if part.size else np.full((run.count, size), np.nan)
            )
        return samples.log_lik(posterior, span), np.concatenate(parts).T

    def refitted(self, path: BridgePath, link: Link) -> tuple[np.ndarray, np.ndarray]:
        """The fold's draws and its nearest neighbour's, weighted to be one sample of the fold."""
        (near, near_values), (own, own_values) = (
            self.of(self.samples.scheme.posterior(path, w), path.scored) for w in link.weights
        )
        if link.one_sided:
            return own_values, np.zeros(len(own))
        x = (link.weights[1] - link.weights[0]) * np.concatenate([near, own])
        log_weights = log_weights_without(x, link.log_ratio, len(near), len(own))
        return np.hstack([near_values, own_values]), log_weights


def predict(
    model: FittedModel,
    samples: Samples,
    links: Mapping[int, list[Link]],
    moved: Mapping[int, np.ndarray],
) -> ValuePredictions | None:
    """`links` are those of the paths that were refitted; PSIS serves the others.

    `moved` holds the replicates, as (values, draws), of the paths whose fold moves a bound.
    """
    roles, replicates, paths = model.plan.roles, model.replicates, model.scheme.paths
    if not (replicates and roles.predictive):
        return None
    drawn = _Drawn(
        samples, replicates, model.draws[roles.predictive].reshape(-1, model.draws.count)
    )
    observed = np.ravel(model.data[roles.response[0]], order="F").astype(float)[replicates.order]
    uniform = np.random.default_rng(model.plan.request.seed).uniform(size=len(observed))
    in_sample, held_out = (
        {field.name: np.full(len(observed), np.nan) for field in fields(Predictions)} for _ in "12"
    )
    bins = count_bins(observed)
    in_bin = np.full((len(observed), len(bins)), np.nan)
    by_psis = samples.log_ratios(
        [path.out for i, path in enumerate(paths) if i not in links], model.draws.count
    )
    for index, path in enumerate(paths):
        at, full = drawn.values(path.scored), drawn.of(FULL, path.scored)[1]
        cv = (
            drawn.refitted(path, links[index][-1])
            if index in links
            else (full, next(by_psis).smoothed)
        )
        if index in moved and index not in links:
            cv = moved[index], np.zeros(moved[index].shape[1])
        for columns, (draws, log_weights) in ((in_sample, (full, None)), (held_out, cv)):
            if draws.size:
                found = summarise(draws, observed[at], uniform[at], log_weights)
                for name, column in vars(found).items():
                    columns[name][at] = column
        if bins.size and cv[0].size:
            in_bin[at] = bin_probabilities(*cv, bins)
    unit_of_value = np.full(len(observed), -1)
    # A value that several forecasts cover goes to the one that it is the first step of.
    for u, unit in enumerate(model.scheme.units):
        unit_of_value[drawn.values(unit.scored)] = u
    rows = next(iter(model.points.row_of_value.values())).ravel(order="F")[replicates.order]
    return ValuePredictions(unit_of_value, rows, observed, in_sample, held_out, bins, in_bin)
