"""The result as plain text, for the end of a run."""

from functools import partial

import pandas as pd
from rich.cells import cell_len

from heldout.report import doubts
from heldout.report.checks import checks
from heldout.report.text import counted, difference, number, shortened, small, unmarked, wrapped
from heldout.report.view import RunView
from heldout.results.comparison import MIXED, PSIS, WAIC, Method

_COLUMNS = 99  # fits a window of 100
_DOUBTED = "*"
_MAX_FINDINGS = 3  # of one warning, so that the table stays on the screen
# Our own symbols, for terminals and log files that are not UTF-8.
_ASCII = str.maketrans({"−": "-", "–": "-", "∞": "inf"})
_wrapped = partial(wrapped, columns=_COLUMNS)


def summary(results: RunView) -> str:
    """The final table, the answer and any serious warnings."""
    task = f"{results.task.description} ({counted(results.n, results.unit)})"
    lines = _wrapped(f"elpd by {results.method.label}, {task}. Higher is better.")
    if results.method is MIXED:
        lines += _wrapped(f"{unmarked(results.by_method)}.")
    if results.run.partial:
        lines = ["PARTIAL RESULTS of a run that has not finished", *lines]
    lines += ["", *_table(results), ""]
    if results.waic_caveat:
        lines += [*_wrapped(results.waic_caveat), ""]
    lines += _wrapped(results.run.headline)
    for check in checks(results):
        if check.serious:
            findings = check.findings[:_MAX_FINDINGS]
            if more := len(check.findings) - len(findings):
                findings.append(f"And {more} more: see the report.")
            words = unmarked(" ".join([*findings, check.affects, check.advice]))
            lines += _wrapped(f"Warning ({check.topic}): {words}", indent="  ")
    return "\n".join(lines)


def _table(results: RunView) -> list[str]:
    main, criteria, decimals = results.main, results.criteria, results.decimals
    write = partial(difference, decimals=decimals)

    def totals(values: pd.Series, method: Method) -> list[str]:
        marks = (_DOUBTED if own else "" for own in doubts.of_total(results, method).values())
        return [write(v) + mark * pd.notna(v) for v, mark in zip(values, marks, strict=True)]

    columns = {"elpd": totals(main["elpd"], results.method), "SE": list(map(write, main["se"]))}
    if results.method.refits:
        columns["MC error"] = [small(value) for value in criteria["mcse_exact"]]
    if results.leaking:
        columns["leak"] = [number(results.records[name].leak, 2) for name in main.index]
    if len(main) > 1:
        columns["diff"] = list(map(write, main["elpd_diff"]))
        columns["SE diff"] = list(map(write, main["se_diff"]))
        columns["weight"] = [small(value) for value in main["weight"]]
    if results.method.refits:
        columns["PSIS"] = totals(criteria["elpd_psis"], PSIS)
    columns["WAIC"] = totals(criteria["elpd_waic"], WAIC)

    rows = [""] * (len(main) + 1)
    for title, values in columns.items():
        cells = [title, *(value.translate(_ASCII) for value in values)]
        if any(cell.endswith(_DOUBTED) for cell in cells):
            cells = [cell if cell.endswith(_DOUBTED) else f"{cell} " for cell in cells]
        size = max(map(len, cells)) + 2
        rows = [row + cell.rjust(size) for row, cell in zip(rows, cells, strict=True)]
    names = ["model", *(shortened(name, _COLUMNS - len(rows[0])) for name in results.models)]
    size = max(map(cell_len, names))
    lines = [n + " " * (size - cell_len(n)) + row for n, row in zip(names, rows, strict=True)]
    legend = [f"{_DOUBTED} Doubtful; the report says why."] * any(_DOUBTED in row for row in rows)
    return [line.rstrip() for line in lines] + legend
