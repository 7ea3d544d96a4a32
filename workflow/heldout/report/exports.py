"""Tables as CSV, Markdown and LaTeX: any of the page's, and the files of the comparison."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from heldout.report.tables.table import PageColumn, PageTable, numbers, texts
from heldout.report.text import (
    ABSENT,
    DOUBT_MARK,
    integer,
    one_line,
    probability,
    quoted,
    small,
    unmarked,
)
from heldout.results.comparison import METHODS, MIXED
from heldout.results.schema import COMPARISON
from heldout.results.tables import table_text

_MAX_UNBROKEN = 40  # characters; a LaTeX column with a longer cell is set as a paragraph
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), ord("α"))},
        "\N{GREEK SMALL LETTER OMICRON}": "o",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "-": "-{}",  # two in a row would become a dash
        "[": "{[}",  # either would belong to the line break before it
        "*": "{*}",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "²": "$^2$",
        "∞": r"$\infty$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        DOUBT_MARK: r"$^\dagger$",
        ABSENT: "--",
    }
)


def as_csv(table: PageTable) -> str:
    """Unrounded, with each standard error and each mark of doubt in a column of its own."""
    parts = []
    for column in _with_remarks(table):
        cells = [unmarked(cell) for cell in column.cells]
        parts.append(pd.Series(column.values or cells, name=column.heading))
        if column.errors:
            parts.append(pd.Series(column.errors, name=f"{column.heading} SE"))
        if any(column.doubted):
            parts.append(pd.Series(column.doubted, name=f"{column.heading} doubtful"))
    frame = pd.concat(parts, axis=1)
    repeats = frame.columns.to_series().groupby(level=0).cumcount()
    frame.columns = [f"{name} {n + 1}" if n else name for name, n in repeats.items()]
    return table_text(frame)


def as_markdown(table: PageTable) -> str:
    columns = _with_remarks(table)
    headings, *rows = _rows(columns, _markdown)
    sides = ["left" if column.is_text else "right" for column in columns]
    grid = tabulate(rows, headings, "pipe", disable_numparse=True, colalign=sides)
    title, *notes = (_markdown(quoted(text)) for text in (table.title, *table.notes))
    return "\n\n".join([*[f"**{title}**"] * bool(title), grid, *notes]) + "\n"


def as_latex(table: PageTable) -> str:
    """A tabular for booktabs. Remarks are sentences, too long for a printed page."""
    columns = table.filled
    sides = "".join(map(_latex_side, columns))
    headings, *rows = (" & ".join(row) + r" \\" for row in _rows(columns, _latex))
    comments = [f"% {one_line(quoted(text))}" for text in (table.title, *table.notes) if text]
    grid = [r"\toprule", headings, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*comments, rf"\begin{{tabular}}{{{sides}}}", *grid, r"\end{tabular}", ""])


def write_markdown(path: Path, comparison: pd.DataFrame) -> None:
    path.write_bytes(as_markdown(_every_method(comparison)).encode())


def write_latex(path: Path, comparison: pd.DataFrame) -> None:
    path.write_bytes(as_latex(_every_method(comparison)).encode())


def _every_method(comparison: pd.DataFrame) -> PageTable:
    rows = COMPARISON.typed(comparison)
    columns = [
        texts("Method", map(_label, rows.to_dict("records"))),
        texts("Model", rows["model"]),
        numbers("Rank", rows["rank"], integer),
        numbers("elpd", rows["elpd"], 2),
        numbers("Diff.", rows["elpd_diff"], 2),
        numbers("SE diff.", rows["se_diff"], small),
        numbers("P(worse)", rows["p_worse"].where(rows["rank"] > 1), probability),
        numbers("Weight", rows["weight"], small),
    ]
    return PageTable("", columns, list(rows["verdict"]), remark_title="Verdict")


def _label(row: dict) -> str:
    own = f": {METHODS[row['estimator']].label}" if row["method"] == MIXED.name else ""
    return METHODS[row["method"]].label + own + " (partial)" * bool(row.get("partial"))


def _with_remarks(table: PageTable) -> list[PageColumn]:
    return table.filled + [texts(table.remark_title, table.remarks)] * any(table.remarks)


def _rows(columns: list[PageColumn], escape: Callable[[str], str]) -> list[tuple[str, ...]]:
    """The headings, and then the cells."""
    escaped = ([escape(unmarked(text)) for text in (c.heading, *c.shown)] for c in columns)
    return list(zip(*escaped, strict=True))


def _latex_side(column: PageColumn) -> str:
    if not column.is_text:
        return "r"
    return "l" if max(map(len, column.cells)) <= _MAX_UNBROKEN else r"p{0.35\linewidth}"


def _latex(text: str) -> str:
    return one_line(text).translate(_LATEX)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$~&^@]", r"\\\g<0>", one_line(text))
