"""Which parameters the page shows, which the models share, and what moves them."""

import re

import numpy as np
import pandas as pd

from heldout.report.view import RunView

# Elements of a variable; a longer one is summarised. A derived one mostly has a value for each row.
_MAX_LISTED, _MAX_LISTED_DERIVED, _MAX_LISTED_COEFFICIENTS = 12, 8, 40


def _as_factor(expression: str) -> str:
    """
    >>> _as_factor("log(x + 1)"), _as_factor("x - 1")
    ('log(x + 1)', '(x - 1)')
    """
    outermost = re.sub(r"\([^()]*\)|\[[^][]*\]", "", expression)
    return f"({expression})" if re.search("[-+=<>]", outermost) else expression


def labelled(parameters: pd.DataFrame) -> pd.DataFrame:
    """With each parameter's `label` and `variable`, that one's `size`, and whether it is `long`."""
    names, inputs = parameters["parameter"], parameters["input"]
    variable = names.str.replace(r"[\[.].*", "", regex=True)
    size = variable.map(variable.value_counts())
    all_named = (inputs != "").groupby(variable).transform("all")
    listed = np.where(parameters["derived"] == 0, _MAX_LISTED, _MAX_LISTED_DERIVED)
    long = (size > listed) & ~(all_named & (size <= _MAX_LISTED_COEFFICIENTS))
    label = names.where(inputs == "", names + " × " + inputs.map(_as_factor))
    return parameters.assign(label=label, variable=variable, size=size, long=long)


def shared(results: RunView, most_models: int) -> dict[str, pd.DataFrame]:
    """By title, the rows of each parameter that several of the leading models have.

    Coefficients match by their input, and others by their name and their variable's size. Only
    models of the first one's response take part, since the others' units differ.
    """
    scales = {name: results.records[name].response_expression for name in results.parameters}
    tables = []
    for name in [n for n in scales if scales[n] == next(iter(scales.values()))][:most_models]:
        table = labelled(results.parameters[name])
        table = table[~table["long"] & (table["sd"] > 0)]
        table = table[(table["derived"] == 0) | (table["size"] == 1)]
        inputs, has_input = table["input"], table["input"] != ""
        owner = table["variable"].where(inputs.duplicated(keep=False), "Coefficient")
        title = (owner + " of " + inputs).where(has_input, table["parameter"])
        tables.append(table.assign(title=title, size=table["size"].mask(has_input, 1)))
    if not tables:
        return {}
    every = pd.concat(tables).drop_duplicates(["model", "title"], keep=False)
    groups = [rows for _, rows in every.groupby(["title", "size"], sort=False) if len(rows) > 1]
    groups.sort(key=lambda rows: rows["size"].iloc[0])
    return {rows["title"].iloc[0]: rows for rows in groups}


def shifts(results: RunView, model: str) -> dict[str, pd.DataFrame]:
    """By the label of each main parameter, its folds, the largest shift first."""
    if model not in results.influence:
        return {}
    labels = labelled(results.parameters[model]).set_index("parameter")["label"]
    by_parameter = results.influence[model].groupby("parameter", sort=False)
    return {labels[name]: rows for name, rows in by_parameter}


def fold_name(results: RunView, row: pd.Series) -> str:
    """What was held out."""
    if results.scheme.interleaved:
        return f"fold {row['fold']:.0f}" if results.scheme.scores_all else "the test set"
    if results.scheme.forecasts:
        return f"all from {'row ' * results.labels_are_rows}{row['unit']}"
    return results.unit_name(row["unit"])
