"""What the rules need to know of the running Snakemake."""

import os
import sys
import time
from pathlib import Path
from typing import Any

from snakemake.io import IOFile
from snakemake.utils import update_config

from heldout.config.reading import read_yaml
from heldout.core.errors import HeldoutError
from heldout.core.files import read_json
from heldout.pipeline.paths import Paths
from heldout.pipeline.project import Project
from heldout.pipeline.rules.locks import claim, sweep_scratch
from heldout.refit.runner import ERROR_MARK, QUIET_VARIABLE

_STARTED = time.time()
opened: list[Paths] = []  # for `heldout run`, which shows the summary once Snakemake returns


def open_project(workflow: Any, config: dict[str, Any]) -> Project:
    try:
        project = Project(*_config_and_base(workflow, config))
        sweep_scratch()
        if workflow.is_main_process:
            _refresh(workflow, project)
    except (HeldoutError, OSError) as error:
        # Snakemake would print any exception with a traceback.
        sys.exit(f"{ERROR_MARK}{error}")
    opened.append(project.paths)
    return project


def _refresh(workflow: Any, project: Project) -> None:
    if claim(project.paths):
        project.refresh()
    elif not workflow.output_settings.dryrun:
        # Going on without the refresh could call stale results up to date.
        raise HeldoutError(
            f"another run is at work on {project.paths.results}. Wait for it, or stop it."
        )


def _config_and_base(workflow: Any, config: dict[str, Any]) -> tuple[dict[str, Any], Path]:
    if workflow.modifier.path_modifier.prefix:
        raise HeldoutError("a module's `prefix` is not supported. Set `results` in its config.")
    if workflow.modifier.skip_configfile:  # a module that was handed its config
        return config, Path()
    # A file given with --configfile replaces config.yaml; merging would mix two sets of models.
    files = [Path(path) for path in workflow.configfiles] or [Path("config.yaml")]
    content: dict[str, Any] = {}
    for path in files:
        update_config(content, read_yaml(path))
    update_config(content, dict(workflow.config_settings.config))
    return content, files[0].parent


def on_cluster(workflow: Any) -> bool:
    """A job that an executor has submitted parses the rules again, as a remote one."""
    return bool(workflow.remote_exec)


def waits_for(workflow: Any, gate: Path, output: Path) -> bool:
    """Whether a model's job waits for a step of all models; with --keep-going it does not."""
    if workflow.remote_exec:
        return False
    # A finished job keeps the inputs it had, or Snakemake would take the flag for a change.
    record = workflow.persistence.metadata(IOFile(str(output))) if output.exists() else None
    if record and record.input:
        return str(gate) in record.input
    return not (workflow.execution_settings and workflow.execution_settings.keep_going)


def is_made_or_present(workflow: Any, path: str) -> bool:
    return os.path.isfile(path) or any(rule.is_producer(path) for rule in workflow.rules)


def announce(paths: Paths) -> None:
    """End a run that made the report with its summary, unless `heldout run` is going to."""
    fresh = paths.summary.exists() and paths.summary.stat().st_mtime >= _STARTED - 1
    if fresh and not os.environ.get(QUIET_VARIABLE):
        print(f"\n{read_json(paths.summary)['text']}\n", file=sys.stderr)
