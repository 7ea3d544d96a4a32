"""The tables and the page from whatever the latest run has finished. Nothing is sampled."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from heldout.audit.together import check_together
from heldout.core.errors import HeldoutError, listing
from heldout.core.records import find_record
from heldout.core.scratch import Scratch
from heldout.pipeline.lock import wait_to_report
from heldout.pipeline.models import ModelFiles
from heldout.pipeline.paths import Paths
from heldout.pipeline.rounds import last_step
from heldout.pipeline.staleness import holds_partial_results, is_current
from heldout.pipeline.steps import Job
from heldout.pipeline.steps.criteria import publish_tables
from heldout.refit.scoring import RefitScores, score_without_refits
from heldout.refit.so_far import score_so_far
from heldout.refit.tuning import refitter_for
from heldout.refit.warm_start import WarmStart
from heldout.report.page import write_report
from heldout.report.terminal import summary
from heldout.report.view import RunView


def report_so_far(paths: Paths) -> str:
    """Gives the words for the terminal. It goes by what that run was asked, flags included."""
    if not paths.stamp.exists():
        raise HeldoutError(f"No run has begun on {paths.results}. Start one with `heldout run`.")
    wait_to_report(paths)
    job = Job(paths, threads=1)
    models = {model.stamp.content.name: model for model in job.models}
    changed = [name for name, m in models.items() if not is_current(m.paths, m.stamp.content)]
    if paths.run.exists() and paths.report.exists() and not holds_partial_results(paths):
        since = f" Inputs of {listing(changed)} have changed since: use `heldout run`." * bool(
            changed
        )
        return f"{_words(paths)}\nThese are the final results of the last run.{since}"
    ready = {n: m for n, m in models.items() if n not in changed and _has_estimates(m)}
    if not ready:
        cause = "inputs have changed" if changed else "no full fit has been audited yet"
        raise HeldoutError(
            f"There is nothing to report: {cause}. Wait for the run, or if it has ended, start "
            "another with `heldout run`."
        )
    check_together([model.plan for model in ready.values()])
    unfinished = {name: _so_far(model) for name, model in ready.items() if not _is_scored(model)}
    absent = [name for name in models if name not in ready]
    publish_tables(job, list(ready.values()), unfinished, _what_is_missing(unfinished, absent))
    with Scratch() as scratch:  # the page holds its figures, and as files they would lack the mark
        write_report(RunView(paths.results), page := Path(scratch, "page"), Path(scratch))
        job.publish({paths.report: lambda path: shutil.copyfile(page, path)})
    return _words(paths)


def _has_estimates(model: ModelFiles) -> bool:
    return model.paths.receipt("audit").exists()


def _is_scored(model: ModelFiles) -> bool:
    return bool(last_step(model.paths, model.stamp.content)) or not model.is_refitted


def _so_far(model: ModelFiles) -> RefitScores:
    plan = model.plan
    warm = find_record(model.paths.record(WarmStart.__name__, plan.keys.audit), WarmStart)
    if warm is None:
        return score_without_refits(model.fitted)
    executable = model.executable(plan.fold_program)
    refitter = refitter_for(model.fitted, warm, executable, model.refit_folder)
    return score_so_far(model.fitted, model.estimates, refitter)


def _what_is_missing(unfinished: Mapping[str, RefitScores], absent: list[str]) -> str:
    sentences = ["These results are partial, from a run that had not finished."]
    if unfinished:
        names = ", ".join(unfinished)
        sentences.append(f"Refits were still to come for {names}, so PSIS stands in for them.")
    for name, scores in unfinished.items():
        if count := sum(unit.method == "refit" for unit in scores.units):
            share = f"{count:,} of the {len(scores.units):,} scores of {name}"
            sentences.append(f"pointwise.csv has {share} from a first refit.")
    if absent:
        sentences.append(f"There is no result for {', '.join(absent)}.")
    return " ".join(sentences)


def _words(paths: Paths) -> str:
    return f"{summary(RunView(paths.results)).rstrip()}\n\nReport: {paths.report}"
