"""Write the report: one self-contained page, and its figures as files."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from heldout.core.files import replacing
from heldout.report import checks, exports, figures, methods, points, tables, text
from heldout.report.drawing.svg import svg_element, svg_file
from heldout.report.figures.plot import MAX_PANELS, Plot
from heldout.report.lookup import Lookup
from heldout.report.tables.table import PageTable
from heldout.report.view import RunView
from heldout.results import wording

_TEMPLATES = Path(__file__).with_name("templates")
_TABLE_FORMATS = {
    "CSV": ("csv", "text/csv", exports.as_csv),
    "LaTeX": ("tex", "application/x-tex", exports.as_latex),
    "Markdown": ("md", "text/markdown", exports.as_markdown),
}
_MAX_FILE_NAME = 60  # characters


def write_report(results: RunView, page: Path, figure_folder: Path) -> list[Path]:
    """Write the page, and the figures whose paths are returned. Nothing is deleted."""
    plots = figures.page_figures(results)
    saved = {
        stem: svg_file(plot.chart, text.quoted(plot.title))
        for part in plots.values()
        for stem, plot in part.items()
    }
    files = {figure_folder / f"{stem}.svg": svg for stem, svg in saved.items()}
    for path, content in (files | {page: _render(results, plots, saved)}).items():
        with replacing(path) as partial:
            partial.write_bytes(content.encode())
    return list(files)


def _data_uri(content: str, kind: str) -> str:
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(content.encode()).decode()}"


def _downloads(table: PageTable) -> list[tuple[str, str, str]]:
    """The label, the file's name and the address of each format."""
    words = re.findall(r"[^\W_]+", re.split("[:,]", table.title)[0].lower())
    stem = "-".join(words)[:_MAX_FILE_NAME]
    return [
        (label, f"{stem}.{suffix}", _data_uri(write(table), kind))
        for label, (suffix, kind, write) in _TABLE_FORMATS.items()
    ]


def _with_names_marked(value: object) -> object:
    """Applied to all that the template writes. An attribute must be `quoted` first."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return Markup(text.with_names_as(str(escape(value)), r"<var>\1</var>"))


def _render(results: RunView, plots: dict[str, dict[str, Plot]], saved: dict[str, str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_with_names_marked,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    lookup, script = Lookup(results), (_TEMPLATES / "lookup.js").read_text("utf-8")
    environment.filters.update(
        counted=text.counted,
        listing=text.listing,
        named=text.named,
        number=text.number,
        quoted=text.quoted,
        downloads=_downloads,
        point=lookup.number_of,
        saved=lambda stem: _data_uri(saved[stem], "image/svg+xml"),
        drawn=lambda p: Markup(svg_element(p.chart, text.quoted(p.finding), lookup.number_of)),
    )
    found = checks.checks(results)
    paragraph = methods.paragraph(results, found)
    answer, reasons = wording.answer(results.judged(results.method))
    return environment.get_template("report.html").render(
        answer=answer,
        caution=wording.with_caution("", reasons),
        results=results,
        checks=found,
        next_steps=checks.next_steps(results, found),
        tables=tables,
        high_k={name: points.high_k(results, name)["pareto_k"] for name in results.pointwise},
        data_columns=points.data_columns(results),
        plots=plots,
        max_panels=MAX_PANELS,
        max_shifted=figures.MAX_SHIFTED,
        methods=paragraph,
        references=methods.references(paragraph),
        lookup=lookup,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
