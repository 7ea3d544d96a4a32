"""One module for each step of a job. Its `run(job)` may return a message for the user."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from heldout.core.files import partial_file, require_unchanged
from heldout.pipeline.models import ModelFiles, load_with_receipt
from heldout.pipeline.paths import POSTERIOR_FILE, Paths
from heldout.pipeline.receipts import Receipt, Settings, Stamp


@dataclass(frozen=True)
class Job:
    project: Paths
    threads: int
    folder: str = ""  # the model's, in a job of one model
    arguments: Sequence[str] = ()
    receipt: Receipt = field(default_factory=Receipt)

    @cached_property
    def model(self) -> ModelFiles:
        return ModelFiles(self.project.model(self.folder), self.receipt)

    @cached_property
    def stamp(self) -> Stamp[Settings]:
        return load_with_receipt(self.project.stamp, Stamp[Settings], self.receipt)

    @cached_property
    def models(self) -> list[ModelFiles]:
        return [ModelFiles(self.project.model(f), self.receipt) for f in self.stamp.content.folders]

    def require_current(self) -> None:
        """A job that has outlived its run must not touch the results of the next."""
        require_unchanged(self.receipt.digests)

    def publish(self, writers: Mapping[Path, Callable[[Path], object]]) -> None:
        """Write files among the results, each by a function that is given where to write."""
        with ExitStack() as stack:
            written = {path: stack.enter_context(partial_file(path)) for path in writers}
            for path, write in writers.items():
                write(written[path])
            digests = self.project.manifest.publish(written, self.require_current)
        self.receipt.digests |= {str(path): sha256 for path, sha256 in digests.items()}

    def withdraw(self, summary: bool, posterior: Callable[[str], bool]) -> None:
        """Remove old results, so that none can pass for this run's if it fails or is stopped.

        `posterior` says by a model's folder whether its posterior goes.
        """
        self.project.manifest.withdraw(
            lambda path: posterior(path.parent.name) if path.name == POSTERIOR_FILE else summary,
            self.require_current,
        )
