"""Sample and evaluate a posterior whose bounds are those of a fold's training rows."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from heldout.cmdstan.evaluator import Evaluator, fold_data, json_members
from heldout.core.files import digest
from heldout.core.sealed import read_sealed
from heldout.design.schemes import NOTHING, Posterior, Span
from heldout.fit.fitted import FittedModel
from heldout.language.roles import control_data, ordering_data
from heldout.refit.runner import RunOrder
from heldout.refit.runs import Effort, Refitter, Request, Run, Size
from heldout.refit.samples import Samples
from heldout.refit.supply import Supply
from heldout.store.runs import SAMPLER_COLUMNS, unpack_run

_RANDOM_START = 3  # Stan's default of 2 cannot reach the far tails where an outlier may be possible


@dataclass(frozen=True)
class _BoundedRefitter(Refitter):
    """Its runs keep their parameters, since what is held out is scored afterwards."""

    parameters: int
    suffix: str
    own_starts: bool  # the runner's starts are not the full fit's pool

    @cached_property
    def freed(self) -> dict[Posterior, dict[int, float]]:
        return {}

    def is_near(self, posterior: Posterior) -> bool:
        return False  # the full fit has no draws beyond its own bounds

    def name(self, request: Request) -> str:
        return f"{request}{self.suffix}"

    def replicates(self, request: Request) -> Span:
        return NOTHING

    def gradients(self, request: Request) -> list[int]:
        return list(range(len(self.warm.inverse_metric)))  # positions come with them

    def order(self, request: Request, size: Size | None = None) -> RunOrder:
        order = super().order(request, size)
        order.parameters = self.parameters
        if self.own_starts and self.runner.starts:
            order.starts = [chain % len(self.runner.starts) for chain in range(order.chains)]
        elif self.own_starts:
            order.starts, order.arguments = [], [*order.arguments, f"init={_RANDOM_START}"]
        return order

    def load(self, request: Request) -> Run:
        content, first = read_sealed(self.path(request)), len(SAMPLER_COLUMNS)
        own, _, positions = unpack_run(content, self.parameters + self.outputs(request))
        sampler, parameters, outputs = np.split(own, [first, first + self.parameters], axis=-1)
        run = Run(
            self.scheme.watched(request.posterior),
            np.concatenate([sampler, outputs], axis=-1),
            positions=positions,
            parameters=parameters,
        )
        if request.posterior.part != NOTHING:
            # A restored value ends the support, and Stan counts each step past it as divergent.
            run.column("divergent__")[:] = 0
        return run


class BoundedPosterior:
    def __init__(
        self,
        model: FittedModel,
        supply: Supply,
        posterior: Posterior,
        changes: Mapping[str, Any],
        scratch: str,
    ) -> None:
        """`supply` is the model's own, and `changes` are to the user's data."""
        self.model, self.posterior, self.changes = model, posterior, changes
        self.evaluator: Evaluator = model.evaluator(supply.refitter.runner.executable, scratch)
        self.names = model.parameter_columns
        self.prefix = model.plan.roles.prefix
        self._refitter, self._prices = supply.refitter, supply.prices
        self.orders = ordering_data(self.prefix, model.scheme.order.tolist(), [])

    def sample(self, effort: Effort, starts: list[str] | None = None) -> None:
        """Without `starts`, chains begin at the full fit's draws; with none in it, at random."""
        model, runner = self.model, copy(self._refitter.runner)
        runner.data = json_members(
            {**fold_data(model.data, model.plan.roles), **self.changes, **self.orders}
        )
        runner.starts = runner.starts if starts is None else starts
        shared = replace(self._refitter, runner=runner)
        refitter = _BoundedRefitter(
            **{field.name: getattr(shared, field.name) for field in fields(shared)},
            parameters=len(self.names),
            suffix=f"_bound{digest(self.changes)}",
            own_starts=starts is not None,
        )
        self.supply = Supply(refitter, Samples(model.likelihood), self._prices, threads=1)
        self.supply.add([Request(self.posterior, effort)])

    def double(self) -> None:
        """Add runs until there are twice as many draws."""
        wanted = 2 * self.count
        while self.count < wanted and not self.failed:
            self.supply.add([self.supply.next_request(self.posterior)])

    @property
    def failed(self) -> bool:
        return self.posterior in self.supply.failed

    @property
    def runs(self) -> list[Run]:
        return self.supply.samples.runs[self.posterior]

    @property
    def count(self) -> int:
        return self.supply.samples.count(self.posterior)

    def _joined(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(run, field).reshape(run.count, -1) for run in self.runs])

    @property
    def positions(self) -> np.ndarray:
        return self._joined("positions")

    @property
    def parameters(self) -> np.ndarray:
        return self._joined("parameters")

    @property
    def in_odd_chain(self) -> np.ndarray:
        shapes = self.supply.samples.shapes(self.posterior)
        return np.concatenate([np.repeat(np.arange(n) % 2 == 1, draws) for n, draws in shapes])

    def log_density(self, positions: np.ndarray) -> np.ndarray:
        """Up to a constant, on the unconstrained scale; -inf where Stan rejects a position."""
        spans = (*self.posterior.out, *self.posterior.part, 0, 0, 0, 0)
        fold = self.orders | control_data(self.prefix, spans, self.posterior.weight)
        return self.evaluator.log_densities(positions, {**self.changes, **fold})

    def log_lik(self, parameters: np.ndarray) -> np.ndarray:
        """Of the entries that this posterior restores; -inf where Stan rejects their values."""
        self.evaluator.at(self.names, parameters)
        entries = self.model.scheme.entries(self.posterior.part).tolist()
        values = self.evaluator.log_lik(entries, self.changes).sum(axis=1)
        return np.where(np.isnan(values), -np.inf, values)

    def replicates(self, values: np.ndarray) -> np.ndarray:
        """(values, draws), of these response values at the posterior's own draws."""
        self.evaluator.at(self.names, self.parameters)
        asked = ordering_data(self.prefix, [], values.tolist())
        asked |= control_data(self.prefix, (0,) * 7 + (len(values),))
        drawn = self.evaluator.generated({**self.changes, **asked})
        if drawn is None:
            return np.full((len(values), self.count), np.nan)
        return drawn[:, -len(values) :].T
