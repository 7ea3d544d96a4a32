"""Write the report, and clear away what belongs to earlier inputs."""

import shutil
from pathlib import Path

from heldout.core.files import read_json, write_json
from heldout.pipeline.steps import Job
from heldout.refit.runner import PARTIAL_PREFIX
from heldout.report.page import write_report
from heldout.report.terminal import summary
from heldout.report.view import RunView


def run(job: Job) -> None:
    project = job.project
    results = RunView(project.results)
    project.figures.mkdir(exist_ok=True)
    figures = sorted(path.name for path in write_report(results, project.report, project.figures))
    _tidy(job)
    text = f"{summary(results).rstrip()}\n\nReport: {project.report}"
    write_json(project.summary, {"text": text, "stored": {str(project.figures): figures}})


def _tidy(job: Job) -> None:
    current = {paths.results.name for paths in job.models}
    for folder in job.project.models.iterdir():
        old = job.project.model(folder.name)
        # Only a folder of ours: the user's own workflow may share `results/`.
        if folder.name not in current and (any(old.draws.glob("fit-*")) or old.posterior.exists()):
            for tree in (old.results, old.work, old.logs):
                shutil.rmtree(tree, ignore_errors=True)
    for paths in job.models:
        kept = {
            Path(store)
            for record in (paths.fit, paths.refined)
            for store in read_json(record)["stored"]
        }
        others = set(paths.draws.iterdir()) - kept
        # Refits under another scheme stay good for as long as the full fit does.
        if any(store.match("fit-*") for store in others):
            for store in sorted(others, reverse=True):  # the fit last, in case of a kill
                shutil.rmtree(store, ignore_errors=True)
    for left_by_a_kill in job.project.results.rglob(f"{PARTIAL_PREFIX}*"):
        left_by_a_kill.unlink()
