"""A model's files, read when first asked for."""

from functools import cached_property
from typing import Any

import numpy as np

from heldout.audit.findings import Findings, points_of, scheme_of
from heldout.audit.reading import Reading
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError
from heldout.core.files import digest, read_json
from heldout.design.points import Points
from heldout.design.schemes import Scheme
from heldout.language.parser import parse_program
from heldout.pipeline.paths import ModelPaths
from heldout.pipeline.plan import Plan
from heldout.refit.runner import Setup
from heldout.refit.runs import Refitter
from heldout.refit.samples import Samples
from heldout.refit.warm_start import WarmStart


class Fitted:
    def __init__(self, paths: ModelPaths) -> None:
        self.paths = paths
        self.plan = Plan.load(paths.plan)
        self.roles = self.plan.roles

    @cached_property
    def data(self) -> dict[str, Any]:
        return read_json(self.paths.data)

    @cached_property
    def reading(self) -> Reading:
        return Reading(
            parse_program(
                self.paths.program(
                    "scored" if self.paths.program("scored").exists() else "user"
                ).read_text("utf-8")
            ),
            self.roles,
        )

    @cached_property
    def draws(self) -> Draws:
        if self.plan.account:
            return Draws.load(self.paths.work / "completed")
        return Draws.load(self.paths.stored_fit(self.plan.keys["fit"]))

    @cached_property
    def findings(self) -> Findings:
        return Findings(**read_json(self.paths.audit)["findings"])

    @cached_property
    def estimates(self) -> dict[str, Any]:
        return read_json(self.paths.estimates)

    @cached_property
    def points(self) -> Points:
        return points_of(self.plan, self.data, len(self.findings.point))

    @cached_property
    def scheme(self) -> Scheme:
        return scheme_of(self.plan, self.points, self.findings)

    @cached_property
    def log_jacobian(self) -> np.ndarray:
        """By unit."""
        by_entry = np.array(self.findings.log_jacobian)
        return np.array(
            [by_entry[self.scheme.entries(unit.scored)].sum() for unit in self.scheme.units]
        )

    @cached_property
    def refitted(self) -> list[int]:
        high = ~(np.array(self.estimates["pareto_k"]) <= self.estimates["k_threshold"])
        wanted = {"all": high | True, "unreliable": high, "none": high & False}[
            self.plan.cv["refit"]
        ]
        return np.flatnonzero(wanted).tolist()

    @cached_property
    def replicate_order(self) -> tuple[np.ndarray, list[int]] | None:
        """The replicates in the scheme's order, and how many precede each entry.

        None unless the program draws one replicate of each response value.
        """
        point_of_value = next(iter(self.points.of_value.values())).ravel(order="F")
        replicates = len(self.draws[self.roles.predictive]) if self.roles.predictive else 0
        if len(self.roles.response) > 1 or replicates != len(point_of_value):
            return None
        place = np.full(len(self.points), -1)
        place[np.array(self.findings.point)[self.scheme.order]] = np.arange(len(self.scheme.order))
        scored = np.flatnonzero(place[point_of_value] >= 0)
        order = scored[np.argsort(place[point_of_value][scored], kind="stable")]
        before = np.searchsorted(
            place[point_of_value][order], np.arange(len(self.scheme.order) + 1)
        )
        return order, before.tolist()

    def samples(self) -> Samples:
        weighted = self.findings.weighted and self.roles.weights
        weights = np.array(self.data[weighted], float) if weighted else None
        return Samples(self.scheme, self.draws[self.roles.log_lik], weights)

    def evaluator(self, scratch: str) -> Evaluator:
        executable = self.paths.executable("fold").read_text("utf-8")
        return Evaluator(executable, self.data, self.roles, self.plan.request["seed"], scratch)

    def gradients(self, evaluator: Evaluator, count: int) -> np.ndarray:
        """Of the full posterior on the unconstrained scale, at up to `count` draws."""
        evaluator.at(*self.draws.take(self.reading.parameters, self.draws.spread(count)))
        values = evaluator.log_prob({}, jacobian=True)
        finite = None if values is None else values[np.isfinite(values).all(axis=1), 1:]
        if finite is None or not len(finite):
            raise HeldoutError(
                f"Stan cannot evaluate the full fit's draws again:\n{evaluator.console[-400:]}"
            )
        return finite

    def refitter(self, warm: WarmStart) -> Refitter:
        key = digest(self.plan.keys["refits"], self.scheme.order)
        files = (self.paths.executable("fold"), warm.folder, self.paths.stored_refits(key))
        before = self.replicate_order[1] if self.replicate_order else None
        request = self.plan.request
        return Refitter(
            Setup(self.plan.name, *map(str, files)),
            self.scheme,
            self.roles,
            warm,
            request["sampler"],
            request["seed"],
            before,
        )
