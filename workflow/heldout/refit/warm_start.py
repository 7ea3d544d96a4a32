"""What the full fit tells the refits: where to start, the metric and the step size."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from heldout.cmdstan.draws import POSITIONS, Draws, initial_values
from heldout.core.files import read_json, replacing, write_json, write_text
from heldout.design.schemes import Posterior, Scheme

POOL_SIZE = 256
_MAX_DENSE = 120


def inverse_metric(gradients: np.ndarray) -> np.ndarray:
    """From the log density's gradients at posterior draws, whose covariance is its mean curvature.

    Unlike an adapted metric, this can be had for any fit, and dense at no extra cost.
    """
    count, size = gradients.shape
    scale = np.sqrt(np.maximum(np.mean(gradients**2, axis=0), 1e-12))
    if size > _MAX_DENSE or count < 8 * size:
        return scale**-2
    correlation = (gradients / scale).T @ (gradients / scale) / count
    inverse = np.linalg.inv(correlation + 1e-9 * np.eye(size)) / np.outer(scale, scale)
    return (inverse + inverse.T) / 2


@dataclass(frozen=True)
class WarmStart:
    folder: Path
    dense: bool
    step_size: float
    offsets: list[int]  # of each start in the file of starts
    running_log_lik: np.ndarray  # (entries + 1, pool): sums over the scheme's order
    # At all the full fit's draws, if they serve as control variates; otherwise without columns.
    gradients: np.ndarray
    positions: np.ndarray

    @classmethod
    def prepare(
        cls,
        folder: Path,
        draws: Draws,
        parameters: Collection[str],
        log_lik: str,
        scheme: Scheme,
        gradients: np.ndarray,
        as_controls: bool,
    ) -> Self:
        pool = draws.spread(POOL_SIZE)
        lines = initial_values(*draws.take(parameters, pool))
        write_text(folder / "starts.jsonl", "".join(f"{line}\n" for line in lines))
        metric = inverse_metric(gradients)
        write_json(folder / "metric.json", {"inv_metric": metric})
        values = draws.take([log_lik], pool)[1].T[scheme.order]
        running = np.vstack([np.zeros(len(pool)), np.cumsum(values, axis=0)])
        offsets = np.cumsum([0, *(len(line) + 1 for line in lines[:-1])]).tolist()
        return cls(
            folder,
            metric.ndim == 2,
            0.5,
            offsets,
            running,
            gradients[:, : None if as_controls else 0],
            draws[POSITIONS].reshape(-1, draws.count).T[:, : None if as_controls else 0],
        )

    def save(self) -> None:
        with replacing(self.folder / "arrays.npz") as partial, partial.open("wb") as stream:
            names = "running_log_lik", "gradients", "positions"
            np.savez(stream, **{name: getattr(self, name) for name in names})
        facts = {"dense": self.dense, "step_size": self.step_size, "offsets": self.offsets}
        write_json(self.folder / "facts.json", facts)

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = read_json(folder / "facts.json")
        with np.load(folder / "arrays.npz") as arrays:
            return cls(folder, **facts, **arrays)

    @property
    def gradients_kept(self) -> int:
        return self.gradients.shape[1]

    def weights(self, posterior: Posterior) -> np.ndarray:
        """The pool's importance weights for a posterior."""
        running = self.running_log_lik
        out, part = (
            running[stop] - running[start] for start, stop in (posterior.out, posterior.part)
        )
        log_weights = (1 - posterior.weight) * part - out
        weights = np.exp(log_weights - log_weights.max())
        return weights / weights.sum()

    def is_near(self, posterior: Posterior) -> bool:
        """Whether the full fit's draws are nearly a sample of this posterior already."""
        weights = self.weights(posterior)
        return bool(1 / (weights @ weights) > 0.3 * len(weights))

    def starts(self, posterior: Posterior, chains: int, seed: int) -> list[int]:
        """Offsets of distinct draws, resampled towards the posterior by the Gumbel trick."""
        weights = self.weights(posterior)
        noise = np.random.default_rng(seed).gumbel(size=len(weights))
        best = np.argsort(-np.log(weights + 1e-300) - noise)
        return [self.offsets[i] for i in np.resize(best, chains)]
