"""The report's tables, as text that is ready to show."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from math import isfinite

import pandas as pd

from heldout.criteria.verdicts import Comparison
from heldout.report import points
from heldout.report.calibration import coverage, pit_curve
from heldout.report.text import (
    ABSENT,
    capitalised,
    integer,
    number,
    percent,
    probability,
    shortened,
    significant,
    small,
)
from heldout.report.view import RunView
from heldout.results.comparison import EXACT, MIXED, PSIS, WAIC, Method
from heldout.results.records import DerivedLikelihood
from heldout.results.wording import claim, with_caution

_MAX_HINT_WIDTH = 18  # a longer name would widen its column of numbers
_signed = partial(number, decimals=2, signed=True)
_padded = partial(significant, zeros=True)


@dataclass(frozen=True)
class PageColumn:
    title: str
    cells: list[str]
    hint: str = ""
    is_text: bool = False
    best: list[bool] = field(default_factory=list)


@dataclass(frozen=True)
class PageTable:
    """Columns, of which the first names the rows; a remark is a line of prose under a row."""

    title: str
    columns: list[PageColumn]
    remarks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def filled(self) -> list[PageColumn]:
        return [column for column in self.columns if set(column.cells) - {ABSENT}]


def _names(title: str, names: Iterable[str]) -> PageColumn:
    return PageColumn(title, list(names), is_text=True)


def _numbers(
    title: str, values: Iterable[float], write: Callable[[float], str] | int, hint: str = ""
) -> PageColumn:
    """A column written by a function, or with a number of decimals."""
    cells = [number(value, write) if isinstance(write, int) else write(value) for value in values]
    return PageColumn(title, cells, hint)


def _marked(column: PageColumn, scores: pd.Series) -> PageColumn:
    """Mark the highest score. A winner among some of the models would read as the winner of all."""
    contested = len(scores) > 1 and scores.notna().all()
    return replace(column, best=list(scores == scores.max())) if contested else column


def comparison(results: RunView, method: Method) -> PageTable:
    rows, decimals = results.standings(method), results.decimals
    behind = rows[["elpd_diff", "se_diff", "mcse_diff", "z", "p_worse"]].where(rows["rank"] > 1)
    columns = [
        _names("Model", rows.index),
        *[PageColumn("By", [method.of(results.records[n]).label for n in rows.index])]
        * (method is MIXED),
        _numbers("elpd", rows["elpd"], decimals),
        *_leaks(results, rows.index),
        _numbers("Difference", behind["elpd_diff"], decimals, "from the best"),
        _numbers("SE", behind["se_diff"], lambda se: small(se, decimals), "of difference"),
        _numbers("MC error", behind["mcse_diff"], small, "of difference"),
        _numbers("z", behind["z"], 1),
        _numbers("P(worse)", behind["p_worse"], probability),
    ]
    if len(rows) > 1:
        columns.append(_numbers("Weight", rows["weight"], small, "stacking"))
    else:
        columns.append(_numbers("SE", rows["se"], decimals))
        if method.refits:
            columns.append(_numbers("MC error", results.criteria["mcse_exact"], small))
    verdicts, notes = _verdicts(results.judged(method))
    notes += [results.waic_caveat] if method is WAIC and results.waic_caveat else []
    title = f"{'Ranking' if len(rows) > 1 else 'Total'} by {method.label}"
    return PageTable(title, columns, verdicts, notes)


def _leaks(results: RunView, models: Iterable[str]) -> list[PageColumn]:
    leaks = [results.records[name].leak for name in models]
    return [_numbers("Leak", leaks, _signed, "within elpd")] * bool(results.leaking)


def _verdicts(judged: Comparison) -> tuple[list[str], list[str]]:
    """The verdicts, and a note that takes over the reservations which all of them share."""
    reasons = [judged.verdict(row).reservations for row in judged.standings]
    shared = [r for r in reasons[0] if len(reasons) > 1 and all(r in own for own in reasons)]
    verdicts = [
        with_caution(claim(judged, row), [reason for reason in own if reason not in shared])
        for row, own in zip(judged.standings, reasons, strict=True)
    ]
    return verdicts, [f"Treat every verdict with caution: {'; '.join(shared)}."] if shared else []


def other_comparisons(results: RunView) -> list[PageTable]:
    others = [m for m in (PSIS, WAIC) if m is not results.method and len(results.models) > 1]
    return [comparison(results, method) for method in others]


def _with_refits(results: RunView) -> str:
    """What gave the figures of the models that were refitted."""
    methods = (results.method.of(record) for record in results.records.values())
    return " or ".join(sorted({method.label for method in methods if method.refits}))


def log_scores(results: RunView) -> PageTable:
    table, decimals = results.criteria, results.decimals

    def total(title: str, column: str, error: str, hint: str) -> PageColumn:
        cells = [
            number(value, decimals) + (f" ± {small(se, decimals)}" if isfinite(value + se) else "")
            for value, se in zip(table[column], table[error], strict=True)
        ]
        return _marked(PageColumn(title, cells, hint), table[column])

    columns = [_names("Model", table.index)]
    notes = results.absences({"elpd_psis": "PSIS", "elpd_waic": "WAIC", "lppd": "LPPD"})
    if results.method.refits:
        columns += [
            total(_with_refits(results), "elpd_exact", "se_exact", "held out"),
            _numbers("MC error", table["mcse_exact"], small),
        ]
        notes = results.absences({"elpd_exact": f"{_with_refits(results)} total"}) + notes
        notes += [f"{results.by_method}."] * (results.method is MIXED)
    waic_hint = "another task" if results.waic_caveat else "approximate"
    columns += [
        total("PSIS", "elpd_psis", "se_psis", "approximate"),
        total("WAIC", "elpd_waic", "se_waic", waic_hint),
        total("LPPD", "lppd", "se_lppd", "in sample"),
    ]
    notes += [results.waic_caveat] if results.waic_caveat else []
    return PageTable("Log predictive density in nats, ± SE: higher is better", columns, notes=notes)


def _lowest(title: str, values: pd.Series, write: Callable[[float], str], hint: str) -> PageColumn:
    return _marked(_numbers(title, values, write, hint), -values)


def deviances(results: RunView) -> PageTable:
    table = results.criteria
    waic_hint = "another task" if results.waic_caveat else "−2 elpd"
    columns = [
        _names("Model", table.index),
        _lowest("WAIC", table["waic"], number, waic_hint),
        _lowest("AIC", table["aic"], number, "all rows"),
        _lowest("BIC", table["bic"], number, "all rows"),
    ]
    notes = results.absences({"waic": "WAIC", "aic": "AIC", "bic": "BIC"})
    if not results.scheme.single_rows and table["aic"].notna().any():
        notes.append("AIC and BIC use all rows, and take no account of the prediction task.")
        if not results.scheme.scores_all and table["waic"].notna().any():
            scored = "the forecasts" if results.scheme.forecasts else "the test set"
            notes.append(f"WAIC covers only {scored}, so it cannot be set against them.")
    return PageTable("Deviance scale: lower is better", columns, notes=notes)


def squared_errors(results: RunView) -> list[PageTable]:
    """One table a scale, so that no MSE stands beside one in other units."""
    rows = results.criteria.dropna(subset=["mse", "mse_cv"], how="all")
    scales = [
        scale or results.records[name].response_expression
        for name, scale in rows["mse_scale"].items()
    ]
    return [
        PageTable(
            f"Mean squared error of {scale}: lower is better",
            [
                _names("Model", same.index),
                _lowest("MSE", same["mse_cv"], _padded, "held out"),
                _lowest("MSE", same["mse"], _padded, "in sample"),
            ],
        )
        for scale, same in rows.groupby(pd.Series(scales, index=rows.index), sort=False)
    ]


def effective_parameters(results: RunView) -> PageTable:
    table = results.criteria
    columns = [_names("Model", table.index)]
    if results.method.refits:
        columns.append(_numbers(_with_refits(results), table["p_exact"], 1))
    columns += [
        _numbers("PSIS", table["p_psis"], 1),
        _numbers("WAIC", table["p_waic"], 1),
        _numbers("Counted", table["n_parameters"], integer),
    ]
    return PageTable("Effective number of parameters", columns)


def wins(results: RunView) -> PageTable:
    best, *rivals = results.ranked
    leads = [points.advantage(results, rival) for rival in rivals]
    units = f"{capitalised(results.unit)}s"
    columns = [
        _names("Model", rivals),
        _numbers(f"{units} won", [(lead < 0).sum() for lead in leads], integer),
        _numbers("Gain", [-lead[lead < 0].sum() for lead in leads], _signed, "nats"),
        _numbers(f"{units} lost", [(lead > 0).sum() for lead in leads], integer),
        _numbers("Loss", [-lead[lead > 0].sum() for lead in leads], _signed, "nats"),
    ]
    return PageTable(f"Each model against {best}", columns)


def decisive(results: RunView) -> PageTable:
    best, second = results.ranked[:2]
    lead = points.decisive(results)
    columns = [
        _names(capitalised(results.unit), lead.index),
        _numbers("Difference", lead, _signed),
        _numbers("elpd", results.scores(best)[lead.index], 2, shortened(best, _MAX_HINT_WIDTH)),
        _numbers("elpd", results.scores(second)[lead.index], 2, shortened(second, _MAX_HINT_WIDTH)),
    ]
    remarks = [points.data_values(results, unit) for unit in lead.index]
    return PageTable(f"Where {best} and {second} differ most", columns, remarks)


def influential(results: RunView) -> PageTable:
    rows = points.influential(results)
    columns = [
        _names(capitalised(results.unit), rows.index),
        _numbers("Influence", rows["loss"], 2, "LPPD − elpd"),
        _numbers("elpd", rows["elpd"], 2),
        _numbers("Pareto k", rows["pareto_k"], 2),
    ]
    if len(results.models) > 1:
        columns.append(_names("Greatest under", rows["model"]))
    remarks = [points.data_values(results, unit) for unit in rows.index]
    return PageTable(f"The most influential {results.unit}s", columns, remarks)


def approximation_errors(results: RunView) -> PageTable:
    refits = [points.refitted(results, name) for name in results.models]

    def gap(title: str, column: str, hint: str = "− refit") -> PageColumn:
        # A sum that skipped an empty value would cover fewer units than the table says.
        sums = [(t[column] - t["elpd_exact"]).sum(skipna=False, min_count=1) for t in refits]
        return _numbers(title, sums, _signed, hint)

    columns = [
        _names("Model", results.models),
        _numbers(f"{capitalised(results.unit)}s", map(len, refits), integer, "refitted"),
        gap("PSIS", "elpd_psis"),
        gap("WAIC", "elpd_waic", "another task" if results.waic_caveat else "− refit"),
        gap("Plain refit", "elpd_plain"),
    ]
    if results.method is EXACT:
        columns.append(_numbers("MC error", results.criteria["mcse_exact"], small, "of the refits"))
    notes = [
        "Above zero is too optimistic. A plain refit takes the log of the mean held-out "
        "likelihood over the same refit's draws, without bridge sampling. "
        "Gaps as small as the Monte Carlo error mean nothing."
    ]
    notes += [results.waic_caveat] if results.waic_caveat else []
    title = f"Distance from the refit estimate in nats, summed over the refitted {results.unit}s"
    return PageTable(title, columns, notes=notes)


def pareto_k(results: RunView) -> PageTable:
    ks = [table["pareto_k"] for table in results.pointwise.values()]
    columns = [
        _names("Model", results.models),
        _numbers("Threshold", [r.k_threshold for r in results.records.values()], 2),
        _numbers("Too high", results.criteria["n_high_k"], integer, f"{results.unit}s"),
        _numbers("Largest k", [k.max() for k in ks], 2),
    ]
    if any(k.isna().any() for k in ks):
        columns.append(_numbers("No k", [k.isna().sum() for k in ks], integer, f"{results.unit}s"))
    return PageTable("Reliability of PSIS", columns)


def calibration(results: RunView) -> PageTable:
    tables = results.predictions.values()
    curves = [pit_curve(table["pit"]) for table in tables]
    bands = [ABSENT if c is None else "inside" if c.inside else "outside" for c in curves]
    columns = [
        _names("Model", results.predictions),
        _numbers("Coverage", [coverage(table, "_cv") for table in tables], percent, "held out"),
        _numbers("Coverage", [coverage(table, "") for table in tables], percent, "in sample"),
        PageColumn("PIT curve", bands, "95% band"),
    ]
    notes = ["Intervals for a discrete response hold more than their nominal share."]
    return PageTable("Observed values inside their central 90% interval", columns, notes=notes)


def full_fits(results: RunView) -> PageTable:
    fits = pd.DataFrame([record.fit for record in results.records.values()])
    columns = [
        _names("Model", results.models),
        _numbers("Chains", fits["chains"], integer),
        _numbers("Draws", fits["draws"], integer),
        _numbers("R-hat", fits["max_rhat"].astype(float), 3, "largest"),
        _numbers("Bulk ESS", fits["min_ess_bulk"], integer, "least"),
        _numbers("Tail ESS", fits["min_ess_tail"], integer, "least"),
        _numbers("Divergent", fits["divergences"], integer),
        _numbers("Tree depth", fits["max_treedepth_hits"], integer, "at the limit"),
    ]
    return PageTable("Full fits", columns, ["; ".join(problems) for problems in fits["problems"]])


def folds(results: RunView) -> PageTable:
    refits = {
        name: record.refits
        for name, record in results.records.items()
        if record.refits and results.criteria.at[name, "n_refit"]
    }
    tables = [results.pointwise[name] for name in refits]
    costs = refits.values()
    failed = [(table["status"] == "failed").sum() for table in tables]
    if results.scheme.shares_refits:
        divergent, scope = [t["divergences"].max() for t in tables], f"most for a {results.unit}"
    else:
        divergent, scope = [t["divergences"].sum(min_count=1) for t in tables], "in all"
    columns = [
        _names("Model", refits),
        _numbers("Failed", failed, integer, f"{results.unit}s"),
        _numbers("R-hat", [table["rhat"].max() for table in tables], 3, "largest"),
        _numbers("ESS", [table["ess"].min() for table in tables], integer, "least"),
        _numbers("Divergent", divergent, integer, scope),
        _numbers("Runs", [cost.runs for cost in costs], integer, "in all"),
        _numbers("Intermediate", [cost.intermediate for cost in costs], integer, "posteriors"),
        _numbers("Cold checks", [cost.cold_checks for cost in costs], integer),
        _numbers("Draws", [cost.draws for cost in costs], integer),
    ]
    notes = [
        "Refits are short and many, so their worst R-hat and ESS are judged less strictly than a "
        "full fit's. An intermediate posterior holds data out in part, to bridge a wide gap. "
        "A cold check repeats a fold from dispersed starting values."
    ]
    return PageTable("Refits", columns, notes=notes)


def model_terms(derived: DerivedLikelihood) -> PageTable:
    columns = [
        _names("Line", (str(term.line) for term in derived.terms)),
        _names("Statement", (term.text for term in derived.terms)),
        _names("Taken as", (term.taken_as for term in derived.terms)),
    ]
    return PageTable("Statements that add to the target", columns, notes=derived.notes)
