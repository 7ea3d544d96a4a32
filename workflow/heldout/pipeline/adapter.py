"""All that touches Snakemake's internals. pyproject.toml caps Snakemake at the version tested."""

import contextlib
import io
import os
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from snakemake.exceptions import print_exception
from snakemake.io import IOFile
from snakemake.utils import update_config

from heldout.config.reading import read_yaml
from heldout.core.errors import HeldoutError
from heldout.core.notices import ERROR_MARK, NOTICE_MARK, QUIET_VARIABLE
from heldout.core.scratch import sweep_scratch
from heldout.core.sealed import damage_report
from heldout.pipeline import slurm
from heldout.pipeline.lock import Busy, claim
from heldout.pipeline.ownership import check_ownership, take_ownership
from heldout.pipeline.paths import POSTERIOR_FILE, Paths
from heldout.pipeline.project import Project
from heldout.pipeline.staleness import holds_partial_results, refresh
from heldout.pipeline.summary import closing_words

_STARTED = time.time()
_LOCKS = Path(".snakemake", "locks")
_NO_LIMIT = 100_000  # jobs a second in profiles/default, which has no way to say "none"
_EFFICIENCY_REPORT = "snakemake_executor_plugin_slurm.efficiency_report"


@dataclass(frozen=True)
class OpenProject:
    project: Project
    workflow: Any

    @property
    def _executor(self) -> Any:
        return getattr(self.workflow.scheduler, "_executor", None)

    @property
    def has_started(self) -> bool:
        return self._executor is not None

    @property
    def slurm_name(self) -> str | None:
        """That of all the run's jobs, if they go to SLURM."""
        return getattr(self._executor, "run_uuid", None)

    def cancel_submitted(self) -> None:
        if self.slurm_name:
            # By name, since the plugin forgets its jobs for as long as it asks for their status.
            self._executor._job_submission_executor.shutdown(cancel_futures=True)
            slurm.cancel(self.slurm_name)
        elif self.has_started and self.workflow.non_local_exec:
            self._executor.cancel()

    def unlock(self) -> None:
        if self.has_started:
            self.workflow.persistence.unlock()


opened: list[OpenProject] = []  # for `heldout run`, which watches it while Snakemake works


def _command_line() -> ModuleType:
    """Snakemake imports every plugin, and SLURM's would import pandas for one optional report."""

    def create_efficiency_report(**arguments: Any) -> None:
        del sys.modules[_EFFICIENCY_REPORT]
        import_module(_EFFICIENCY_REPORT).create_efficiency_report(**arguments)

    stand_in = ModuleType(_EFFICIENCY_REPORT)
    vars(stand_in).update(create_efficiency_report=create_efficiency_report)
    sys.modules.setdefault(_EFFICIENCY_REPORT, stand_in)
    return import_module("snakemake.cli")


def parse_flags(flags: list[str]) -> Namespace:
    return _command_line().get_argument_parser().parse_args(flags)


def run_snakemake(flags: list[str], on_sigterm: Callable[..., None] | None = None) -> bool:
    """In this process, and without Snakemake's line on which profiles it uses."""
    cli, messages = _command_line(), io.StringIO()
    if on_sigterm:  # Snakemake's own handler would wait for every job, even one that is pending
        scheduler = import_module("snakemake.scheduling.job_scheduler").JobScheduler
        scheduler.exit_gracefully = staticmethod(on_sigterm)
    try:
        try:
            with contextlib.redirect_stderr(messages):
                parser, settings = cli.parse_args(flags)
        finally:
            lines = messages.getvalue().splitlines(keepends=True)
            sys.stderr.writelines(line for line in lines if not line.startswith("Using "))
        if settings.max_jobs_per_timespan.max_jobs >= _NO_LIMIT:
            # Any limit starts a timer with each job, and the last holds up the exit for a second.
            settings.max_jobs_per_timespan = None
        return cli.args_to_api(settings, parser)
    except Exception as error:
        print_exception(error)
        return False


def open_project(workflow: Any, config: dict[str, Any]) -> Project:
    try:
        project = Project(*_config_and_base(workflow, config))
        sweep_scratch()
        if workflow.is_main_process:
            _begin(project, workflow.output_settings.dryrun)
    except (HeldoutError, OSError) as error:
        # Snakemake would print any exception with a traceback.
        sys.exit(f"{ERROR_MARK}{error}")
    opened.append(OpenProject(project, workflow))
    return project


def _begin(project: Project, dry_run: bool) -> None:
    paths = project.paths
    locks = [
        lock for lock in _LOCKS.glob("*.lock") if bytes(paths.work) + b"/" in lock.read_bytes()
    ]
    ours = check_ownership(project)
    try:
        # Without flock, only Snakemake's own locks can tell.
        if (not dry_run or paths.running.exists()) and not claim(paths) and locks:
            raise Busy(paths)
    except Busy:
        if dry_run:
            return
        raise
    # Every run that locks our files holds our lock as well, so these can only be a dead run's.
    for lock in locks:
        lock.unlink(missing_ok=True)
    paths.work.mkdir(parents=True, exist_ok=True)
    if not dry_run:  # a killed run leaves its progress
        paths.progress.unlink(missing_ok=True)
        for steps in (paths, *map(paths.model, project.requests)):
            shutil.rmtree(steps.stages, ignore_errors=True)
    notices = [] if dry_run else take_ownership(project, ours)
    if not dry_run and holds_partial_results(paths):
        # Or Snakemake would take them for what a rule of the user's has asked for.
        paths.manifest.withdraw(lambda path: path.name != POSTERIOR_FILE, lambda: None)
    refresh(project)
    for notice in notices + damage_report():
        print(f"{NOTICE_MARK}{notice}", file=sys.stderr)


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


def define_for_commands(workflow: Any, **names: str) -> None:
    """Snakemake looks for a command's names in the outermost Snakefile, even from a module."""
    for modifier in (workflow.modifier, workflow.modifier_stack[0]):
        modifier.globals.update(names)


def until_means(workflow: Any, targets: Mapping[str, Iterable[str | Path]]) -> None:
    """Let `--until RULE` stand for these files or rules.

    Once a checkpoint has run, Snakemake no longer asks for the output of a rule with wildcards that
    `--until` names. And it cannot stop at jobs that are not yet in the graph.
    """
    renamed, prepare_dag = workflow.modifier.modify_rulename, workflow._prepare_dag
    meant = {
        renamed(rule): [str(t) if isinstance(t, Path) else renamed(t) for t in its_targets]
        for rule, its_targets in targets.items()
    }

    def with_targets(*arguments: Any, **options: Any) -> None:
        settings = workflow.dag_settings  # which is not yet there while the rules are read
        settings.until = {target for name in settings.until for target in meant.get(name, [name])}
        prepare_dag(*arguments, **options)

    workflow._prepare_dag = with_targets


def is_submitted(workflow: Any) -> bool:
    """A job that an executor has submitted parses the rules again, as a remote one."""
    return bool(workflow.remote_exec)


def on_cluster(workflow: Any) -> bool:
    """In a job or in the process that submits it. The latter knows only once the rules are read."""
    return bool(workflow.remote_exec or workflow.non_local_exec)


def job_limits(workflow: Any, rule_name: str, wildcards: Any) -> slurm.Limits:
    """Of the SLURM partition that the job goes to."""
    if not (workflow.non_local_exec and workflow.executor_plugin.name.startswith("slurm")):
        return slurm.Limits()
    rule = workflow.get_rule(rule_name)
    partition, _ = rule.apply_input_function(
        rule.resources.get("slurm_partition").evaluate,
        wildcards,
        input=[],
        attempt=1,
        threads=1,
        rulename=rule_name,
        async_run=workflow.async_run,
    )
    return slurm.partition_limits(partition.value and str(partition.value))


def waits_for(workflow: Any, gate: Path, output: Path) -> bool:
    """Whether a model's job waits for a step of all models; with --keep-going it does not."""
    if workflow.remote_exec:
        return False
    # A finished job keeps the inputs it had, or Snakemake would take the flag for a change.
    record = workflow.persistence.metadata(IOFile(str(output))) if output.exists() else None
    if record and record.input:
        return str(gate) in record.input
    return not (workflow.execution_settings and workflow.execution_settings.keep_going)


def is_made_by_a_rule(workflow: Any, path: str) -> bool:
    return any(rule.is_producer(path) for rule in workflow.rules)


def announce(paths: Paths) -> None:
    """End a run that made the report with its summary, unless `heldout run` is going to."""
    fresh = paths.summary.exists() and paths.summary.stat().st_mtime >= _STARTED - 1
    if fresh and not os.environ.get(QUIET_VARIABLE):
        print(f"\n{closing_words(paths)}\n", file=sys.stderr)
