"""Tables of every criterion."""

from functools import partial

import pandas as pd

from heldout.report import doubts
from heldout.report.tables.table import (
    PageColumn,
    PageTable,
    doubt_notes,
    in_own_units,
    numbers,
    texts,
    with_best,
    with_doubts,
    with_errors,
)
from heldout.report.text import integer, small
from heldout.report.view import RunView
from heldout.results.comparison import MIXED, PSIS, WAIC, Method
from heldout.results.mean_scores import MSE, OF_ANY_RESPONSE, OF_BINARY_RESPONSE, R2, Criterion


def _methods(results: RunView) -> dict[Method, str]:
    """Each with the ending of its columns in criteria.csv."""
    own = {results.method: "exact"} if results.method.refits else {}
    return own | {PSIS: "psis", WAIC: "waic"}


def _label(results: RunView, method: Method) -> str:
    """Where the methods are mixed, what gave the figures of the models that were refitted."""
    own = (method.of(record) for record in results.records.values())
    return " or ".join(sorted({each.label for each in own if each.refits == method.refits}))


def _doubted(results: RunView, column: PageColumn, method: Method) -> PageColumn:
    return with_doubts(column, doubts.of_total(results, method).values())


def _reasons(results: RunView, *methods: Method) -> dict[str, str]:
    reasons = {}
    for method in methods:
        shown = results.criteria[method.column].dropna().index
        found = doubts.of_total(results, method)
        reasons[_label(results, method)] = doubts.reasons(results, found, shown)
    return reasons


def log_scores(results: RunView) -> PageTable:
    table, decimals, methods = results.criteria, results.decimals, _methods(results)

    def total(title: str, column: str, error: str, hint: str) -> PageColumn:
        values = with_best(numbers(title, table[column], decimals, hint), highest=True)
        return with_errors(values, table[error], partial(small, decimals=decimals))

    columns = [texts("Model", table.index)]
    for method, ending in methods.items():
        hint = "held out" if method.refits else "approximate"
        hint = "another task" if method is WAIC and results.waic_caveat else hint
        column = total(_label(results, method), method.column, f"se_{ending}", hint)
        columns.append(_doubted(results, column, method))
        if method.refits:
            columns.append(numbers("MC error", table["mcse_exact"], small))
    unconverged = doubts.of_fit(results)
    columns.append(with_doubts(total("LPPD", "lppd", "se_lppd", "in sample"), unconverged.values()))
    labels = {m.column: _label(results, m) + " total" * m.refits for m in methods} | {
        "lppd": "LPPD"
    }
    notes = results.absences(labels) + [results.waic_caveat] * bool(results.waic_caveat)
    notes += [f"{results.by_method}."] * (results.method is MIXED)
    notes += doubt_notes(
        _reasons(results, *methods) | {"LPPD": doubts.reasons(results, unconverged)}
    )
    return PageTable("Log predictive density in nats, ± SE: higher is better", columns, notes=notes)


def deviances(results: RunView) -> PageTable:
    table = results.criteria
    waic_hint = "another task" if results.waic_caveat else "−2 elpd"
    waic, aic, bic = (
        with_best(numbers(column.upper(), table[column], 1, hint), highest=False)
        for column, hint in (("waic", waic_hint), ("aic", "all rows"), ("bic", "all rows"))
    )
    columns = [texts("Model", table.index), _doubted(results, waic, WAIC), aic, bic]
    notes = results.absences({"waic": "WAIC", "aic": "AIC", "bic": "BIC"})
    if not results.scheme.single_rows and table["aic"].notna().any():
        notes.append("AIC and BIC use all rows, and take no account of the prediction task.")
        if not results.scheme.scores_all and table["waic"].notna().any():
            scored = "the forecasts" if results.scheme.forecasts else "the test set"
            notes.append(f"WAIC covers only {scored}, so it cannot be set against them.")
    notes += _as_above(columns)
    return PageTable("Deviance scale: lower is better", columns, notes=notes)


def _as_above(columns: list[PageColumn]) -> list[str]:
    marked = any(any(column.doubted) for column in columns)
    return doubt_notes({"Doubtful": "it rests on a doubtful total; see the log densities" * marked})


def effective_parameters(results: RunView) -> PageTable:
    table = results.criteria
    columns = [texts("Model", table.index)]
    for method, ending in _methods(results).items():
        column = numbers(_label(results, method), table[f"p_{ending}"], 1)
        columns.append(_doubted(results, column, method))
    columns.append(numbers("Counted", table["n_parameters"], integer))
    note = (
        "Well above the count of free parameters, it points to outliers or a misspecified model."
        if results.scheme.single_rows
        else "Under this scheme it includes the cost of holding out more than one row, so it may "
        "exceed the count of parameters."
    )
    meaning = "It is the LPPD minus the elpd: how much better a model does on data it has seen."
    notes = [f"{meaning} {note}", *_as_above(columns)]
    return PageTable("Effective number of parameters", columns, notes=notes)


def prediction_scores(results: RunView) -> list[PageTable]:
    """Two tables a scale, so that no score stands beside one in other units."""
    rows = results.criteria.dropna(subset=["mse", "mse_cv"], how="all")
    scales = [
        scale or results.records[name].response_expression
        for name, scale in rows["mse_scale"].items()
    ]
    by_scale = rows.groupby(pd.Series(scales, index=rows.index), sort=False)
    return [table for scale, same in by_scale for table in _on_one_scale(results, scale, same)]


def _on_one_scale(results: RunView, scale: str, rows: pd.DataFrame) -> list[PageTable]:
    # For a binary response, CRPS and MSE are the Brier score again.
    binary = rows["brier_cv"].notna().equals(rows["mse_cv"].notna()) and rows["brier_cv"].count()
    criteria: tuple[Criterion, ...] = (*OF_BINARY_RESPONSE, R2) if binary else OF_ANY_RESPONSE
    unconverged = doubts.of_fit(results)
    doubted = [unconverged[name] for name in rows.index]
    scores, differences = [texts("Model", rows.index)], [texts("Model", rows.index)]
    for criterion in criteria:
        paired = results.differences[results.differences["criterion"] == criterion.column]
        paired = paired.set_index("model").reindex(rows.index)
        write, higher = in_own_units(rows[criterion.column]), criterion.higher_is_better
        if higher:  # R² and accuracy are shares
            write = partial(small, decimals=3)
        hint = f"{'higher' if higher else 'lower'} is better"
        column = with_best(
            numbers(criterion.label, rows[criterion.column], write, hint), highest=higher
        )
        scores.append(with_doubts(with_errors(column, paired["se"], write), doubted))
        behind = paired["diff"].where(paired["best"].fillna("") != paired.index)
        column = with_errors(numbers(criterion.label, behind, write), paired["se_diff"], write)
        differences.append(with_doubts(column, doubted))
    in_sample = numbers(MSE.label, rows["mse"], in_own_units(rows["mse"]), "in sample")
    scores.append(with_doubts(with_best(in_sample, highest=False), doubted))
    notes = doubt_notes({"Every score": doubts.reasons(results, unconverged, rows.index)})
    return [
        PageTable(f"Scores of the held-out predictions of {scale}, ± SE", scores, notes=notes),
        PageTable(f"Paired differences from the best by each score of {scale}, ± SE", differences),
    ]
