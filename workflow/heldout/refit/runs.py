"""One run of CmdStan on one posterior: how it is asked for, and what it gave."""

import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from heldout.cmdstan.evaluator import json_members
from heldout.design.schemes import FULL, NOTHING, Posterior, Scheme, Span
from heldout.language.roles import Roles, control_data
from heldout.refit.runner import KEPT_SAMPLER_COLUMNS, Setup
from heldout.refit.warm_start import WarmStart

_MAX_VALUES_A_RUN = 10_000_000


class Effort(IntEnum):
    """How a run is tuned. A run that fails its diagnostics is redone with the next effort."""

    NEAR = 0  # the full fit's metric and step size
    FAR = 1  # the full fit's metric, with a step size of its own
    ADAPTED = 2  # a whole warm-up
    COLD = 3  # a short warm-up from dispersed starts, to check the others
    COLD_ADAPTED = 4


class Request(NamedTuple):
    posterior: Posterior
    effort: Effort
    number: int = 0  # among the runs of this posterior and effort; later ones are longer
    bare: bool = False  # without replicates

    def __str__(self) -> str:
        return f"{self.posterior}_{self.effort.name.lower()}{self.number}{'_bare' * self.bare}"


class Size(NamedTuple):
    chains: int
    warmup: int
    draws: int

    @property
    def iterations(self) -> int:
        return self.chains * (self.warmup + self.draws)


def first_draws(folds: int) -> int:
    """Draws a chain in a fold's first run: enough to see that it has moved, more for few folds."""
    return int(np.clip(15_000 // folds, 60, 1000))


@dataclass(frozen=True)
class Run:
    """Arrays are (chains, draws, ...). No draws if Stan gave up; no chains if it never began."""

    watched: Span
    values: np.ndarray
    # On the unconstrained scale, if they were kept.
    gradients: np.ndarray | None = None  # of the log density
    positions: np.ndarray | None = None

    def column(self, name: str) -> np.ndarray:
        return self.values[..., list(KEPT_SAMPLER_COLUMNS).index(name)]

    def outputs(self, start: int, stop: int) -> np.ndarray:
        return self.values[
            ..., len(KEPT_SAMPLER_COLUMNS) + start : len(KEPT_SAMPLER_COLUMNS) + stop
        ]

    def log_lik(self, span: Span) -> np.ndarray:
        return self.outputs(span[0] - self.watched[0], span[1] - self.watched[0]).sum(axis=-1)

    @property
    def started(self) -> bool:
        return len(self.values) > 0

    @property
    def has_nan(self) -> bool:
        return bool(np.isnan(self.values).any())

    @property
    def count(self) -> int:
        return self.values.shape[0] * self.values.shape[1]


@dataclass(frozen=True)
class Refitter:
    setup: Setup
    scheme: Scheme
    roles: Roles
    warm: WarmStart
    sampler: Mapping[str, Any]
    seed: int
    values_before: Sequence[int] | None  # replicates that precede each entry of the order

    def first_request(self, posterior: Posterior) -> Request:
        return Request(posterior, Effort.NEAR if self.warm.is_near(posterior) else Effort.FAR)

    def size(self, request: Request) -> Size:
        # K-fold has few folds, but may restore any number of their points.
        base = first_draws(
            len(self.scheme.folds if request.posterior.part == NOTHING else self.scheme.paths)
        )
        warmup = self.sampler["iter_warmup"]
        whole = Size(4, max(warmup, 1000), max(self.sampler["iter_sampling"], 1000))
        size = {
            Effort.NEAR: Size(2, 8, 1000 if request.posterior == FULL else base),
            Effort.FAR: Size(2, 60, 1000 if request.posterior == FULL else max(base, 150)),
            Effort.ADAPTED: whole,
            Effort.COLD: Size(3, 150, 60),
            Effort.COLD_ADAPTED: whole,
        }[request.effort]
        start, stop = self.scheme.watched(request.posterior)
        most = max(_MAX_VALUES_A_RUN // (size.chains * (stop - start)), 100)
        return size._replace(
            draws=min(int(size.draws * 1.5 ** max(request.number - 1, 0)), 5000, most)
        )

    def replicates(self, request: Request) -> Span:
        if self.values_before is None or request.posterior == FULL or request.bare:
            return NOTHING
        start, stop = self.scheme.watched(request.posterior)
        return self.values_before[start], self.values_before[stop]

    def _outputs(self, request: Request) -> int:
        spans = self.scheme.watched(request.posterior), self.replicates(request)
        return sum(stop - start for start, stop in spans)

    def task(self, request: Request, size: Size | None = None) -> str:
        """The line that `Setup.run` takes."""
        posterior, size = request.posterior, size or self.size(request)
        watched, drawn = self.scheme.watched(posterior), self.replicates(request)
        spans = (*posterior.out, *posterior.part, *watched, *drawn)
        data = control_data(
            self.roles.prefix, spans, posterior.weight, divide=not self.roles.weights
        )
        # One seed keeps random transformed data as in the full fit; ids give each run its stream.
        stream = 64 + zlib.crc32(str(request).encode()) % 2**27 * 8
        arguments = f"{self._method(request.effort, size)} id={stream} random seed={self.seed}"
        # A cold run ignores the user's initial values: they would hide what a warm start hides.
        warm = request.effort < Effort.COLD
        starts = self.warm.starts(posterior, size.chains, stream + self.seed) if warm else []
        fields = (
            request,
            json_members(data) + "}",
            size.chains,
            size.draws,
            self._outputs(request),
            self.warm.gradients_kept,
        )
        return "\t".join(map(str, (*fields, " ".join(map(str, starts)), arguments)))

    def _method(self, effort: Effort, size: Size) -> str:
        delta, depth = self.sampler["adapt_delta"], self.sampler["max_treedepth"]
        kind = "dense_e" if self.warm.dense else "diag_e"
        metric = f"metric={kind} metric_file={{metric}} stepsize={self.warm.step_size:.6g}"
        if effort == Effort.NEAR:
            adapt = "engaged=0"
        elif effort == Effort.FAR:
            # With the buffers the other way round, Stan would silently reset the metric.
            adapt = f"delta={delta} init_buffer=0 window=0 term_buffer={size.warmup}"
        else:
            careful = effort != Effort.COLD
            adapt = f"delta={max(delta, 0.95) if careful else delta}"
            metric = f"metric={self.sampler['metric']}"
        lengths = f"num_chains={size.chains} num_warmup={size.warmup} num_samples={size.draws}"
        return (
            f"sample {lengths} adapt {adapt} algorithm=hmc engine=nuts max_depth={depth} {metric}"
        )

    def is_finished(self, request: Request) -> bool:
        return os.path.exists(os.path.join(self.setup.store, str(request)))

    def obtain(self, request: Request, size: Size | None = None) -> Run:
        """The run's result, running it first if it is not in the store whole."""
        path = os.path.join(self.setup.store, str(request))
        for _ in range(2):
            if not self.is_finished(request):
                self.setup.run(self.task(request, size))
            stored = np.fromfile(path, "<f8")
            if len(stored) >= 4 and len(stored) == 4 + stored[:3].prod():
                values = stored[4:].reshape(stored[:3].astype(int))
                ends = len(KEPT_SAMPLER_COLUMNS) + self._outputs(request), stored[2] - stored[3]
                own, positions, negated = np.split(values, np.array(ends, int), axis=-1)
                kept = (part if part.size else None for part in (-negated, positions))
                return Run(self.scheme.watched(request.posterior), own, *kept)
            os.unlink(path)
        raise OSError(f"{path} could not be written whole")
