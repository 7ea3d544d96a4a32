"""Tables of how well the draws and the approximations did, and of what was scored."""

import pandas as pd

from heldout.fit.convergence import MAX_DIVERGENT_SHARE, MAX_RHAT, MIN_ESS
from heldout.report import points
from heldout.report.calibration import censored, coverage, model_curve
from heldout.report.tables.table import (
    PageColumn,
    PageTable,
    doubt_notes,
    numbers,
    signed,
    texts,
    with_doubts,
)
from heldout.report.text import ABSENT, capitalised, integer, percent, small
from heldout.report.view import RunView
from heldout.results.comparison import EXACT
from heldout.results.records import DerivedLikelihood


def approximation_errors(results: RunView) -> PageTable:
    refits = [points.refitted(results, name) for name in results.models]

    def gap(title: str, column: str, hint: str = "− refit") -> PageColumn:
        # A sum that skipped an empty value would cover fewer units than the table says.
        sums = [(t[column] - t["elpd_exact"]).sum(skipna=False, min_count=1) for t in refits]
        return numbers(title, sums, signed, hint)

    columns = [
        texts("Model", results.models),
        numbers(f"{capitalised(results.unit)}s", map(len, refits), integer, "refitted"),
        gap("PSIS", "elpd_psis"),
        gap("WAIC", "elpd_waic", "another task" if results.waic_caveat else "− refit"),
        gap("Plain refit", "elpd_plain"),
    ]
    if results.method is EXACT:
        columns.append(numbers("MC error", results.criteria["mcse_exact"], small, "of the refits"))
    notes = [
        "Above zero is too optimistic. A plain refit takes the log of the mean held-out "
        "likelihood over the same refit's draws, without bridge sampling or control variates, so "
        "its own Monte Carlo error can be many times that of the refit estimate."
    ]
    notes += [results.waic_caveat] if results.waic_caveat else []
    title = f"Distance from the refit estimate in nats, summed over the refitted {results.unit}s"
    return PageTable(title, columns, notes=notes)


def pareto_k(results: RunView) -> PageTable:
    ks = [table["pareto_k"] for table in results.pointwise.values()]
    columns = [
        texts("Model", results.models),
        numbers("Threshold", [r.k_threshold for r in results.records.values()], 2),
        numbers("Too high", results.criteria["n_high_k"], integer, f"{results.unit}s"),
        numbers("Largest k", [k.max() for k in ks], 2),
    ]
    if any(k.isna().any() for k in ks):
        columns.append(numbers("No k", [k.isna().sum() for k in ks], integer, f"{results.unit}s"))
    return PageTable("Reliability of PSIS", columns)


def calibration(results: RunView) -> PageTable:
    tables = results.predictions.values()
    curves = [model_curve(table) for table in tables]
    bands = [ABSENT if c is None else "inside" if c.inside else "outside" for c in curves]
    columns = [
        texts("Model", results.predictions),
        numbers("Coverage", [coverage(table, "_cv") for table in tables], percent, "held out"),
        numbers("Coverage", [coverage(table, "") for table in tables], percent, "in sample"),
        PageColumn("PIT curve", bands, "95% band"),
    ]
    notes = []
    if names := [name for name, table in results.predictions.items() if censored(table).any()]:
        notes.append(
            f"No coverage or PIT curve for {results.whom(names, 'any model')}. Some responses are "
            "censored, and the others are not a fair sample."
        )
    gaps = [bool(table["mean_cv"].isna().any()) for table in tables]
    for at in (1, 3):
        columns[at] = with_doubts(columns[at], gaps)
    why = "values with no held-out prediction are left out, and those are often the outliers"
    notes += doubt_notes({"Doubtful": why * any(columns[1].doubted)})
    counts = [results.records[name].frequencies for name in results.predictions]
    if all(found and found.binary for found in counts):  # an interval from 0 to 1 holds everything
        return PageTable("Calibration", [columns[0], columns[-1]], notes=notes)
    if len(names) < len(tables):
        notes.append("Intervals for a discrete response hold more than their nominal share.")
    return PageTable("Observed values inside their central 90% interval", columns, notes=notes)


def full_fits(results: RunView) -> PageTable:
    fits = pd.DataFrame([record.fit for record in results.records.values()])
    rhat, ess = fits["max_rhat"].astype(float), fits["min_ess_bulk"].astype(float)
    diverged = fits["divergences"] > MAX_DIVERGENT_SHARE * fits["draws"]
    columns = [
        texts("Model", results.models),
        numbers("Chains", fits["chains"], integer),
        numbers("Draws", fits["draws"], integer),
        with_doubts(numbers("R-hat", rhat, 3, "largest"), rhat > MAX_RHAT),
        with_doubts(numbers("Bulk ESS", ess, integer, "least"), ess < MIN_ESS),
        numbers("Tail ESS", fits["min_ess_tail"], integer, "least"),
        with_doubts(numbers("Divergent", fits["divergences"], integer), diverged),
        numbers("Tree depth", fits["max_treedepth_hits"], integer, "at the limit"),
    ]
    marked = any(any(column.doubted) for column in columns)
    notes = doubt_notes({"Past its limit": "see how far to trust it, above" * marked})
    return PageTable("Full fits", columns, ["; ".join(each) for each in fits["problems"]], notes)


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
        texts("Model", refits),
        numbers("Failed", failed, integer, f"{results.unit}s"),
        numbers("R-hat", [table["rhat"].max() for table in tables], 3, "largest"),
        numbers("ESS", [table["ess"].min() for table in tables], integer, "least"),
        numbers("Divergent", divergent, integer, scope),
        numbers("Runs", [cost.runs for cost in costs], integer, "in all"),
        numbers("Intermediate", [cost.intermediate for cost in costs], integer, "posteriors"),
        numbers("Cold checks", [cost.cold_checks for cost in costs], integer),
        numbers("Draws", [cost.draws for cost in costs], integer),
    ]
    notes = [
        "R-hat and ESS are those of the worst single run. The check of the refits, above, "
        "gives their limits and what shows that the draws suffice. An intermediate posterior holds "
        "data out in part, to bridge a wide gap. A cold check repeats a fold from dispersed "
        "starting values."
    ]
    return PageTable("Refits", columns, notes=notes)


def model_terms(derived: DerivedLikelihood) -> PageTable:
    columns = [
        texts("Line", (str(term.line) for term in derived.terms)),
        texts("Statement", (term.text for term in derived.terms)),
        texts("Taken as", (term.taken_as for term in derived.terms)),
    ]
    return PageTable("Statements that add to the target", columns, notes=derived.notes)
