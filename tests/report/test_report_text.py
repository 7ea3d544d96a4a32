"""The comparison in Markdown, in LaTeX and on the terminal."""

import json
import re

import pandas as pd
import pytest

from heldout.report.exports import write_latex, write_markdown
from heldout.report.terminal import summary
from heldout.report.view import RunView
from heldout.results.tables import read_table
from synthetic_results import AWKWARD_NAMES, write_results


@pytest.fixture
def exported(tmp_path):
    write_results(tmp_path, [*AWKWARD_NAMES, "1e3", "a--b\nc"], refit="unreliable", troubled=True)
    comparison = read_table(tmp_path / "comparison.csv")
    write_markdown(tmp_path / "comparison.md", comparison)
    write_latex(tmp_path / "comparison.tex", comparison)
    return tmp_path


def test_markdown_keeps_names_as_text(exported):
    lines = (exported / "comparison.md").read_text("utf-8").splitlines()
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    assert len(rows) == 2 + 3 * 8 and {len(row) for row in rows} == {9}
    assert {row[0] for row in rows[2:]} == {"PSIS + refits", "PSIS", "WAIC"}
    names = {row[1] for row in rows}
    assert {r"\<script\>alert(1)\</script\>", r"\$x\$ \& 50% \_a\_ #1", "1e3", "a--b c"} <= names


def test_latex_keeps_names_as_text(exported):
    latex = (exported / "comparison.tex").read_text("utf-8")
    assert r"\$x\$ \& 50\% \_a\_ \#1" in latex
    assert r"\$\textbackslash{}frac\{\$ a\textbar{}b \{c\} \textasciitilde{}" in latex
    assert "<" not in latex and "−" not in latex and "nan" not in latex
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert len(rows) == 1 + 3 * 8 and {row.count(" & ") for row in rows} == {7}


def test_the_terminal_table_holds_the_totals(tmp_path):
    text = summary(RunView(write_results(tmp_path)))
    row = pd.read_csv(tmp_path / "criteria.csv").iloc[1]
    shown = next(line for line in text.splitlines() if line.startswith("normal ")).split()
    assert shown[1:4] == [f"{row.elpd_exact:.1f}", f"{row.se_exact:.1f}", "0.08"]
    assert shown[-2:] == [f"{row.elpd_psis:.1f}*", f"{row.elpd_waic:.1f}*"]
    assert text.isascii() and "Warning" not in text


def test_the_terminal_text_is_narrow_and_plain_and_warns(tmp_path):
    text = summary(RunView(write_results(tmp_path, [*AWKWARD_NAMES, "red\x1b[31m"], troubled=True)))
    assert max(len(line) + sum(c >= "\u3000" for c in line) for line in text.splitlines()) < 100
    assert "\x1b" not in text
    assert "the refit failed for row 60" in text


def test_a_leak_stands_beside_the_score(tmp_path):
    folder = write_results(tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    run["models"]["normal"]["leak"] = 0.42
    (tmp_path / "run.json").write_text(json.dumps(run))
    text = summary(RunView(folder))
    assert (
        next(line for line in text.splitlines() if line.startswith("normal ")).split()[4] == "0.42"
    )
    assert "Warning (Leak): normal:" in text
