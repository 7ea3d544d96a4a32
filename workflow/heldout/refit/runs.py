"""One run of CmdStan on one posterior: how it is asked for, and what it gave."""

import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from heldout.cmdstan.evaluator import json_members
from heldout.config.settings import Sampler
from heldout.core.sealed import keep_if_whole, read_sealed
from heldout.design.schemes import FULL, NOTHING, Posterior, Scheme, Span
from heldout.language.roles import Roles, control_data
from heldout.refit.dispatch import Dispatcher
from heldout.refit.runner import METRIC_FILE, Runner, RunOrder
from heldout.refit.warm_start import WarmStart
from heldout.store.runs import SAMPLER_COLUMNS, unpack_run

_DRAWS_OVER_ALL_FOLDS = 15_000  # a chain; the total's error goes by this sum
_FIRST_DRAWS = (60, 1000)  # a chain: enough to see that it has moved, and no more than a full fit
_MIN_FAR_DRAWS = 150  # a far fold's draws carry more of its bridge
_WHOLE_RUN = 1000  # Stan's default for both warm-up and draws
_NEAR_WARMUP = 8  # iterations, to forget a start that is already close
_FAR_WARMUP = 60  # iterations, to adapt a step size
_CAREFUL_DELTA = 0.95  # a whole warm-up is the last resort, so it goes slowly
_GROWTH = 1.5  # of each further run of a posterior, so that few runs make many draws
_MAX_DRAWS = 5000  # a chain, so that threads share a round
_MAX_VALUES_A_RUN = 10_000_000  # 80 MB
_MIN_DRAWS = 100  # a chain, even where that limit allows fewer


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


_COLD_SIZE = Size(chains=3, warmup=150, draws=60)  # the least in which Stan adapts a metric


def first_draws(folds: int) -> int:
    """Draws a chain in a fold's first run: enough to see that it has moved, more for few folds."""
    return int(np.clip(_DRAWS_OVER_ALL_FOLDS // folds, *_FIRST_DRAWS))


@dataclass(frozen=True)
class Run:
    """Arrays are (chains, draws, ...). No draws if Stan gave up; no chains if it never began."""

    watched: Span
    values: np.ndarray
    # On the unconstrained scale, if they were kept.
    gradients: np.ndarray | None = None  # of the log density
    positions: np.ndarray | None = None
    parameters: np.ndarray | None = None  # on their own scale

    def column(self, name: str) -> np.ndarray:
        return self.values[..., list(SAMPLER_COLUMNS).index(name)]

    def outputs(self, start: int, stop: int) -> np.ndarray:
        return self.values[..., len(SAMPLER_COLUMNS) + start : len(SAMPLER_COLUMNS) + stop]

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
    runner: Runner
    scheme: Scheme
    roles: Roles
    warm: WarmStart
    sampler: Sampler
    seed: int
    values_before: Sequence[int] | None  # replicates that precede each entry of the order
    dispatcher: Dispatcher = field(default_factory=Dispatcher, kw_only=True)

    def first_request(self, posterior: Posterior) -> Request:
        return Request(posterior, Effort.NEAR if self.warm.is_near(posterior) else Effort.FAR)

    def first_requests(self, units: Iterable[int]) -> list[Request]:
        return list(map(self.first_request, self.scheme.first_posteriors(units)))

    def size(self, request: Request) -> Size:
        scheme, sampler, posterior = self.scheme, self.sampler, request.posterior
        # K-fold has few folds, but may restore any number of their points.
        base = first_draws(len(scheme.folds if posterior.part == NOTHING else scheme.paths))
        base = _WHOLE_RUN if posterior == FULL else base
        whole = Size(
            4, max(sampler.iter_warmup, _WHOLE_RUN), max(sampler.iter_sampling, _WHOLE_RUN)
        )
        size = {
            Effort.NEAR: Size(2, _NEAR_WARMUP, base),
            Effort.FAR: Size(2, _FAR_WARMUP, max(base, _MIN_FAR_DRAWS)),
            Effort.COLD: _COLD_SIZE,
        }.get(request.effort, whole)
        start, stop = scheme.watched(posterior)
        room = max(_MAX_VALUES_A_RUN // (size.chains * (stop - start)), _MIN_DRAWS)
        grown = int(size.draws * _GROWTH ** max(request.number - 1, 0))
        return size._replace(draws=min(grown, _MAX_DRAWS, room))

    def replicates(self, request: Request) -> Span:
        if self.values_before is None or request.posterior == FULL or request.bare:
            return NOTHING
        start, stop = self.scheme.watched(request.posterior)
        return self.values_before[start], self.values_before[stop]

    def _outputs(self, request: Request) -> int:
        spans = self.scheme.watched(request.posterior), self.replicates(request)
        return sum(stop - start for start, stop in spans)

    def order(self, request: Request, size: Size | None = None) -> RunOrder:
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
        starts = self.warm.choose_starts(posterior, size.chains, stream + self.seed) if warm else []
        return RunOrder(
            name=self.name(request),
            fold_data=json_members(data),
            arguments=arguments.split(),
            chains=size.chains,
            draws=size.draws,
            outputs=self._outputs(request),
            starts=starts,
        )

    def _method(self, effort: Effort, size: Size) -> str:
        delta, depth = self.sampler.adapt_delta, self.sampler.max_treedepth
        kind = "dense_e" if self.warm.inverse_metric.ndim == 2 else "diag_e"
        metric = f"metric={kind} metric_file={METRIC_FILE} stepsize={self.warm.step_size:.6g}"
        if effort == Effort.NEAR:
            adapt = "engaged=0"
        elif effort == Effort.FAR:
            # With the buffers the other way round, Stan would silently reset the metric.
            adapt = f"delta={delta} init_buffer=0 window=0 term_buffer={size.warmup}"
        else:
            careful = effort != Effort.COLD
            adapt = f"delta={max(delta, _CAREFUL_DELTA) if careful else delta}"
            metric = f"metric={self.sampler.metric}"
        lengths = f"num_chains={size.chains} num_warmup={size.warmup} num_samples={size.draws}"
        return (
            f"sample {lengths} adapt {adapt} algorithm=hmc engine=nuts max_depth={depth} {metric}"
        )

    def name(self, request: Request) -> str:
        return str(request)

    def path(self, request: Request) -> str:
        return os.path.join(self.runner.store, self.name(request))

    def unfinished(self, requests: Iterable[Request]) -> list[RunOrder]:
        return [self.order(r) for r in requests if not keep_if_whole(self.path(r))]

    def run_all(self, requests: Iterable[Request], threads: int) -> None:
        """Raises `Deferred` if the missing runs are left to other jobs."""
        requests = list(requests)
        iterations = {self.name(request): self.size(request).iterations for request in requests}
        self.dispatcher.obtain(self.runner, iterations, self.unfinished(requests), threads)

    def load(self, request: Request) -> Run:
        own, *optional = unpack_run(read_sealed(self.path(request)), self._outputs(request))
        kept = (part if part.size else None for part in optional)
        return Run(self.scheme.watched(request.posterior), own, *kept)
