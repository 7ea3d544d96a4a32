"""An audited model with its full fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.audit.audited import AuditedModel
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError
from heldout.fit.likelihood import FullLikelihood


@dataclass(frozen=True)
class Replicates:
    order: np.ndarray  # the response's values that are scored, in the scheme's order
    before: list[int]  # how many of them precede each entry of that order


@dataclass(frozen=True)
class FittedModel(AuditedModel):
    draws: Draws

    @property
    def likelihood(self) -> FullLikelihood:
        roles = self.plan.roles
        weighted = self.findings.weighted and roles.weights
        weights = np.array(self.data[weighted], float) if weighted else None
        return FullLikelihood(self.scheme, self.draws[roles.log_lik], weights)

    @cached_property
    def replicates(self) -> Replicates | None:
        """None unless the program draws one replicate of each response value."""
        roles, order = self.plan.roles, self.scheme.order
        name = roles.response[0]
        drawn = len(self.draws[roles.predictive]) if roles.predictive else 0
        if (
            len(roles.response) > 1
            or drawn != self.points.of_value[name].size
            or self.findings.why_no_predictions
        ):
            return None
        place_of_point = np.full(len(self.points), -1)
        place_of_point[np.array(self.findings.point)[order]] = np.arange(len(order))
        place = self.points.at_values(place_of_point, name, -1).ravel(order="F")
        scored = np.flatnonzero(place >= 0)
        values = scored[np.argsort(place[scored], kind="stable")]
        return Replicates(
            values, np.searchsorted(place[values], np.arange(len(order) + 1)).tolist()
        )

    def evaluator(self, executable: str, scratch: str) -> Evaluator:
        return Evaluator(executable, self.data, self.plan.roles, self.plan.request.seed, scratch)

    @cached_property
    def parameter_columns(self) -> list[str]:
        return self.draws.take(self.reading.parameters, np.arange(0))[0]

    def parameters(self, count: int) -> np.ndarray:
        """(draws, columns), at up to `count` draws that are spread over the fit."""
        return self.draws.take(self.reading.parameters, self.draws.spread(count))[1]

    def gradients(self, evaluator: Evaluator, count: int) -> np.ndarray:
        """Of the full posterior on the unconstrained scale, at up to `count` draws."""
        evaluator.at(self.parameter_columns, self.parameters(count))
        values = evaluator.log_prob({}, jacobian=True)
        finite = None if values is None else values[np.isfinite(values).all(axis=1), 1:]
        if finite is None or not len(finite):
            raise HeldoutError(
                f"Stan cannot evaluate the full fit's draws again:\n{evaluator.console[-400:]}"
            )
        return finite
