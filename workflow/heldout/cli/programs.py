"""Programs and data that are named on the command line."""

from collections.abc import Collection, Sequence
from pathlib import Path

from heldout.cmdstan.stanc import read_source
from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.core.errors import HeldoutError
from heldout.language import syntax
from heldout.language.parser import parse_program


def parsed(path: str) -> syntax.Program:
    if not Path(path).is_file():
        raise HeldoutError(f"there is no file at {path}.")
    return parse_program(read_source(ensure_toolchain().stanc, Path(path), external=True).text)


def data_files(models: Collection[str], files: Sequence[str]) -> dict[str, str]:
    if len(files) not in (1, len(models)):
        raise HeldoutError(
            f"--data names {len(files)} files for {len(models)} programs. Give one file for all, "
            "or one for each in the same order."
        )
    return dict(zip(models, list(files) * len(models), strict=False))
