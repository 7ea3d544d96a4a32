"""Tables of the parameters."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from heldout.fit.convergence import MAX_RHAT, MIN_ESS
from heldout.report import doubts, parameters
from heldout.report.tables.table import (
    PageTable,
    doubt_notes,
    numbers,
    signed,
    texts,
    with_doubts,
)
from heldout.report.text import beside, integer, named
from heldout.report.view import RunView

_MAX_ROWS = 100  # parameters.csv has the rest
_FOLDS_NAMED = 3  # for each parameter


def _joined(variable: str, elements: list[dict]) -> dict:
    """One row for a long variable."""

    def over(column: str, statistic: Callable) -> float:
        return float(statistic([row[column] for row in elements]))

    return {
        "label": f"{variable} ({integer(len(elements))} values)",
        "low": over("mean", np.min),
        "high": over("mean", np.max),
        "sd": over("sd", np.median),
        "rhat": over("rhat", np.max),
        **{column: over(column, np.min) for column in ("ess_bulk", "ess_tail")},
    }


def summaries(results: RunView, model: str) -> PageTable:
    table = parameters.labelled(results.parameters[model])
    every: list[dict] = []
    for variable, own in groupby(table.to_dict("records"), itemgetter("variable")):
        first, *others = own
        elements = [row for row in (first, *others) if row["sd"] != 0]
        every += [_joined(variable, [first, *others])] if first["long"] else elements
    rows = pd.DataFrame(every[:_MAX_ROWS], columns=[*table, "low", "high"])
    long, unmixed = rows["low"].notna(), ~(rows["rhat"] <= MAX_RHAT)
    slow = {column: ~(rows[column] >= MIN_ESS) for column in ("ess_bulk", "ess_tail")}
    unconverged = "".join(doubts.of_fit(results)[model])
    columns = [texts("Parameter", rows["label"])]
    for title, column in (("Mean", "mean"), ("SD", "sd"), ("5%", "lower"), ("95%", "upper")):
        cells = list(map(beside, rows[column], rows["sd"]))
        if column == "mean":
            spans = zip(rows["low"], rows["high"], rows["sd"], strict=True)
            ends = [f"{beside(low, sd)} to {beside(high, sd)}" for low, high, sd in spans]
            cells = list(pd.Series(ends, rows.index).where(long, cells))
        written = replace(numbers(title, rows[column], 0), cells=cells)
        columns.append(with_doubts(written, [unconverged] * len(rows)))
    columns += [
        with_doubts(numbers("R-hat", rows["rhat"], 3), unmixed),
        with_doubts(numbers("Bulk ESS", rows["ess_bulk"], integer), slow["ess_bulk"]),
        with_doubts(numbers("Tail ESS", rows["ess_tail"], integer), slow["ess_tail"]),
    ]
    notes = doubt_notes(
        {
            "R-hat": f"above the limit of {MAX_RHAT}" * bool(unmixed.any()),
            "ESS": f"below the limit of {MIN_ESS}" * any(map(any, slow.values())),
            "Estimates": unconverged,
        }
    )
    if long.any():
        notes.append(
            "A long variable is given by the range of its means, its median SD, and its worst "
            "R-hat and ESS. parameters.csv has every element."
        )
    if len(every) > len(rows):
        notes.append(f"The first {len(rows)} rows are shown. parameters.csv has the rest.")
    return PageTable(f"Parameters of {named(model)}", columns, notes=notes)


def shifts(results: RunView, model: str) -> PageTable:
    found = parameters.shifts(results, model)
    columns = [texts("Parameter", found)]
    for place in range(min(_FOLDS_NAMED, *map(len, found.values()))):
        rows = [table.iloc[place] for table in found.values()]
        units = [] if results.scheme.interleaved else [row["unit"] for row in rows]
        order = ("Most", "Second", "Third")[place]
        columns += [
            texts(order, (parameters.fold_name(results, row) for row in rows), units),
            numbers("Shift", (row["shift"] for row in rows), signed, order.lower()),
        ]
    notes = []
    if (results.pointwise[model]["status"] != "ok").any():
        notes.append(
            "A fold with neither a sound refit nor a low Pareto k is left out, though it may be "
            "the one that matters most."
        )
    if unconverged := "".join(doubts.of_fit(results)[model]):
        columns = [c if c.is_text else with_doubts(c, [True] * len(found)) for c in columns]
        notes += doubt_notes({"Shifts": unconverged})
    title = f"What moves each parameter of {named(model)} when held out, in posterior sds"
    return PageTable(title, columns, notes=notes)
