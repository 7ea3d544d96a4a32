"""One model's rows of parameters.csv and influence.csv."""

import numpy as np
import pandas as pd

from heldout.design.plan import Plan
from heldout.fit.parameters import ParameterSummaries, stan_name
from heldout.refit.influence import Influence

MAX_INFLUENTIAL = 50  # folds kept for each parameter, so that the table does not grow with the data


def parameter_table(plan: Plan, summaries: ParameterSummaries) -> pd.DataFrame:
    columns = summaries.columns
    return pd.DataFrame(vars(summaries)).assign(
        model=plan.name,
        parameter=list(map(stan_name, columns)),
        input=[plan.coefficient_inputs.get(column) for column in columns],
    )


def influence_table(units: pd.DataFrame, influence: Influence | None) -> pd.DataFrame:
    """The largest shifts of each parameter. `units` are the model's rows of pointwise.csv."""
    if influence is None:
        return pd.DataFrame()
    names, shift = influence.names, influence.shift
    # Units of one fold share one posterior, so the first stands for them all.
    usable = np.flatnonzero((units["status"] == "ok") & np.isfinite(shift).all(axis=1))
    usable = usable[~units["fold"].iloc[usable].duplicated()]
    tables = [pd.DataFrame()]
    for name, moves in zip(names, shift.T, strict=True):
        largest = usable[np.argsort(-np.abs(moves[usable]), kind="stable")[:MAX_INFLUENTIAL]]
        rows = units.iloc[largest][["model", "unit", "fold"]]
        tables.append(rows.assign(parameter=stan_name(name), shift=moves[largest]))
    return pd.concat(tables)
