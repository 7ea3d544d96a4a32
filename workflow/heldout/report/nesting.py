"""The series of nested models to which the best one belongs, if there is one."""

from dataclasses import dataclass

import pandas as pd

from heldout.report.view import RunView

_MIN_SIZES = 3  # two models are a pair, which the ranking already shows


@dataclass(frozen=True)
class NestedSeries:
    sizes: dict[str, int]  # the number of parameters by model, smallest first
    simplest: str  # of those that cannot be told apart from the best; it may be the best


def nested_series(results: RunView) -> NestedSeries | None:
    """The most models that one of them contains. Names and inputs tell, not the mathematics."""
    own = {
        name: table[table["derived"] == 0]
        for name, table in results.parameters.items()
        if name in results.ranked and results.main.at[name, "elpd"] > -float("inf")
    }
    if len(own) < _MIN_SIZES:
        return None
    needs = {name: set(_keys(table)) for name, table in own.items()}
    has = {name: needs[name].union(table["parameter"]) for name, table in own.items()}
    families = [[name for name in own if needs[name] <= has[largest]] for largest in own]
    family = max((f for f in families if results.ranked[0] in f), key=len, default=[])
    sizes = {name: len(own[name]) for name in sorted(family, key=lambda name: len(own[name]))}
    if len(set(sizes.values())) < _MIN_SIZES:
        return None
    return NestedSeries(sizes, next(name for name in sizes if name in results.undecided))


def _keys(parameters: pd.DataFrame) -> pd.Series:
    """A coefficient is known by its input, and any other parameter by its name."""
    return ("× " + parameters["input"]).where(parameters["input"] != "", parameters["parameter"])
