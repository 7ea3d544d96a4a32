import contextlib
import os
import sys
from argparse import Namespace
from pathlib import Path

import heldout
from heldout.cli import shipped
from heldout.cli.supervision import HOW_TO_RESUME, Supervisor
from heldout.config.reading import read_yaml
from heldout.core.notices import NOTICE_MARK, QUIET_VARIABLE
from heldout.pipeline import adapter
from heldout.pipeline.summary import closing_words

# With any of these, Snakemake's own output is what was asked for.
_NOT_A_RUN = (
    *("dryrun", "dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "lint"),
    *("list_rules", "list_target_rules", "list_changes", "unlock", "report", "touch", "verbose"),
    *("delete_all_output", "printshellcmds", "logger"),
)


def main(arguments: Namespace) -> int:
    flags = _with_slurm_profile(arguments.flags)
    given = adapter.parse_flags(flags)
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
    with Supervisor(shown=quiet) as supervisor:
        succeeded = adapter.run_snakemake(flags[:end] + extra + flags[end:], supervisor.stop)
    whole = not (given.targets or given.until or given.omit_from)
    if succeeded and quiet and whole and adapter.opened:
        with contextlib.chdir(given.directory or "."):
            print(f"\n{closing_words(adapter.opened[-1].project.paths)}")
    if not succeeded and quiet and adapter.opened and adapter.opened[-1].has_started:
        several = len(adapter.opened[-1].project.requests) > 1 and not given.keep_going
        others = " With `--keep-going`, the other models finish first." * several
        print(f"{NOTICE_MARK}the run did not finish. {HOW_TO_RESUME}{others}", file=sys.stderr)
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


def _own_snakefile() -> Path | None:
    """The project's Snakefile, which may add rules of its own, if it is one that uses ours."""
    paths = map(Path, ("Snakefile", "workflow/Snakefile"))
    return next((p for p in paths if p.is_file() and b"heldout" in p.read_bytes()), None)
