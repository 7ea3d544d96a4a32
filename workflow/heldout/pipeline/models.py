"""A model's records. Each is named by its key, so none is read for other inputs than its own."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from heldout.cmdstan.compile import compile_program
from heldout.cmdstan.options import BuildOptions
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.request import ModelRequest
from heldout.core.files import digest, file_digest
from heldout.core.records import load_record, recover_record, save_record
from heldout.core.sealed import read_sealed
from heldout.pipeline.paths import ModelPaths
from heldout.pipeline.receipts import Receipt, Stamp
from heldout.store.entries import fit_files, has_fit

if TYPE_CHECKING:  # a compile job should not wait for NumPy
    from heldout.audit.audited import AuditedModel
    from heldout.design.plan import Plan
    from heldout.fit.estimates import FitEstimates
    from heldout.fit.fitted import FittedModel

Record = TypeVar("Record")


@dataclass(frozen=True)
class ModelFiles:
    paths: ModelPaths
    receipt: Receipt  # the job's, which lists all that it rests on

    @cached_property
    def stamp(self) -> Stamp[ModelRequest]:
        return load_with_receipt(self.paths.stamp, Stamp[ModelRequest], self.receipt)

    @cached_property
    def plan(self) -> "Plan":
        from heldout.design.plan import Plan

        return load_with_receipt(self.paths.record("plan", self.stamp.nonce), Plan, self.receipt)

    @cached_property
    def toolchain(self) -> Toolchain:
        return load_with_receipt(self.paths.project.toolchain, Toolchain, self.receipt)

    @cached_property
    def data(self) -> dict[str, Any]:
        return json.loads(read_sealed(self.paths.record("data", self.plan.keys.audit)))

    @property
    def fit_folder(self) -> Path:
        return self.paths.project.store.fit(self.plan.keys.fit)

    def scored_draws(self, length: int = 1) -> Path:
        """The full fit, or a copy of it with the variables that are taken from the model block."""
        if self.plan.account:
            return self.paths.record(f"draws{length}", self.plan.keys.audit)
        return self.paths.project.store.fit(self.plan.keys.fit, length)

    def complete_draws(self, length: int = 1) -> None:
        """See that there are `scored_draws`."""
        from heldout.audit.auditor import complete
        from heldout.store.fits import load_fit, save_fit

        plan, folder = self.plan, self.scored_draws(length)
        if plan.account:
            if not has_fit(folder):
                draws = load_fit(self.paths.project.store.fit(plan.keys.fit, length))
                save_fit(
                    folder, complete(plan, self.data, draws, self.executable(plan.fold_program))
                )
            self.receipt.sealed += map(str, fit_files(folder))

    @cached_property
    def audited(self) -> "AuditedModel":
        from heldout.audit.audited import AuditedModel
        from heldout.audit.findings import Findings

        return AuditedModel(self.plan, self.data, self.load(Findings, self.plan.keys.audit))

    @cached_property
    def fitted(self) -> "FittedModel":
        return self.fitted_at(self.estimates.summary.length)

    def fitted_at(self, length: int) -> "FittedModel":
        from heldout.fit.fitted import FittedModel
        from heldout.store.fits import load_fit

        return FittedModel(
            self.plan, self.data, self.audited.findings, load_fit(self.scored_draws(length))
        )

    @cached_property
    def estimates(self) -> "FitEstimates":
        from heldout.fit.estimates import FitEstimates

        return self.load(FitEstimates, self.plan.keys.audit)

    @property
    def is_refitted(self) -> bool:
        """Not if the full fit is too poor for any score, since the refits are bridged to it."""
        from heldout.fit.extension import is_unconverged

        return self.plan.request.cv.refits and not is_unconverged(self.estimates.rhat).any()

    @cached_property
    def refit_folder(self) -> Path:
        # Refits start from the full fit, so those of one that was run on are kept apart.
        length = self.estimates.summary.length
        order = digest(self.audited.scheme.order, *[length] * (length > 1))
        return self.paths.project.store.refits(self.plan.keys.refits, order)

    def executable(self, program: str) -> str:
        """Compiled again if it has left the cache since the `compile` job."""
        build = load_record(self.paths.record("build", self.stamp.nonce), BuildOptions)
        return str(compile_program(self.toolchain, program, build))

    def load(self, kind: type[Record], key: str) -> Record:
        return load_record(self.paths.record(kind.__name__, key), kind)

    def keep(
        self,
        kind: type[Record],
        key: str,
        make: Callable[[], Record],
        is_good: Callable[[Record], bool] = lambda _: True,
    ) -> Record:
        """The record of this key, which is made only if there is none."""
        path = self.paths.record(kind.__name__, key)
        record = recover_record(path, kind)
        if record is None or not is_good(record):
            save_record(path, record := make())
        self.receipt.sealed.append(str(path))
        return record


def load_with_receipt(path: Path, kind: type[Record], receipt: Receipt) -> Record:
    # Digested first, so that a change in between can only make the receipt fail.
    receipt.digests[str(path)] = file_digest(path) or ""
    return load_record(path, kind)
