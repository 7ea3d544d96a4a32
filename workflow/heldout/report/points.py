"""What the pointwise values say: who wins where, which units matter, how near PSIS comes."""

from collections.abc import Sequence

import pandas as pd

from heldout.criteria.psis import is_high_k
from heldout.report.text import counted, listing, named, shortened, significant
from heldout.report.view import RunView
from heldout.results.schema import OBSERVATIONS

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
    """The units that lose most by being held out, each under the contender where it loses most."""
    candidates = []
    for name in results.contenders:
        table, score = results.pointwise[name], results.scores(name)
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


def data_columns(results: RunView) -> list[str]:
    """Those that are shown, the outcome first."""
    outcome = results.records[results.models[0]].outcome
    own = (column for column in results.observations if column not in ("unit", "row"))
    return sorted(own, key=lambda column: column != outcome)[:_MAX_COLUMNS]


def data_cells(rows: pd.DataFrame, column: str, by: str, labels: Sequence[object]) -> list[str]:
    """A column's value for each label of the column `by`. Several rows are given as a range."""
    values: dict[object, dict] = {label: {} for label in labels}
    known = rows[rows[column].notna() & rows[by].isin(values)]
    for label, value in zip(known[by].tolist(), known[column].tolist(), strict=True):
        values[label][value] = None
    write = _range if rows[column].dtype.kind in "iuf" else _some
    return [write(list(values[label])) if values[label] else "missing" for label in labels]


def data_lines(results: RunView, units: list[str]) -> list[str]:
    """Each unit's data in a line."""
    rows, shown = results.observations, data_columns(results)
    rows = rows[rows["unit"].isin(units)]
    cells, sizes = [data_cells(rows, c, "unit", units) for c in shown], rows["unit"].value_counts()
    more = len(rows.columns) - len(OBSERVATIONS.columns) - len(shown)
    lines = []
    for at, unit in enumerate(units):
        parts = [counted(sizes[unit], "row")] if sizes.get(unit, 0) > 1 else []
        parts += [f"{column} = {own[at]}" for column, own in zip(shown, cells, strict=True)]
        lines.append("; ".join(parts + [f"{more} more in observations.csv"] * bool(more)))
    return lines


def _some(values: list) -> str:
    return listing((shortened(str(value), _MAX_TEXT_WIDTH) for value in values), limit=2)


def _range(values: list[float]) -> str:
    return " to ".join(map(_value, values if len(values) == 1 else (min(values), max(values))))


def _value(value: float) -> str:
    # Whole numbers are often identifiers, which rounding would change.
    return significant(value, 15 if float(value).is_integer() else 6)
