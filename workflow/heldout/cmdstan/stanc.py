"""What stanc says of a program."""

import hashlib
import io
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from heldout.core.errors import HeldoutError
from heldout.core.files import file_digest, require_unchanged
from heldout.language.lines import written_lines
from heldout.language.old_syntax import update_syntax, with_includes

_FORMAT = ["--auto-format", "--canonicalize=includes,braces,strip-comments"]
_TORSTEN_FUNCTION = re.compile(
    r"""undeclared identifier ["'](pmx_|PKModel|(general|lin|mix)Ode\w*Model)"""
)


@dataclass(frozen=True)
class ProgramText:
    text: str  # formatted, without comments, with its includes in place
    files: dict[str, str]  # the sha256 of the program and of each include, as they were parsed
    distributions: list[str]  # the built-in ones that it uses, with their suffixes
    lines: tuple[int, ...]  # where each line of `text` stands in the file, for `parse_program`
    updated: bool  # from syntax that Stan has removed


def _stanc(
    stanc: Path, arguments: list[str], text: bytes, folder: Path = Path()
) -> tuple[str, str]:
    """What it printed, and its error if it failed."""
    command = [str(stanc), *arguments, "-"]
    plain = os.environ | {"STANC_COLORS": "never"}  # the stanc of 2.37 has no `--color`
    done = subprocess.run(command, input=text, cwd=folder, env=plain, capture_output=True)
    error = done.stderr.decode(errors="replace").strip() if done.returncode else ""
    return done.stdout.decode(errors="replace"), error


def read_source(stanc: Path, path: Path, external: bool = False) -> ProgramText:
    """With `external`, a function may be declared here and defined in C++."""
    if not path.is_file():
        raise HeldoutError(f"there is no Stan program at {path}. Paths are relative to the config.")
    # Stan code is ASCII outside comments and strings, so other bytes only need to survive.
    content = path.read_bytes()
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace").read().encode()
    common = ["--include-paths=.", f"--filename-in-msg={path}", *["--allow-undefined"] * external]
    info, error = _stanc(stanc, [*common, "--info"], text, path.parent)
    inlined: dict[str, bytes] = {}
    if updated := bool(error):
        text, info, inlined = _read_old_syntax(stanc, path, common, text.decode(), error)
    facts = json.loads(info)
    # stanc reads the includes itself, so they are digested before it does and checked after.
    includes = (str(path.parent / name) for name in facts["included_files"])
    files = {include: file_digest(include) or "" for include in includes}
    formatted, _ = _stanc(stanc, [*common, *_FORMAT, "--max-line-length=100000"], text, path.parent)
    # stanc leaves a blank line for a comment, which must not count as an edit.
    formatted = "".join(f"{line}\n" for line in formatted.split("\n") if line.strip()) + "\n"
    require_unchanged(files)
    parsed = {path.parent / name: read for name, read in inlined.items()} | {path: content}
    files |= {str(file): hashlib.sha256(read).hexdigest() for file, read in parsed.items()}
    lines = written_lines(text.decode(), formatted)
    return ProgramText(formatted, files, facts["distributions"], lines, updated)


def _read_old_syntax(
    stanc: Path, path: Path, options: list[str], text: str, error: str
) -> tuple[bytes, str, dict[str, bytes]]:
    """A rejected program in today's syntax, what stanc says of it, and the files put into it."""
    listed = _stanc(stanc, ["--dump-stan-math-distributions"], b"")[0]
    densities = {
        line.split(":")[0]: "_lpmf" if "lpmf" in line else "_lpdf" for line in listed.splitlines()
    }
    whole, inlined = with_includes(text, path.parent)
    updated = update_syntax(whole, densities)
    if updated != whole:
        info, error = _stanc(stanc, [*options, "--info"], updated.encode(), path.parent)
        if not error:
            return updated.encode(), info, inlined
        error += "\nThe lines are shown with their old syntax updated, which is not the fault."
    raise HeldoutError(f"stanc rejects {path}:\n{error}{_missing_extension(error)}")


def _missing_extension(error: str) -> str:
    words = " ".join(error.split())
    if "declared without specifying a definition" in words:
        return (
            "\nIf that function is written in external C++, name its file in the config: "
            "`build: {header: FILE.hpp}`."
        )
    if _TORSTEN_FUNCTION.search(words):
        return (
            "\nThat function is Torsten's, which this CmdStan lacks. Run `make build` in the "
            "`cmdstan` folder of a Torsten that is based on CmdStan 2.37 or later, and set CMDSTAN "
            "to that folder."
        )
    return ""


def rejection(stanc: Path, program: str) -> str:
    """Why stanc rejects a derived program; empty if it does not."""
    return _stanc(stanc, ["--info", "--allow-undefined"], program.encode())[1]
