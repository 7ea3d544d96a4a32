"""A run as a notebook shows it: the verdict, the table and the main figure, from the report."""

import base64
import io
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from heldout.report import tables, text
from heldout.report.checks import checks
from heldout.report.drawing.svg import svg_file
from heldout.report.figures import OF_MODEL, OF_RUN
from heldout.report.tables.table import PageTable
from heldout.report.view import RunView

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_AN_INCH = 110


def as_html(results: RunView, report: str) -> str:
    table = tables.comparison(results, results.method)
    warnings = [
        f"Warning ({check.topic}): {' '.join(check.findings)}"
        for check in checks(results)
        if check.serious
    ]
    task = f"The task was {results.task.description}. A higher elpd is better. Report: {report}"
    parts = [
        f"<p><strong>{escape(results.run.headline)}</strong></p>",
        *(f"<p>{escape(warning)}</p>" for warning in warnings),
        _table(table),
        _figure(results),
        f"<p>{escape(task)}</p>",
    ]
    # These classes keep MathJax from reading a name between dollar signs.
    return text.unmarked(f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>')


def _table(table: PageTable) -> str:
    head = "".join(f"<th>{escape(column.heading)}</th>" for column in table.filled)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
        for row in zip(*(column.shown for column in table.filled), strict=True)
    )
    caption = f"<caption>{escape(table.title)}</caption>"
    notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in table.notes)
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}"


def _figure(results: RunView) -> str:
    plot = OF_RUN["differences"](results) or OF_MODEL["pointwise"](results, results.models[0])
    if plot is None:
        return ""
    svg = base64.b64encode(svg_file(plot.chart, text.quoted(plot.title)).encode()).decode()
    image = f'<img src="data:image/svg+xml;base64,{svg}" alt="{escape(plot.finding)}">'
    return f"{image}<p><small>{escape(plot.caption)}</small></p>"


def displayable(figure: "Figure") -> "Figure":
    """Until pyplot has been used, IPython would show a figure as a line of text."""
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def _png(figure: "Figure") -> bytes:
    figure.savefig(image := io.BytesIO(), format="png", dpi=_DOTS_AN_INCH)
    return image.getvalue()
