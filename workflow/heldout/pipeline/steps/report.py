import shutil
from functools import partial

from heldout.core.records import save_record
from heldout.core.sealed import PARTIAL_PREFIX
from heldout.pipeline.steps import Job
from heldout.pipeline.summary import Summary
from heldout.report.page import write_report
from heldout.report.terminal import summary
from heldout.report.view import RunView


def run(job: Job) -> None:
    paths = job.project
    results, page = RunView(paths.results), paths.drawn_figures / paths.report.name
    figures = write_report(results, page, paths.drawn_figures)
    places = {paths.figures / figure.name: figure for figure in figures} | {paths.report: page}
    job.publish({place: partial(shutil.copyfile, drawn) for place, drawn in places.items()})
    in_use = [name for model in job.models for name in model.plan.keys.draws_in_use]
    text = f"{summary(results).rstrip()}\n\nReport: {paths.report}"
    save_record(paths.summary, Summary(text, in_use))
    job.receipt.sealed.append(str(paths.summary))
    for within in (".", "figures", "models/*", "draws/*"):
        for left_by_a_kill in paths.results.glob(f"{within}/{PARTIAL_PREFIX}*"):
            left_by_a_kill.unlink(missing_ok=True)
