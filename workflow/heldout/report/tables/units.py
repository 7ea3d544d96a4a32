"""Tables of single units."""

from collections.abc import Sequence

from heldout.report import points
from heldout.report.tables.table import (
    PageColumn,
    PageTable,
    doubt_notes,
    numbers,
    signed,
    texts,
    with_doubts,
)
from heldout.report.text import capitalised, integer, listing, named, shortened
from heldout.report.view import RunView

_MAX_HINT_WIDTH = 18  # a longer name would widen its column of numbers


def _units(results: RunView, labels: Sequence[str]) -> PageColumn:
    return texts(results.unit_heading, labels, labels)


def _unreliable(results: RunView, models: Sequence[str], units: Sequence[str]) -> list[bool]:
    """Whether each model's score of its unit is one that PSIS could not give."""
    pairs = zip(models, units, strict=True)
    return [results.pointwise[model].at[unit, "status"] != "ok" for model, unit in pairs]


def _notes(columns: list[PageColumn]) -> list[str]:
    marked = any(any(column.doubted) for column in columns)
    return doubt_notes({"Doubtful": "Pareto k is too high, or the chains disagree" * marked})


def wins(results: RunView) -> PageTable:
    best, *rivals = results.ranked
    leads = [points.advantage(results, rival) for rival in rivals]
    units = f"{capitalised(results.unit)}s"
    columns = [
        texts("Model", rivals),
        numbers(f"{units} won", [(lead < 0).sum() for lead in leads], integer),
        numbers("Gain", [-lead[lead < 0].sum() for lead in leads], signed, "nats"),
        numbers(f"{units} lost", [(lead > 0).sum() for lead in leads], integer),
        numbers("Loss", [-lead[lead > 0].sum() for lead in leads], signed, "nats"),
    ]
    return PageTable(f"Each model against {named(best)}", columns)


def decisive(results: RunView) -> PageTable:
    lead = points.decisive(results)
    columns = [_units(results, lead.index), numbers("Difference", lead, signed)]
    for name in results.ranked[:2]:
        scores = results.scores(name)[lead.index]
        column = numbers("elpd", scores, 2, shortened(name, _MAX_HINT_WIDTH))
        columns.append(with_doubts(column, _unreliable(results, [name] * len(lead), lead.index)))
    columns.append(texts("Data", points.data_lines(results, list(lead.index))))
    title = f"Where {listing(map(named, results.ranked[:2]))} differ most"
    return PageTable(title, columns, notes=_notes(columns))


def influential(results: RunView) -> PageTable:
    rows = points.influential(results)
    unreliable = _unreliable(results, rows["model"], rows.index)
    columns = [
        _units(results, rows.index),
        with_doubts(numbers("Influence", rows["loss"], 2, "LPPD − elpd"), unreliable),
        with_doubts(numbers("elpd", rows["elpd"], 2), unreliable),
        numbers("Pareto k", rows["pareto_k"], 2),
    ]
    if len(results.contenders) > 1:
        columns.append(texts("Greatest under", rows["model"]))
    columns.append(texts("Data", points.data_lines(results, list(rows.index))))
    whom = results.whom(results.contenders, "any model")
    title = f"The most influential {results.unit}s under {whom}"
    return PageTable(title, columns, notes=_notes(columns))
