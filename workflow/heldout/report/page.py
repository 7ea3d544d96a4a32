"""Write the report: one self-contained page, and its figures as files."""

import base64
from pathlib import Path

import jinja2

from heldout.core.files import replacing
from heldout.report import checks, figures, methods, tables, text
from heldout.report.drawing.svg import svg_file
from heldout.report.figures.plot import MAX_PANELS, Plot
from heldout.report.view import RunView
from heldout.results import wording


def write_report(results: RunView, page: Path, figure_folder: Path) -> list[Path]:
    """Write the page, and the figures whose paths are returned. Nothing is deleted."""
    plots = figures.page_figures(results)
    html = _render(results, plots)
    files = {
        figure_folder / f"{stem}.svg": svg_file(plot.chart, text.quoted(plot.title))
        for part in plots.values()
        for stem, plot in part.items()
    }
    for path, content in (files | {page: html}).items():
        with replacing(path) as partial:
            partial.write_bytes(content.encode())
    return list(files)


def _data_uri(plot: Plot) -> str:
    svg = svg_file(plot.chart, "")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _render(results: RunView, plots: dict[str, dict[str, Plot]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_uri=_data_uri, counted=text.counted, listing=text.listing)
    found = checks.checks(results)
    paragraph = methods.paragraph(results, found)
    answer, reasons = wording.answer(results.judged(results.method))
    return text.unmarked(
        environment.get_template("report.html").render(
            answer=answer,
            caution=wording.with_caution("", reasons),
            results=results,
            checks=found,
            next_steps=checks.next_steps(results, found),
            tables=tables,
            plots=plots,
            max_panels=MAX_PANELS,
            methods=paragraph,
            references=methods.references(paragraph),
        )
    )
