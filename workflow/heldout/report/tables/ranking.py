"""Tables that rank the models by elpd."""

import math
from dataclasses import replace
from functools import partial

from heldout.criteria.compare import Z_THRESHOLD, paired_difference
from heldout.criteria.verdicts import Comparison
from heldout.report import doubts
from heldout.report.tables.table import (
    PageColumn,
    PageTable,
    doubt_notes,
    numbers,
    signed,
    texts,
    with_doubts,
    with_errors,
)
from heldout.report.text import difference, probability, shortened, small
from heldout.report.view import RunView
from heldout.results.comparison import MIXED, PSIS, WAIC, Method
from heldout.results.wording import claim, with_caution

_MAX_PAIRED = 10  # models, of which a wider table could not be read
_MAX_HEADING = 14  # columns
_LIKELY = 0.8  # a P(worse) from which a reader expects the verdict "worse"


def comparison(results: RunView, method: Method) -> PageTable:
    rows, judged = results.standings(method), results.judged(method)
    behind = rows[["elpd_diff", "se_diff", "mcse_diff", "z", "p_worse"]].where(rows["rank"] > 1)
    write = partial(difference, decimals=judged.decimals)
    found = doubts.of_total(results, method)
    own = [bool(found[name]) for name in rows.index]
    leaks = [results.records[name].leak for name in rows.index]
    columns = [
        texts("Model", rows.index),
        *[texts("By", (method.of(results.records[n]).label for n in rows.index))]
        * (method is MIXED),
        with_doubts(numbers("elpd", rows["elpd"], write), own),
        *[numbers("Leak", leaks, signed, "within elpd")] * bool(results.leaking),
        with_doubts(
            numbers("Difference", behind["elpd_diff"], write, "from the best"),
            [doubted or own[0] for doubted in own],
        ),
        numbers("SE", behind["se_diff"], write, "of difference"),
        numbers("MC error", behind["mcse_diff"], small, "of difference"),
        numbers("z", behind["z"], 1),
        numbers("P(worse)", behind["p_worse"], probability),
    ]
    if len(judged.ranked) > 1:
        columns.append(numbers("Weight", rows["weight"], small, "stacking"))
        columns.append(numbers("Weight", rows["pseudo_bma"], small, "pseudo-BMA+"))
    else:
        columns.append(numbers("SE", rows["se"], write))
        if method.refits:
            columns.append(numbers("MC error", results.criteria["mcse_exact"], small))
    verdicts, notes = _verdicts(judged)
    if any(row.p_worse >= _LIKELY for row in judged.close):
        notes.append(
            f"A difference counts only beyond {Z_THRESHOLD} SE, where P(worse) is above 0.977. A "
            "lower P(worse) is a hint, since the normal approximation behind it is rough."
        )
    notes += [results.waic_caveat] if method is WAIC and results.waic_caveat else []
    notes += doubt_notes({"elpd": doubts.reasons(results, found, rows.index[rows["elpd"].notna()])})
    title = f"{'Ranking' if len(rows) > 1 else 'Total'} by {method.label}"
    title += " (partial)" * bool(results.run.partial)
    return PageTable(title, columns, verdicts if len(rows) > 1 else [], notes, "Verdict")


def _verdicts(judged: Comparison) -> tuple[list[str], list[str]]:
    """The verdicts, and a note that takes over the reservations which all of them share."""
    reasons = [judged.verdict(row).reservations for row in judged.standings]
    ranked = reasons[: len(judged.ranked)]
    shared = [r for r in reasons[0] if len(ranked) > 1 and all(r in own for own in ranked)]
    verdicts = [
        with_caution(claim(judged, row), [reason for reason in own if reason not in shared])
        for row, own in zip(judged.standings, reasons, strict=True)
    ]
    return verdicts, [f"Treat every verdict with caution: {'; '.join(shared)}."] if shared else []


def other_comparisons(results: RunView) -> list[PageTable]:
    others = [m for m in (PSIS, WAIC) if m is not results.method and len(results.models) > 1]
    return [comparison(results, method) for method in others]


def pairwise(results: RunView) -> PageTable:
    models = results.ranked[:_MAX_PAIRED]
    order = results.scores(models[0]).index
    scores = [results.scores(name).reindex(order).to_numpy() for name in models]
    write = partial(difference, decimals=results.decimals)
    found = doubts.of_total(results, results.method)

    def against(place: int) -> PageColumn:
        pairs = [(math.nan, math.nan)] * place + [
            paired_difference(own, scores[place], results.task.lags) for own in scores[place + 1 :]
        ]
        title = shortened(models[place], _MAX_HEADING)
        column = numbers(f"{place + 1}. {title}", [value for value, _ in pairs], write)
        column = with_errors(column, [error for _, error in pairs], write)
        column = with_doubts(column, [found[name] or found[models[place]] for name in models[1:]])
        return replace(column, best=[abs(value) > Z_THRESHOLD * error for value, error in pairs])

    names = texts("Model", (f"{place}. {name}" for place, name in enumerate(models[1:], 2)))
    notes = [
        f"Bold marks a difference beyond {Z_THRESHOLD} SE. Among many pairs, a few are by chance."
        + f" The best {len(models)} models are shown." * (len(models) < len(results.ranked)),
        *doubt_notes({"elpd": doubts.reasons(results, found, models)}),
    ]
    title = "Every pair: the elpd of the row's model minus that of the column's, ± SE"
    return PageTable(title, [names, *map(against, range(len(models) - 1))], notes=notes)
