"""Before a run touches anything, see that each file it would replace is one that heldout wrote."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from heldout.core.errors import HeldoutError, listing
from heldout.core.files import digest, file_digest, replacing
from heldout.core.notices import LOG_HEADING
from heldout.pipeline.paths import MODEL_STEPS, POSTERIOR_FILE, PROJECT_STEPS, SUMMARY_FILES, Paths
from heldout.pipeline.project import Project
from heldout.report.files import is_figure_name
from heldout.results.version import FORMAT_VERSION
from heldout.store.manifest import keep_if_edited, not_ours

_FIRST_WITH_MANIFEST = 3  # of the format versions
_ROUND_LOG = re.compile(r"(plan_folds|refine(_\d+)?|refit/(\d+-)?\d+)\.log")


def check_ownership(project: Project) -> dict[Path, str]:
    """Gives heldout's files among the results, with digests where known. It changes nothing."""
    paths = project.paths
    if (stored := _format_version(paths)) > FORMAT_VERSION:
        raise HeldoutError(
            f"{paths.results} is in the format of a newer heldout ({stored}). Upgrade heldout."
        )
    posteriors = [paths.model(folder).posterior for folder in project.requests]
    folders = [paths.figures, paths.store.root, paths.logs, *(path.parent for path in posteriors)]
    for path in (above for folder in folders for above in (folder, *folder.parents)):
        if os.path.lexists(path) and not path.is_dir():
            raise HeldoutError(
                f"heldout needs {path} to be a folder, but it is "
                f"{'a file' if path.exists() else 'a link that leads nowhere'}. Move it, or name a "
                "folder under `results`."
            )
    outputs = _summary_files(paths) + posteriors
    inputs = {
        Path(f).resolve() for request in project.requests.values() for f in request.named_files
    }
    if both := [path for path in outputs if path.resolve() in inputs]:
        raise HeldoutError(
            f"{listing(both)} is an input, and heldout would write a result over it. Rename it, or "
            "give heldout a folder of its own, such as `results: results/heldout`."
        )
    ours = paths.manifest.read()
    if ours is None:
        ours = _evidently_ours(paths)
    taken = [p for p in outputs if os.path.lexists(p) and not (p in ours and p.is_file())]
    if not _predates_manifest(paths):
        taken += _logs_without_heading(project)
    if taken:
        raise not_ours(taken)
    return ours


def take_ownership(project: Project, ours: dict[Path, str]) -> list[str]:
    """Take over an earlier format's files, and save any that were edited. Gives what to tell."""
    paths = project.paths
    if _predates_manifest(paths):
        for log in _logs_without_heading(project, paths.logs.glob("models/*/")):
            with replacing(log) as partial:
                partial.write_bytes(LOG_HEADING.encode() + log.read_bytes())
        shutil.rmtree(paths.work / "models", ignore_errors=True)
        (paths.work / "settings.json").unlink(missing_ok=True)
    notices = []
    if unvouched := {path: file_digest(path) or "" for path in ours if not ours[path]}:
        earlier = paths.results / f"earlier-{digest(list(unvouched.values()))[:8]}"
        for path in unvouched:
            with replacing(earlier / path.relative_to(paths.results)) as partial:
                shutil.copy2(path, partial)
        notices.append(f"the tables and report that were here are kept in {earlier}.")
        ours = ours | unvouched
    with paths.manifest.editing() as files:
        files |= ours
        for path, sha256 in ours.items():
            if (found := file_digest(path)) not in (None, sha256):
                copy = keep_if_edited(path, sha256, found)
                kept = f" The changed file is kept as {copy}." if copy else ""
                notices.append(f"{path} is not as heldout wrote it, and is made again.{kept}")
    return notices


def _summary_files(paths: Paths) -> list[Path]:
    figures = [path for path in paths.figures.glob("*.svg") if is_figure_name(path.name)]
    return [paths.results / name for name in SUMMARY_FILES] + sorted(figures)


def _format_version(paths: Paths) -> int:
    """0 if there is no run.json of heldout's."""
    try:
        record = json.loads(paths.run.read_bytes())
        return int(record["format_version"]) if "heldout" in record["versions"] else 0
    except (OSError, ValueError, LookupError, TypeError):
        return 0


def _predates_manifest(paths: Paths) -> bool:
    finished = 0 < _format_version(paths) < _FIRST_WITH_MANIFEST
    has_draws = bool(paths.store.released("fit-*")) and not paths.manifest.path.exists()
    return finished or has_draws or (paths.work / "settings.json").exists()


def _evidently_ours(paths: Paths) -> dict[Path, str]:
    """Without a manifest, nothing shows whether the user has edited the files of a run."""
    was_run = _format_version(paths) or _predates_manifest(paths)
    summary = filter(Path.is_file, _summary_files(paths) if was_run else [])
    posteriors = filter(_is_our_posterior, paths.models.glob(f"*/{POSTERIOR_FILE}"))
    return dict.fromkeys(summary, "") | {path: file_digest(path) or "" for path in posteriors}


def _is_our_posterior(path: Path) -> bool:
    import netCDF4

    try:
        with netCDF4.Dataset(path) as file:
            return file["sample_stats"].inference_library == "heldout"
    except (OSError, LookupError, AttributeError):
        return False


def _logs_without_heading(project: Project, more_models: Iterable[Path] = ()) -> list[Path]:
    logs = [project.paths.log(step) for step in PROJECT_STEPS]
    for model in map(project.paths.model, {*project.requests, *(m.name for m in more_models)}):
        logs += map(model.log, MODEL_STEPS)
        found = (log.relative_to(model.logs) for log in model.logs.rglob("*.log"))
        logs += [model.logs / log for log in found if _ROUND_LOG.fullmatch(str(log))]
    return [log for log in logs if log.exists() and not _has_heading(log)]


def _has_heading(log: Path) -> bool:
    """Or a part of it, as a kill may leave."""
    if not log.is_file():
        return False
    with log.open("rb") as stream:
        return LOG_HEADING.encode().startswith(stream.read(len(LOG_HEADING)))
