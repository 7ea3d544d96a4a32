import contextlib
import io
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from snakemake import cli
from snakemake.exceptions import print_exception

import heldout
from heldout.cli import shipped
from heldout.config.reading import read_yaml
from heldout.core.files import read_json_if_whole
from heldout.pipeline.rules import session
from heldout.refit.runner import QUIET_VARIABLE

# With any of these, Snakemake's own output is what was asked for.
_NOT_A_RUN = (
    *("dryrun", "dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "lint"),
    *("list_rules", "list_target_rules", "list_changes", "unlock", "report", "touch", "verbose"),
    *("delete_all_output", "printshellcmds", "logger"),
)
_NO_LIMIT = 100_000  # jobs a second in profiles/default, which has no way to say "none"


def main(arguments: Namespace) -> int:
    flags = _with_slurm_profile(arguments.flags)
    given = cli.get_argument_parser().parse_args(flags)
    for path in given.configfile or []:
        read_yaml(Path(path))  # Snakemake reads it first, and explains less
    extra = ["--snakefile", str(given.snakefile or _own_snakefile() or heldout.RULES)]
    if not given.workflow_profile and not Path("profiles/default").exists():
        extra += ["--workflow-profile", str(shipped("profiles/default"))]
    if not (given.cores or given.jobs or given.profile or given.executor):
        extra += ["--cores", "all"]
    quiet = not any(getattr(given, name, None) for name in _NOT_A_RUN)
    if quiet:
        extra += ["--logger", "heldout"]
        os.environ[QUIET_VARIABLE] = "1"
    end = flags.index("--") if "--" in flags else len(flags)
    try:
        parser, settings = _parse(flags[:end] + extra + flags[end:])
        if settings.max_jobs_per_timespan.max_jobs >= _NO_LIMIT:
            # Any limit starts a timer with each job, and the last holds up the exit for a second.
            settings.max_jobs_per_timespan = None
        succeeded = cli.args_to_api(settings, parser)
    except Exception as error:
        print_exception(error)
        return 1
    whole = not (given.targets or given.until or given.omit_from)
    if succeeded and quiet and whole and session.opened:
        summary = Path(given.directory or "", session.opened[-1].summary)
        print(f"\n{read_json_if_whole(summary).get('text', '')}")
    return int(not succeeded)


def _with_slurm_profile(flags: list[str]) -> list[str]:
    """`slurm` is the project's own profiles/slurm, or else the one that heldout ships."""
    own = Path("profiles/slurm")
    profile = str(own if own.is_dir() else shipped("profiles/slurm"))
    words = [
        w for flag in flags for w in (flag.split("=") if flag == "--profile=slurm" else [flag])
    ]
    pairs = zip(["", *words], words, strict=False)
    return [profile if pair == ("--profile", "slurm") else pair[1] for pair in pairs]


def _parse(flags: list[str]) -> tuple[ArgumentParser, Namespace]:
    """Without Snakemake's line on which profiles it uses."""
    messages = io.StringIO()
    try:
        with contextlib.redirect_stderr(messages):
            return cli.parse_args(flags)
    finally:
        lines = messages.getvalue().splitlines(keepends=True)
        sys.stderr.writelines(line for line in lines if not line.startswith("Using "))


def _own_snakefile() -> Path | None:
    """The project's Snakefile, which may add rules of its own, if it is one that uses ours."""
    paths = map(Path, ("Snakefile", "workflow/Snakefile"))
    return next((p for p in paths if p.is_file() and b"heldout" in p.read_bytes()), None)
