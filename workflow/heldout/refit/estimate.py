"""Scores and their Monte Carlo error, from whatever draws there are so far.

Paths share posteriors (under LOO, all share the full one), so their errors are correlated. Each
draw's influence is therefore summed over all paths before its autocorrelation is allowed for.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np

from heldout.criteria.bridge import bridge
from heldout.criteria.diagnostics import ess_mean
from heldout.design.schemes import FULL, Posterior
from heldout.refit.pooling import PooledScores
from heldout.refit.reweighting import Reweighting
from heldout.refit.samples import Samples


@dataclass(frozen=True)
class Link:
    """A bridge between two neighbouring weights of a path."""

    weights: tuple[float, float]
    log_ratio: float
    overlap: float
    shared_draws: float
    one_sided: bool


@dataclass
class CvEstimate:
    elpd: np.ndarray  # per unit
    mcse: np.ndarray
    bias: np.ndarray  # that is likely, where PSIS gives the score
    links: dict[int, list[Link]] = field(default_factory=dict)  # by path
    variance: dict[Posterior, float] = field(default_factory=dict)  # each one's part of the total's
    # How many times larger the full posterior's part is than if the paths' errors were independent.
    coherence: float = 1.0
    pooled: PooledScores | None = None

    @property
    def squared_errors(self) -> dict[Posterior, float]:
        """Each posterior's part of the total's. Biases have one sign, and so add up."""
        squared_bias = float(self.bias.sum()) ** 2
        return self.variance | ({FULL: self.variance[FULL] + squared_bias} if squared_bias else {})

    @property
    def total_mcse(self) -> float:
        return float(np.sqrt(sum(self.squared_errors.values())))


class _Influence:
    """Each draw's influence on the total, and on each path."""

    def __init__(self, samples: Samples) -> None:
        self.controls = cache(samples.controls)
        self.total: dict[Posterior, np.ndarray] = {}
        self.by_path: dict[int, dict[Posterior, np.ndarray]] = defaultdict(dict)
        # On the full posterior's many draws, a path's own is kept only as its sum of squares.
        self.full_squares: dict[int, float] = defaultdict(float)

    def weights(self, posterior: Posterior) -> np.ndarray | float:
        controls = self.controls(posterior)
        return controls.weights if controls else 1.0

    def add(self, path: int, uses: int, posterior: Posterior, influence: np.ndarray) -> None:
        if not len(influence):
            return
        if controls := self.controls(posterior):
            influence = controls.unexplained(influence)
        influence = influence - influence.mean()
        self.total[posterior] = self.total.get(posterior, 0) + uses * influence
        if posterior == FULL:
            self.full_squares[path] = float(influence @ influence)
        else:
            self.by_path[path][posterior] = self.by_path[path].get(posterior, 0) + influence

    def squares(self, paths: Iterable[int]) -> dict[Posterior, float]:
        """The sum of squares of these paths' joint influence, by posterior."""
        joint: dict[Posterior, np.ndarray] = {}
        for path in paths:
            for posterior, influence in self.by_path[path].items():
                joint[posterior] = joint.get(posterior, 0) + influence
        full = sum(self.full_squares[path] for path in paths)
        return {FULL: full} | {
            posterior: float(series @ series) for posterior, series in joint.items()
        }


def estimate(
    samples: Samples,
    ladders: Mapping[int, list[float]],
    by_psis: Reweighting,
    full_share: float = 1.0,
    bridged: bool = True,
    pooled: PooledScores | None = None,
) -> CvEstimate:
    """`ladders` holds the weights along each refitted path; units `by_psis` or `pooled` use none.

    Any other unit is scored elsewhere, and left at zero.

    A draw of the full posterior counts as `full_share` of a draw in each bridge. Without
    `bridged`, only the folds' own draws are used.
    """
    scheme, units = samples.scheme, samples.scheme.units
    result, influence = CvEstimate(*np.zeros((3, len(units)))), _Influence(samples)
    laddered = {u for u, unit in enumerate(units) if set(unit.paths) <= ladders.keys()}
    laddered -= {*by_psis.units, *(pooled.units if pooled else ())}
    uses = Counter(p for u in laddered for p in units[u].paths)
    for index in sorted(uses):
        path, ladder, result.links[index] = scheme.paths[index], ladders[index], []
        posteriors = {weight: scheme.posterior(path, weight) for weight in ladder}
        values = {
            weight: samples.log_lik(posterior, path.scored)
            for weight, posterior in posteriors.items()
        }
        for low, high in pairwise(ladder):
            near, far = (
                (high - low) * values[low][: None if bridged else 0],
                (high - low) * values[high],
            )
            share = full_share if posteriors[low] == FULL else 1.0
            weights = influence.weights(posteriors[low]), influence.weights(posteriors[high])
            found = bridge(near, far, share, weights)
            influence.add(index, uses[index], posteriors[low], found.influence_with)
            influence.add(index, uses[index], posteriors[high], found.influence_without)
            figures = found.log_ratio, found.overlap, found.shared_draws
            result.links[index].append(Link((low, high), *figures, one_sided=not len(near)))
    if separate := sum(uses[p] ** 2 * squares for p, squares in influence.full_squares.items()):
        result.coherence = float(influence.total[FULL] @ influence.total[FULL] / separate)

    squares = {}
    if by_psis.units:
        scores, on_total = by_psis.scores(influence.controls(FULL))
        influence.total[FULL] = influence.total.get(FULL, 0) + on_total
        for u, score in scores.items():
            result.elpd[u], result.bias[u], squares[u] = (
                score.elpd,
                score.bias,
                {FULL: score.squares},
            )
    result.variance = variances(samples, influence.total)
    # A unit's draws are taken to be as autocorrelated as the total's.
    inflation = {s: result.variance[s] / max(x @ x, 1e-300) for s, x in influence.total.items()}
    for u in laddered:
        result.elpd[u] = sum(link.log_ratio for p in units[u].paths for link in result.links[p])
        squares[u] = influence.squares(units[u].paths)
    for u, own in squares.items():
        variance = sum(inflation.get(s, 0) * x for s, x in own.items())
        result.mcse[u] = np.sqrt(variance + result.bias[u] ** 2)
    if pooled:
        _add_pooled(result, samples, pooled)
    return result


def _add_pooled(result: CvEstimate, samples: Samples, pooled: PooledScores) -> None:
    """These rest on draws of their own, so their error is independent of the others'."""
    mixture, result.pooled = pooled.mixture, pooled
    result.elpd[pooled.units], result.mcse[pooled.units] = mixture.log_ratio, mixture.mcse
    for place, u in enumerate(pooled.units):
        unit, overlap = samples.scheme.units[u], mixture.overlap[place]
        result.variance[Posterior(unit.out)] = mixture.variance[place]
        shared = overlap * len(mixture.weights)
        result.links[unit.paths[0]] = [Link((0.0, 1.0), result.elpd[u], overlap, shared, False)]


def variances(
    samples: Samples, influence: Mapping[Posterior, np.ndarray]
) -> dict[Posterior, float]:
    """The variance of each series' sum, run by run."""
    by_shape = defaultdict(list)
    for posterior, series in influence.items():
        start = 0
        for shape in samples.shapes(posterior):
            stop = start + shape[0] * shape[1]
            by_shape[shape].append((posterior, series[start:stop].reshape(shape)))
            start = stop
    variance = dict.fromkeys(influence, 0.0)
    for shape, pieces in by_shape.items():
        stacked = np.stack([piece for _, piece in pieces])
        squares = (stacked**2).sum(axis=(1, 2))
        scaled = stacked / np.sqrt(np.maximum(squares, 1e-300))[:, None, None]
        inflated = squares * shape[0] * shape[1] / ess_mean(scaled)
        for (posterior, _), value in zip(pieces, inflated, strict=True):
            variance[posterior] += float(value)
    return variance
