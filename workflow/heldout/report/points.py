"""What the pointwise values say: who wins where, which units matter, how near PSIS comes."""

import pandas as pd

from heldout.criteria.psis import is_high_k
from heldout.report.text import counted, listing, named, shortened, significant
from heldout.report.view import RunView

# These keep a table to a glance. The CSV files hold the rest.
_MAX_UNITS = 6
_MAX_HIGH_K_NAMED = 3
_MAX_COLUMNS = 12
_MAX_TEXT_WIDTH = 60


def advantage(results: RunView, rival: str) -> pd.Series:
    """The best model's elpd minus a rival's, matched by unit."""
    best = results.scores(results.ranked[0])
    return (best - results.scores(rival).reindex(best.index)).dropna()


def refitted(results: RunView, model: str) -> pd.DataFrame:
    """The units with a refit's figure; elsewhere `elpd_exact` is empty or is PSIS itself."""
    table = results.pointwise[model]
    return table[(table["method"] == "refit") & table["elpd_exact"].notna()]


def decisive(results: RunView) -> pd.Series:
    """The largest pointwise differences between the two best models."""
    lead = advantage(results, results.ranked[1])
    return lead[lead.abs().nlargest(_MAX_UNITS).index]


def influential(results: RunView) -> pd.DataFrame:
    """The units that lose most by being held out, each under the model where it loses most."""
    candidates = []
    for name, table in results.pointwise.items():
        score = results.scores(name)
        losses = table.assign(elpd=score, loss=table["lppd"] - score).dropna(subset="loss")
        candidates.append(losses.nlargest(_MAX_UNITS, "loss"))
    worst = pd.concat(candidates).sort_values("loss", ascending=False, kind="stable")
    return worst[~worst.index.duplicated()].head(_MAX_UNITS)


def high_k(results: RunView, model: str) -> pd.DataFrame:
    """The units whose Pareto k is too high."""
    table = results.pointwise[model]
    return table[is_high_k(table["pareto_k"], results.records[model].k_threshold)]


def high_k_sentence(results: RunView) -> str:
    places = []
    for name in results.pointwise:
        units = list(high_k(results, name).index)
        if (count := results.criteria.at[name, "n_high_k"]) > 0:
            few = len(units) == count <= _MAX_HIGH_K_NAMED
            where = results.unit_names(units) if few else counted(count, results.unit)
            places.append(f"for {named(name)} at {where}")
    if not places:
        return "No Pareto k is above its threshold."
    if others := len(places[_MAX_HIGH_K_NAMED:]):
        places[_MAX_HIGH_K_NAMED:] = [f"for {counted(others, 'other model')}"]
    return f"Pareto k is too high {'; '.join(places)}."


def data_values(results: RunView, unit: str) -> str:
    """A unit's data in a line, the outcome first; several rows are given as ranges."""
    rows = results.observations[results.observations["unit"] == unit]
    if rows.empty:
        return ""
    outcome = results.records[results.models[0]].outcome
    columns = sorted((c for c in rows if c not in ("unit", "row")), key=lambda c: c != outcome)
    parts = [counted(len(rows), "row")] if len(rows) > 1 else []
    parts += [f"{column} = {_span(rows[column])}" for column in columns[:_MAX_COLUMNS]]
    if len(columns) > _MAX_COLUMNS:
        parts.append(f"{len(columns) - _MAX_COLUMNS} more in observations.csv")
    return "; ".join(parts)


def _span(column: pd.Series) -> str:
    values = column.dropna().unique().tolist()
    if not values:
        return "missing"
    if column.dtype.kind not in "iuf":
        return listing((shortened(str(value), _MAX_TEXT_WIDTH) for value in values), limit=2)
    ends = sorted({min(values), max(values)})
    # Whole numbers are often identifiers, which rounding would change.
    return " to ".join(significant(v, 15 if float(v).is_integer() else 6) for v in ends)
