"""The one place that spells where things are kept.

Results and finished draws go under `results/`, logs under `logs/`. What only passes between rules
goes under `.snakemake/`: it can be made again without sampling.
"""

import re
from pathlib import Path

SUMMARY_FILES = (
    *("criteria.csv", "pointwise.csv", "predictions.csv", "observations.csv", "comparison.csv"),
    *("comparison.md", "comparison.tex", "run.json", "report.html"),
)


def folder(name: str) -> str:
    """A folder name for any text, which cannot leave its parent or be read as a pattern.

    >>> folder("student-t"), folder("../a b")
    ('student-t', '~2E.~2Fa b')
    """
    unsafe = r"^[.\- ]|[. ]$|[^\w.+\- ]"
    return re.sub(unsafe, lambda found: "".join(f"~{b:02X}" for b in found[0].encode()), name)


class Paths:
    def __init__(self, results: str | Path = "results") -> None:
        self.results = Path(results)
        self.models = self.results / "models"
        self.figures = self.results / "figures"
        self.run = self.results / "run.json"
        self.report = self.results / "report.html"
        self.work = Path(".snakemake", "heldout", folder(str(results)))
        self.logs = (
            Path("logs") if self.results == Path("results") else Path("logs", self.work.name)
        )
        self.settings = self.work / "settings.json"
        self.toolchain = self.work / "toolchain.json"
        self.checked = self.work / "checked"
        self.first_answer = self.work / "first_answer"
        self.scored = self.work / "scored.json"
        self.summary = self.work / "summary.json"
        self.running = self.work / "running"

    def model(self, model_folder: str) -> "ModelPaths":
        return ModelPaths(self, model_folder)


class ModelPaths:
    def __init__(self, project: Paths, model_folder: str) -> None:
        self.project = project
        self.results = project.models / model_folder
        self.posterior = self.results / "posterior.nc"
        self.draws = self.results / "draws"
        self.logs = project.logs / "models" / model_folder
        self.work = work = project.work / "models" / model_folder
        self.request = work / "request.json"
        self.stamp = work / "stamp"
        self.plan = work / "plan.json"
        self.made_from = work / "made_from.json"
        self.data = work / "data.json"
        self.fit = work / "fit.json"
        self.audit = work / "audit.json"
        self.estimates = work / "estimates.json"
        self.maximum = work / "maximum.json"
        self.folds = work / "folds.json"
        self.warm_start = work / "warm_start"
        self.jobs = work / "jobs"
        self.refined = work / "refined.json"

    def program(self, kind: str) -> Path:
        """`kind` is "user" or "fold"."""
        return self.work / f"{kind}.stan"

    def executable(self, kind: str) -> Path:
        """A file that holds the path of the executable in the cache."""
        return self.work / f"{kind}.executable"

    def key(self, stage: str) -> Path:
        """A digest of all that a stage depends on: the stage is redone only when it changes."""
        return self.work / f"{stage}.key"

    def products(self, stage: str) -> list[Path]:
        """What is stale once the stage's key has changed."""
        return {
            "fit": [self.fit],
            "audit": [self.audit, self.estimates, self.maximum, self.posterior],
            "folds": [self.folds, self.refined],
        }.get(stage) or [self.executable(stage)]

    def stored_fit(self, key: str) -> Path:
        return self.draws / f"fit-{key}"

    def stored_refits(self, key: str) -> Path:
        return self.draws / f"refits-{key}"

    def job_done(self, job: object) -> Path:
        return self.work / "done" / str(job)
