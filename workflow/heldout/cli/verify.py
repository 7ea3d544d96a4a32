"""`heldout verify`: run an archive again, and compare the tables with its own."""

import contextlib
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from heldout.archive.agreement import Agreement, agreement
from heldout.archive.layout import PUBLISHED
from heldout.archive.unpacking import UNPACKED, build_settings, unpack
from heldout.cli import run
from heldout.core.errors import HeldoutError, listing
from heldout.results import schema
from heldout.results.folder import ResultsFolder
from heldout.results.records import RunRecord

DIFFERENT = 3  # the exit status; 1 is an error, and 2 a wrong flag
_MAX_LINES = 10  # of figures that differ


def main(arguments: Namespace) -> int:
    archive = Path(arguments.archive)
    folder = Path(arguments.directory or f"{archive.stem}-rerun").absolute()
    if not archive.is_file():
        raise HeldoutError(f"there is no file at {archive}.")
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        raise HeldoutError(f"{folder} exists. Name a new folder with `--directory`.") from None
    try:
        published = _accepted(archive, folder, arguments)
    except BaseException:
        shutil.rmtree(folder)
        raise
    with contextlib.chdir(folder):
        if status := run.main(Namespace(flags=["--cores", arguments.cores])):
            return status
    rerun = ResultsFolder(folder / "results")
    found = agreement(published, rerun)
    _say("", *_changed_versions(published.run, rerun.run), *_findings(found))
    _say(f"Verdict: {found.verdict}. The new results are in {rerun.path}.")
    return DIFFERENT * (found.verdict == "different")


def _accepted(archive: Path, folder: Path, arguments: Namespace) -> ResultsFolder:
    """The archive's own results, once it is unpacked and the user has agreed to run it."""
    config = unpack(archive, folder)
    try:
        published = ResultsFolder(folder / UNPACKED / PUBLISHED)
        count = len(published.run.models)
        for table in (schema.CRITERIA, schema.POINTWISE, schema.COMPARISON, schema.PARAMETERS):
            table.typed(published.table(table))
    except ValueError as error:
        cause = str(error).partition(" Delete it")[0]  # that advice is for one's own results
        raise HeldoutError(f"the results in {archive} cannot be read: {cause}") from None
    if (settings := build_settings(config)) and not arguments.allow_build_options:
        raise HeldoutError(
            f"the archive asks to be compiled with {' '.join(map(repr, settings))}. That can run "
            "any command on this machine. If you trust it, add `--allow-build-options`."
        )
    _say(
        f"This compiles the Stan programs of the archive's {count} model(s), and runs them on this",
        f"machine with your rights. You can read them in {folder / UNPACKED}.",
    )
    if sys.stdin.isatty() and not arguments.yes and not _agrees():
        raise HeldoutError("nothing was run.")
    return published


def _agrees() -> bool:
    try:
        return input("Go on? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _changed_versions(published: RunRecord, rerun: RunRecord) -> list[str]:
    then, now = (record.toolchain_packages | record.versions for record in (published, rerun))
    if published.toolchain_packages and rerun.toolchain_packages:
        then["cmdstan"], now["cmdstan"] = (
            record.toolchain_packages.get("cmdstan", "") for record in (published, rerun)
        )
    else:  # one of the two used a CmdStan of its own
        then, now = published.versions, rerun.versions
    lines = [
        f"  {name}: {then.get(name, 'none')} then, {now.get(name, 'none')} now"
        for name in then | now
        if then.get(name) != now.get(name)
    ]
    return (
        ["These recorded versions differ:", *lines] if lines else ["No recorded version differs."]
    )


def _findings(found: Agreement) -> list[str]:
    if not found.changed_files:
        return ["Every table is the same, byte for byte."]
    lines = [f"These tables are not the same bytes: {listing(found.changed_files, 12)}."]
    if found.figures:
        beyond = f"{len(found.outliers)} are" if found.outliers else "none is"
        lines += [f"Of {len(found.figures)} figures, {beyond} beyond chance. The farthest apart:"]
    for figure in found.outliers[:_MAX_LINES] or found.figures[:1]:
        lines += [
            f"  {figure.name}: {figure.published:.6g} then, {figure.rerun:.6g} now "
            f"({figure.distance:.1f} Monte Carlo errors)"
        ]
    return lines + found.mismatches


def _say(*lines: str) -> None:
    """The archive's text must not steer the terminal."""
    for line in lines:
        print("".join(letter if letter.isprintable() else "?" for letter in line), flush=True)
