"""What stanc says of a program."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from heldout.core.errors import HeldoutError
from heldout.language.lines import written_lines

_FORMAT = ["--auto-format", "--canonicalize=includes,braces,strip-comments"]
_OLD_ARRAYS = re.compile(r"old array syntax|brackets after (a )?(variable|type)")


@dataclass(frozen=True)
class ProgramText:
    text: str  # formatted, without comments, with its includes in place
    includes: list[str]
    distributions: list[str]  # the built-in ones that it uses, with their suffixes
    lines: tuple[int, ...]  # where each line of `text` stands in the file, for `parse_program`


def _stanc(
    stanc: Path, arguments: list[str], text: bytes, folder: Path = Path()
) -> tuple[str, str]:
    """What it printed, and its error if it failed."""
    command = [str(stanc), "--color=never", *arguments, "-"]
    done = subprocess.run(command, input=text, cwd=folder, capture_output=True)
    error = done.stderr.decode(errors="replace").strip() if done.returncode else ""
    return done.stdout.decode(errors="replace"), error


def read_source(stanc: Path, path: Path) -> ProgramText:
    if not path.is_file():
        raise HeldoutError(f"there is no Stan program at {path}. Paths are relative to the config.")
    # Stan code is ASCII outside comments and strings, so other bytes only need to survive.
    text = path.read_text(encoding="utf-8-sig", errors="replace").encode()
    common = ["--include-paths=.", f"--filename-in-msg={path}"]
    info, error = _stanc(stanc, [*common, "--info"], text, path.parent)
    if error:
        hint = (
            "\nWrite arrays as `array[N] real y;` in place of `real y[N];`. The stanc of CmdStan "
            "2.32 updates a whole program: `stanc --print-canonical FILE`."
        )
        raise HeldoutError(
            f"stanc rejects {path}:\n{error}{hint * bool(_OLD_ARRAYS.search(error))}"
        )
    formatted, _ = _stanc(stanc, [*common, *_FORMAT, "--max-line-length=100000"], text, path.parent)
    # stanc leaves a blank line for a comment, which must not count as an edit.
    formatted = "".join(f"{line}\n" for line in formatted.split("\n") if line.strip()) + "\n"
    facts = json.loads(info)
    includes = [str(path.parent / name) for name in facts["included_files"]]
    lines = written_lines(text.decode(), formatted)
    return ProgramText(formatted, includes, facts["distributions"], lines)


def rejection(stanc: Path, program: str) -> str:
    """Why stanc rejects a derived program; empty if it does not."""
    return _stanc(stanc, ["--info"], program.encode())[1]
