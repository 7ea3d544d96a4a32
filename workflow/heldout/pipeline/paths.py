"""The one place that spells where a run's files are.

Results and finished draws go under `results/`, and logs under `logs/`. What only passes between
rules goes under `.snakemake/`, and can be made again without sampling.
"""

from pathlib import Path

from heldout.core.names import folder
from heldout.store.entries import Store
from heldout.store.manifest import Manifest

SCORE_FILES = (
    *("criteria.csv", "pointwise.csv", "predictions.csv", "observations.csv"),
    *("differences.csv", "parameters.csv", "influence.csv"),
)
COMPARISON_FILES = ("comparison.csv", "comparison.md", "comparison.tex")
SUMMARY_FILES = (*SCORE_FILES, *COMPARISON_FILES, "run.json", "report.html")
POSTERIOR_FILE = "posterior.nc"
PROJECT_STEPS = ("toolchain", "check", "first_answer", "report")
MODEL_STEPS = ("stan_data", "compile_user", "compile_fold", "sample", "audit")  # before any refit


def round_step(number: int) -> str:
    """The step that plans a round of refit jobs, or finds that no more are needed."""
    return {0: "plan_folds", 1: "refine"}.get(number, f"refine_{number}")


def round_of_step(step: str) -> int:
    return int(step.partition("refine_")[2] or step == "refine")


def job_name(round_number: int, number: object) -> str:
    """
    >>> job_name(0, 7), job_name(2, 7), round_of_job("7"), round_of_job("2-7")
    ('7', '2-7', 0, 2)
    """
    return f"{round_number}-{number}" if round_number else str(number)


def round_of_job(name: str) -> int:
    return int(name.rpartition("-")[0] or 0)


class StepPaths:
    """What the steps of the project, or of one model, have in common."""

    def __init__(self, work: Path, logs: Path) -> None:
        self.work, self.logs = work, logs
        self.stamp, self.receipts, self.records = work / "asked", work / "steps", work / "records"
        self.stages = work / "stages"  # of the jobs that are at work

    def receipt(self, step: str) -> Path:
        return self.receipts / step

    def log(self, step: str) -> Path:
        return self.logs / f"{step}.log"

    def record(self, name: str, key: str) -> Path:
        return self.records / f"{name}-{key}"


class Paths(StepPaths):
    def __init__(self, results: str | Path = "results") -> None:
        self.results, own = Path(results), folder(str(results))
        logs = Path("logs") if self.results == Path("results") else Path("logs", own)
        super().__init__(Path(".snakemake", "heldout", own), logs)
        self.models, self.figures = self.results / "models", self.results / "figures"
        self.run, self.report = self.results / "run.json", self.results / "report.html"
        self.toolchain, self.summary = self.work / "toolchain", self.work / "summary"
        self.progress = self.work / "progress"
        # Snakemake empties a folder that is an output, so it is not given the user's.
        self.drawn_figures = self.work / "figures"
        self.running = self.results / ".heldout-lock"  # here, since a folder can have many names
        self.store = Store(self.results)
        self.manifest = Manifest(self.results, self.work / "publishing")

    def model(self, model_folder: str) -> "ModelPaths":
        return ModelPaths(self, model_folder)


class ModelPaths(StepPaths):
    def __init__(self, project: Paths, model_folder: str) -> None:
        super().__init__(*(top / "models" / model_folder for top in (project.work, project.logs)))
        self.project = project
        self.posterior = project.models / model_folder / POSTERIOR_FILE
        self.jobs = self.work / "jobs"
        self.forecast = self.receipts / "forecast"  # it goes with them

    def job(self, number: object) -> Path:
        return self.jobs / str(number)

    def job_done(self, number: object) -> Path:
        return self.jobs / f"{number}.done"

    def job_log(self, number: object) -> Path:
        return self.logs / "refit" / f"{number}.log"
