"""Change a results folder, and read the page that is made from it."""

import json
import re
from html import unescape
from pathlib import Path

from heldout.report import checks
from heldout.report.page import write_report
from heldout.report.text import unmarked
from heldout.report.view import RunView
from heldout.results.tables import read_table, write_table


def page_of(folder: Path) -> str:
    write_report(RunView(folder), folder / "report.html", folder / "figures")
    return (folder / "report.html").read_text(encoding="utf-8")


def edit_record(folder: Path, model: str, change) -> None:
    run = json.loads((folder / "run.json").read_text())
    change(run["models"][model])
    (folder / "run.json").write_text(json.dumps(run))


def prose(page: str) -> str:
    """What a reader sees or hears, alt texts too."""
    body = page.partition("<body>")[2].partition("<script")[0]
    body = re.sub(r'<svg [^>]*aria-label="([^"]*)">.*?</svg>', r"\1", body, flags=re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]*>", " ", re.sub("</?var>", "", body))).split())


def cells(table, title: str) -> list[str]:
    return next(column.cells for column in table.columns if column.title == title)


def edit(folder: Path, name: str, change) -> None:
    write_table(folder / name, change(read_table(folder / name)))


def findings(folder: Path, topic: str) -> str:
    found = checks.checks(RunView(folder))
    return unmarked(" ".join(line for c in found if c.topic == topic for line in c.findings))
