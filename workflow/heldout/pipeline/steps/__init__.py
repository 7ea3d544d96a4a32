"""One module per workflow rule. Its `run(job)` may return a message for the user."""

import shutil
from dataclasses import dataclass

from heldout.core.files import read_json
from heldout.pipeline.paths import SUMMARY_FILES, ModelPaths, Paths


@dataclass(frozen=True)
class Job:
    project: Paths
    threads: int
    folder: str = ""  # the model's, in a job of one model
    argument: str = ""

    @property
    def paths(self) -> ModelPaths:
        return self.project.model(self.folder)

    @property
    def models(self) -> list[ModelPaths]:
        return [
            self.project.model(folder) for folder in read_json(self.project.settings)["folders"]
        ]

    def withdraw_results(self) -> None:
        """If this run fails or is stopped, no table of the last one may pass for its result."""
        for name in SUMMARY_FILES:
            (self.project.results / name).unlink(missing_ok=True)
        shutil.rmtree(self.project.figures, ignore_errors=True)

    def about(self, message: str) -> str:
        if not self.folder:
            return message
        return f"Model '{read_json(self.paths.request)['name']}': {message}"
