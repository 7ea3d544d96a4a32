"""The comparison as Markdown and LaTeX tables."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from heldout.report.text import ABSENT, integer, number, one_line, probability, small
from heldout.results.comparison import METHODS, MIXED
from heldout.results.schema import COMPARISON

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "-": "-{}",  # two in a row would become a dash
        "−": "$-$",
        "∞": r"$\infty$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        ABSENT: "--",
    }
)


def write_markdown(path: Path, comparison: pd.DataFrame) -> None:
    table = _readable(comparison).map(_markdown)
    text = table.to_markdown(index=False, disable_numparse=True, colalign=_sides(table))
    path.write_bytes(f"{text}\n".encode())


def write_latex(path: Path, comparison: pd.DataFrame) -> None:
    # Verdicts are sentences, too long for a table that must fit a printed page.
    table = _readable(comparison).drop(columns="Verdict").map(lambda cell: cell.translate(_LATEX))
    sides = "".join(side[0] for side in _sides(table))
    path.write_bytes(table.to_latex(index=False, escape=False, column_format=sides).encode())


def _sides(table: pd.DataFrame) -> list[str]:
    return ["left" if title in ("Method", "Model", "Verdict") else "right" for title in table]


def _readable(comparison: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, tuple[str, Callable]] = {
        "Method": ("label", str),
        "Model": ("model", one_line),
        "Rank": ("rank", integer),
        "elpd": ("elpd", lambda value: number(value, 2)),
        "Diff.": ("elpd_diff", lambda value: number(value, 2)),
        "SE diff.": ("se_diff", small),
        "P(worse)": ("p_worse", probability),
        "Weight": ("weight", small),
        "Verdict": ("verdict", one_line),
    }
    rows = COMPARISON.typed(comparison)
    rows["label"] = [_label(row) for row in rows.to_dict("records")]
    rows["p_worse"] = rows["p_worse"].where(rows["rank"] > 1)
    return pd.DataFrame(
        {title: [write(value) for value in rows[name]] for title, (name, write) in columns.items()}
    )


def _label(row: dict) -> str:
    own = f": {METHODS[row['estimator']].label}" if row["method"] == MIXED.name else ""
    return METHODS[row["method"]].label + own + " (partial)" * bool(row.get("partial"))


def _markdown(cell: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$~&^@]", r"\\\g<0>", cell)
