"""The `heldout` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import gc
import importlib
import sys

from heldout.core.errors import HeldoutError
from heldout.core.names import PROJECT_FOLDER
from heldout.core.platforms import require_posix

EXAMPLES = ("stackloss", "overfitting", "known-truth", "coin", "bandit")
_DATA_HELP = "a table or Stan JSON for all the programs, or one for each"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="heldout", description="Compare Stan programs by exact cross-validation."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write an example, or a config for your programs")
    init.add_argument("directory", nargs="?", default=".", metavar="DIR")
    source = init.add_mutually_exclusive_group()
    source.add_argument("--example", choices=EXAMPLES, default=EXAMPLES[0])
    source.add_argument(
        "--from", dest="programs", nargs="+", metavar="STAN", help="your own programs"
    )
    init.add_argument("--data", nargs="+", metavar="FILE", help=_DATA_HELP)
    _add_compare(commands.add_parser("compare", help="compare programs without a config"))
    project = argparse.ArgumentParser(add_help=False)
    project.add_argument("--configfile", default=None, metavar="FILE")
    project.add_argument("--directory", "-d", default=".", metavar="DIR")
    check = commands.add_parser(
        "check", parents=[project], help="validate the config, programs and data; count the jobs"
    )
    check.add_argument(
        "--show-stan",
        action="store_true",
        help="print each likelihood that is taken from a model block, as generated quantities",
    )
    commands.add_parser(
        "report", parents=[project], help="write the tables and page from whatever has finished"
    )
    clean = commands.add_parser(
        "clean",
        parents=[project],
        help="list and remove the draws that the config does not use",
        allow_abbrev=False,
    )
    clean.add_argument(
        "--keep", action="append", default=[], metavar="FILE", help="spare this config's draws too"
    )
    clean.add_argument("--dry-run", "-n", action="store_true", help="only list them")
    commands.add_parser(
        "run",
        help="run the workflow; all flags go to Snakemake",
        usage="heldout run [SNAKEMAKE FLAGS]",
        description="Run the workflow on config.yaml, on all cores unless told otherwise. Flags "
        "such as --cores 4, -n, --keep-going, --configfile FILE and --profile slurm go to "
        "Snakemake.",
        allow_abbrev=False,
    )
    commands.add_parser("install", help="install CmdStan and a compiler now, and test them")
    export = commands.add_parser(
        "export", parents=[project], help="write a finished run and its inputs as one archive"
    )
    export.add_argument("archive", nargs="?", default="study.zip", metavar="FILE")
    export.add_argument(
        "--keep-paths", action="store_true", help="even if your own files name this machine's paths"
    )
    _add_verify(commands.add_parser("verify", help="run an archive again, and compare the tables"))
    return parser


def _add_verify(verify: argparse.ArgumentParser) -> None:
    verify.description = "This compiles the archive's Stan programs, and runs them on this machine."
    verify.allow_abbrev = False
    verify.add_argument("archive", metavar="FILE")
    verify.add_argument("--directory", "-d", metavar="DIR", help="a new folder to work in")
    verify.add_argument("--cores", "-c", default="all", metavar="N")
    verify.add_argument("--yes", "-y", action="store_true", help="do not ask before running")
    verify.add_argument(
        "--allow-build-options",
        action="store_true",
        help="use the archive's compiler options and C++, which can run any command",
    )


def _add_compare(compare: argparse.ArgumentParser) -> None:
    compare.add_argument("programs", nargs="+", metavar="STAN")
    compare.add_argument("--data", nargs="+", required=True, metavar="FILE", help=_DATA_HELP)
    compare.add_argument(
        "--table", metavar="FILE", help="the rows behind Stan JSON, with their names"
    )
    for flag, form, meaning in (
        ("--input", "VARIABLE=ENTRY", "what fills a data variable, as in 'y=log(weight)'"),
        ("--set", "KEY=VALUE", "any key of the config, as in seed=2 or cv.scheme=kfold"),
    ):
        compare.add_argument(
            flag, action="extend", nargs="+", default=[], metavar=form, help=meaning
        )
    compare.add_argument(
        "--directory",
        "-d",
        default=PROJECT_FOLDER,
        metavar="DIR",
        help="where the project is written",
    )
    compare.add_argument(
        "--keep-going", "-k", action="store_true", help="finish the other models if one fails"
    )
    compare.add_argument("--cores", "-c", default="all", metavar="N")


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and arguments.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.flags = rest
    try:
        require_posix()
        return importlib.import_module(f"heldout.cli.{arguments.command}").main(arguments)
    except (HeldoutError, OSError) as error:
        print(f"heldout error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def program() -> None:
    """`main` in a process of its own, where collecting garbage less often saves a fifth."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)
