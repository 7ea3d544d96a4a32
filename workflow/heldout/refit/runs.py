"""One run of CmdStan on one posterior: how it is asked for, and what it gave."""

import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from heldout.cmdstan.evaluator import json_members
from heldout.config.settings import Sampler
from heldout.core.sealed import keep_if_whole, read_sealed
from heldout.criteria.controls import MAX_QUADRATIC_PARAMETERS
from heldout.design.schemes import FULL, NOTHING, Posterior, Scheme, Span
from heldout.language.roles import Roles, control_data
from heldout.refit.dispatch import Dispatcher
from heldout.refit.runner import METRIC_FILE, Runner, RunOrder
from heldout.refit.warm_start import WarmStart
from heldout.store.runs import SAMPLER_COLUMNS, is_of_earlier_format, unpack_parameters, unpack_run

_DRAWS_OVER_ALL_FOLDS = 5000  # a chain; the total's error goes by this sum
_FIRST_DRAWS = (60, 1000)  # a chain: enough to see that it has moved, and no more than a full fit
_WHOLE_RUN = 1000  # Stan's default for both warm-up and draws
_NEAR_WARMUP = 10  # iterations, to forget a start that is already close
_FAR_WARMUP = 30  # iterations, to travel further and adapt a step size
_FAR_ESS = 12  # of lp__ in a far fold's chain, which has to show that it has arrived
CAREFUL_DELTA, _LAST_DELTA = 0.95, 0.995  # smaller steps, for runs that replace failed ones
_GROWTH = 1.5  # of each further run of a posterior, so that few runs make many draws
_MAX_DRAWS = 5000  # a chain, so that threads share a round
_MAX_VALUES_A_RUN = 10_000_000  # 80 MB
_MIN_DRAWS = 100  # a chain, even where that limit allows fewer
_POOLED_DRAWS = (1200, 2500)  # over all folds, at which own effects are integrated out
_POOLED_AN_EFFECT = 10  # each effect's integral adds a little noise


class Effort(IntEnum):
    """How a run is tuned. A run that fails its diagnostics is redone with the next effort."""

    NEAR = 0  # the pilot's metric and step size
    FAR = 1  # that metric, with a step size of its own
    LONG = 2  # the same, with more chains, more draws and smaller steps
    ADAPTED = 3  # a whole warm-up
    PATIENT = 4  # the same, with more draws and still smaller steps
    COLD = 5  # as FAR, but from dispersed starts, to check the others
    COLD_LONG = 6
    COLD_ADAPTED = 7
    SCOUT = 8  # from dispersed starts, to find where cold checks are needed


OWN_METRIC = (Effort.ADAPTED, Effort.PATIENT, Effort.COLD_ADAPTED)


class Request(NamedTuple):
    posterior: Posterior
    effort: Effort
    number: int = 0  # among the runs of this posterior and effort; later ones are longer
    bare: bool = False  # without replicates
    start: str = ""  # of a cold run, as JSON, if a scout has led to one

    def __str__(self) -> str:
        kind = f"{self.effort.name.lower()}{self.number}"
        return f"{self.posterior}_{kind}{'_bare' * self.bare}{'_led' * bool(self.start)}"


class Size(NamedTuple):
    chains: int
    warmup: int
    draws: int

    @property
    def iterations(self) -> int:
        return self.chains * (self.warmup + self.draws)


_SIZES = {
    Effort.LONG: Size(4, 75, 250),
    Effort.COLD: Size(3, 60, 50),
    Effort.COLD_LONG: Size(3, 250, 250),
    Effort.SCOUT: Size(4, 40, 10),
}


def first_draws(folds: int) -> int:
    """Draws a chain in a fold's first run: enough to see that it has moved, more for few folds."""
    return int(np.clip(_DRAWS_OVER_ALL_FOLDS // folds, *_FIRST_DRAWS))


@dataclass(frozen=True, eq=False)
class Run:
    """Arrays are (chains, draws, ...). No draws if Stan gave up; no chains if it never began."""

    watched: Span
    values: np.ndarray
    # On the unconstrained scale, if they were kept.
    gradients: np.ndarray | None = None  # of the log density
    positions: np.ndarray | None = None
    # On their own scale.
    parameters: np.ndarray | None = None
    means: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the main ones
    kept: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0)))  # at some of the draws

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

    @cached_property
    def freed(self) -> dict[Posterior, dict[int, float]]:
        """For each fold that frees a unit's own effects, their coordinates and variances."""
        own = self.warm.own_effects
        if own is None:
            return {}
        effects = zip(own.units, own.layout.coordinate, own.prior_variance, strict=True)
        return {
            Posterior(self.scheme.units[u].out): {
                int(k): float(v) for k, v in zip(coordinates, variances, strict=True) if k >= 0
            }
            for u, coordinates, variances in effects
        }

    @cached_property
    def _keep_every(self) -> int:
        draws = first_draws(len(self.scheme.folds))
        wanted = np.clip(_POOLED_AN_EFFECT * sum(map(len, self.freed.values())), *_POOLED_DRAWS)
        return int(np.clip(2 * draws * len(self.freed) // wanted, 1, draws // 2))

    def is_near(self, posterior: Posterior) -> bool:
        """Whether chains start in balance. Freed effects find theirs in a step or two."""
        return posterior in self.freed or self.warm.is_near(posterior)

    def first_request(self, posterior: Posterior) -> Request:
        return Request(posterior, Effort.NEAR if self.is_near(posterior) else Effort.FAR)

    def first_requests(self, units: Iterable[int]) -> list[Request]:
        return list(map(self.first_request, self.scheme.first_posteriors(units)))

    def size(self, request: Request) -> Size:
        scheme, sampler, posterior = self.scheme, self.sampler, request.posterior
        # K-fold has few folds, but may restore any number of their points.
        base = first_draws(len(scheme.folds if posterior.part == NOTHING else scheme.paths))
        base = _WHOLE_RUN if posterior == FULL else base
        needed = 0 if self.is_near(posterior) else min(_FAR_ESS / self.warm.efficiency, _WHOLE_RUN)
        whole = Size(
            4, max(sampler.iter_warmup, _WHOLE_RUN), max(sampler.iter_sampling, _WHOLE_RUN)
        )
        size = {
            Effort.NEAR: Size(2, _NEAR_WARMUP, base),
            Effort.FAR: Size(2, max(_FAR_WARMUP, int(needed / 4)), max(base, int(needed))),
            Effort.PATIENT: whole._replace(draws=_MAX_DRAWS),
            **_SIZES,
        }.get(request.effort, whole)
        start, stop = self.watched(request)
        room = max(_MAX_VALUES_A_RUN // (size.chains * max(stop - start, 1)), _MIN_DRAWS)
        grown = int(size.draws * _GROWTH ** max(request.number - 1, 0))
        return size._replace(draws=min(grown, _MAX_DRAWS, room))

    def watched(self, request: Request) -> Span:
        return self.scheme.watched(FULL if request.effort == Effort.SCOUT else request.posterior)

    def replicates(self, request: Request) -> Span:
        if self.values_before is None or request.posterior == FULL or request.bare:
            return NOTHING
        start, stop = self.watched(request)
        return self.values_before[start], self.values_before[stop]

    def outputs(self, request: Request) -> int:
        return sum(
            stop - start for start, stop in (self.watched(request), self.replicates(request))
        )

    def gradients(self, request: Request) -> list[int]:
        """The coordinates for control variates. Of many, a fold gets those its unit reads most.

        A first run is then too short to gain what writing them costs.
        """
        warm, posterior = self.warm, request.posterior
        if not warm.suits_controls or request.effort >= Effort.COLD:
            return []
        if len(warm.inverse_metric) <= MAX_QUADRATIC_PARAMETERS or posterior == FULL:
            return list(range(len(warm.inverse_metric)))
        if not request.number or posterior in self.freed:
            return []
        return self._levers.get(posterior.out if posterior.part == NOTHING else posterior.part, [])

    @cached_property
    def _levers(self) -> dict[Span, list[int]]:
        levers = zip(self.scheme.paths, self.warm.levers.tolist(), strict=True)
        return {path.scored: coordinates for path, coordinates in levers}

    def _is_pooled(self, request: Request) -> bool:
        return request.posterior in self.freed and request.effort < Effort.COLD

    def order(self, request: Request, size: Size | None = None) -> RunOrder:
        posterior, size = request.posterior, size or self.size(request)
        spans = (*posterior.out, *posterior.part, *self.watched(request), *self.replicates(request))
        data = control_data(
            self.roles.prefix, spans, posterior.weight, divide=not self.roles.weights
        )
        # One seed keeps random transformed data as in the full fit; ids give each run its stream.
        stream = 64 + zlib.crc32(str(request).encode()) % 2**27 * 8
        arguments = f"{self._method(request.effort, size)} id={stream} random seed={self.seed}"
        # A cold run ignores the user's initial values: they would hide what a warm start hides.
        starts: list[int | str] = [request.start for _ in range(size.chains) if request.start]
        if request.effort < Effort.COLD:
            starts += self.warm.choose_starts(posterior, size.chains, stream + self.seed)
        is_scout = request.effort == Effort.SCOUT
        return RunOrder(
            name=self.name(request),
            fold_data=json_members(data),
            arguments=arguments.split(),
            chains=size.chains,
            draws=size.draws,
            outputs=self.outputs(request),
            starts=starts,
            gradients=self.gradients(request),
            keep_every=self._keep_every if self._is_pooled(request) else int(is_scout),
            freed=self.freed.get(posterior),
        )

    def _method(self, effort: Effort, size: Size) -> str:
        warm, depth = self.warm, self.sampler.max_treedepth
        least = {Effort.FAR: 0, Effort.COLD: 0, Effort.SCOUT: 0, Effort.PATIENT: _LAST_DELTA}
        adapt = f"delta={max(warm.delta, least.get(effort, CAREFUL_DELTA))}"
        kind = "dense_e" if warm.is_dense else "diag_e"
        metric = f"metric={kind} metric_file={METRIC_FILE} stepsize={warm.step_size:.6g}"
        if effort == Effort.NEAR:
            adapt = "engaged=0"
        elif effort in OWN_METRIC:
            metric = f"metric={self.sampler.metric}"
        else:
            # With the buffers the other way round, Stan would silently reset the metric.
            adapt += f" init_buffer=0 window=0 term_buffer={size.warmup}"
        if effort == Effort.SCOUT:  # it need not arrive, and its posterior may be improper
            depth = min(depth, int(np.log2(warm.steps)) + 3)
        lengths = f"num_chains={size.chains} num_warmup={size.warmup} num_samples={size.draws}"
        return (
            f"sample {lengths} adapt {adapt} algorithm=hmc engine=nuts max_depth={depth} {metric}"
        )

    def name(self, request: Request) -> str:
        return str(request) + "_kept" * self._is_pooled(request)

    def path(self, request: Request) -> str:
        return os.path.join(self.runner.store, self.name(request))

    def is_inherited(self, request: Request) -> bool:
        """Whether an earlier release stored this run. No job adds to those, so they are a given."""
        path = self.path(request)
        return keep_if_whole(path) and is_of_earlier_format(read_sealed(path))

    def unfinished(self, requests: Iterable[Request]) -> list[RunOrder]:
        return [self.order(r) for r in requests if not keep_if_whole(self.path(r))]

    def run_all(self, requests: Iterable[Request], threads: int) -> None:
        """Raises `Deferred` if the missing runs are left to other jobs."""
        requests = list(requests)
        iterations = {self.name(request): self.size(request).iterations for request in requests}
        self.dispatcher.obtain(self.runner, iterations, self.unfinished(requests), threads)

    def load(self, request: Request) -> Run:
        content = read_sealed(self.path(request))
        own, *optional = unpack_run(content, self.outputs(request))
        gradients, positions = (part if part.size else None for part in optional)
        return Run(
            self.watched(request), own, gradients, positions, None, *unpack_parameters(content)
        )
