"""Scores and their Monte Carlo error, from whatever draws there are so far.

Paths share posteriors (under LOO, all share the full one), so their errors are correlated. Each
draw's influence is therefore summed over all paths before its autocorrelation is allowed for.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np

from heldout.criteria.bridge import bridge
from heldout.criteria.controls import Controls
from heldout.criteria.diagnostics import ess_mean
from heldout.criteria.importance import Score, importance_score
from heldout.design.schemes import FULL, Posterior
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
    links: dict[int, list[Link]] = field(default_factory=dict)  # by path
    variance: dict[Posterior, float] = field(default_factory=dict)  # each one's part of the total's
    # How many times larger the full posterior's part is than if the paths' errors were independent.
    coherence: float = 1.0
    unsmoothed: bool = False  # control variates took the place of PSIS's smoothing

    @property
    def total_mcse(self) -> float:
        return float(np.sqrt(sum(self.variance.values())))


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
    by_psis: Collection[int],
    full_share: float = 1.0,
    bridged: bool = True,
) -> CvEstimate:
    """`ladders` holds the weights along each refitted path; units `by_psis` use none.

    Any other unit is scored elsewhere, and left at zero.

    A draw of the full posterior counts as `full_share` of a draw in each bridge. Without
    `bridged`, only the folds' own draws are used.
    """
    scheme, units = samples.scheme, samples.scheme.units
    result, influence = CvEstimate(np.zeros(len(units)), np.zeros(len(units))), _Influence(samples)
    laddered = {u for u, unit in enumerate(units) if unit.paths[0] in ladders} - set(by_psis)
    uses = Counter(p for u in laddered for p in units[u].paths)
    for index, ladder in ladders.items():
        path, result.links[index] = scheme.paths[index], []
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
    for u, score in _by_psis(samples, sorted(by_psis), influence.controls(FULL)) if by_psis else ():
        result.elpd[u], squares[u] = score.elpd, {FULL: score.squares}
        result.unsmoothed |= score.unsmoothed
        influence.total[FULL] = influence.total.get(FULL, 0) + score.influence
    result.variance = variances(samples, influence.total)
    # A unit's draws are taken to be as autocorrelated as the total's.
    inflation = {s: result.variance[s] / max(x @ x, 1e-300) for s, x in influence.total.items()}
    for u in laddered:
        result.elpd[u] = sum(link.log_ratio for p in units[u].paths for link in result.links[p])
        squares[u] = influence.squares(units[u].paths)
    for u, own in squares.items():
        result.mcse[u] = np.sqrt(sum(inflation.get(s, 0) * x for s, x in own.items()))
    return result


def _by_psis(
    samples: Samples, chosen: list[int], controls: Controls | None
) -> Iterable[tuple[int, Score]]:
    units = samples.scheme.units
    ratios = samples.log_ratios([units[u].out for u in chosen], samples.count(FULL))
    for u, (raw, smoothed) in zip(chosen, ratios, strict=True):
        yield u, importance_score(samples.log_lik(FULL, units[u].scored), raw, smoothed, controls)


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
