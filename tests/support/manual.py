"""Do what the manual's pages say, from their own text."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NUMBER = re.compile(r"-?\d+\.\d+")


def blocks(page):
    """Each fenced block's language and text, with the prose before it."""
    return re.findall(r"(.*?)```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def follow_tutorial(folder, heldout, until=None, **options):
    """Save each file under the name that was last given, run each command, and check its output."""
    folder.mkdir(exist_ok=True)
    said = ""
    for prose, language, text in blocks("docs/tutorial.md"):
        if language == "text":
            assert_shown(text, said)
        elif language != "sh":
            (folder / re.findall(rf"`(\w+\.{language})`", prose)[-1]).write_text(text)
        for program, *words in map(shlex.split, text.splitlines() if language == "sh" else ()):
            assert program == "heldout"
            if words[0] == until:
                return
            done = subprocess.run(
                [*heldout, *words], cwd=folder, input="", capture_output=True, text=True, **options
            )
            assert done.returncode == 0, done.stdout + done.stderr
            said = done.stdout


def assert_shown(shown, said):
    """The same words, and numbers to within five of their Monte Carlo errors of 0.1."""
    shown, said = (" ".join(text.replace("*", "").split()) for text in (shown, said))
    found = re.search(f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(shown))), said)
    assert found, said
    expected = list(map(float, NUMBER.findall(shown)))
    assert list(map(float, found.groups())) == pytest.approx(expected, abs=0.5)
