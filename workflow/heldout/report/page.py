"""Write the report: one self-contained page, and its figures as files."""

import base64
import shutil
from pathlib import Path

import jinja2

from heldout.report import checks, figures, methods, tables, text
from heldout.report.results import Results


def write_report(results: Path) -> None:
    """Write `report.html` and `figures/` from the tables and `run.json` in a results folder."""
    loaded = Results(results)
    plots = figures.draw(loaded)
    page = _render(loaded, plots)
    folder = results / "figures"
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    for part in plots.values():
        for plot in part:
            (folder / f"{plot.name}.svg").write_bytes(plot.svg.encode())
    (results / "report.html").write_bytes(page.encode())


def _data_uri(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _render(results: Results, plots: dict[str, list[figures.Plot]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_uri=_data_uri, counted=text.counted, listing=text.listing)
    found = checks.checks(results)
    paragraph = methods.paragraph(results)
    answer, reasons = text.split_caution(results.run["headline"])
    return environment.get_template("report.html").render(
        answer=answer,
        caution=text.caution(reasons),
        results=results,
        scheme=methods.SCHEMES[results.task["scheme"]],
        checks=found,
        next_steps=checks.next_steps(results, found),
        tables=tables,
        plots=plots,
        most_panels=figures.MAX_PANELS,
        methods=paragraph,
        references=methods.references(paragraph),
    )
