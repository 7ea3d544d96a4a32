"""Compare models from Python."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from heldout.api.estimates import Estimate, lppd, psis_loo, waic
from heldout.core.errors import HeldoutError, listing
from heldout.criteria.compare import Candidate, rank_models
from heldout.criteria.verdicts import Comparison
from heldout.results.comparison import comparison_table
from heldout.results.wording import headline

_METHODS: dict[str, Callable[..., Estimate]] = {"psis": psis_loo, "waic": waic, "lppd": lppd}


def compare(
    models: Mapping[str, Any], *, method: str | None = None, var_name: str = "log_lik"
) -> pd.DataFrame:
    """Rank models, given as results of `psis_loo`, `waic` or `lppd`, or as draws.

    Draws are scored by `method`: by default that of the results among them, or else "psis".
    The points must be the same, in the same order, for every model. The table has the columns of
    comparison.csv and `clear`; `attrs["headline"]` is the answer in a sentence.

    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> rng = np.random.default_rng(1)
    >>> y = rng.normal(1, 1, size=200)
    >>> mu = rng.normal(y.mean(), 200**-0.5, size=(4, 500, 1))
    >>> table = compare({"zero": norm.logpdf(y, 0 * mu), "fitted": norm.logpdf(y, mu)})
    >>> table[["model", "rank", "clear"]]
        model  rank  clear
    0  fitted     1   True
    1    zero     2   True
    """
    if not isinstance(models, Mapping):
        raise HeldoutError('Give the models by name: compare({"first": fit1, "second": fit2}).')
    method = _common_method(models, method)
    estimates = {name: _estimate(name, value, method, var_name) for name, value in models.items()}
    entered = {name: Candidate(e.pointwise, doubts=e.doubts) for name, e in estimates.items()}
    comparison = Comparison(entered, rank_models(entered))
    table = comparison_table(method, comparison)
    table.attrs["headline"] = headline(comparison)
    return table


def _common_method(models: Mapping[str, Any], asked: str | None) -> str:
    given = {f"model {name}": v.method for name, v in models.items() if isinstance(v, Estimate)}
    if asked is not None:
        given["the method argument"] = asked
    if len(set(given.values())) > 1:
        uses = listing(f"{name} is {method}" for name, method in given.items())
        raise HeldoutError(f"The methods differ: {uses}. Score every model the same way.")
    method = next(iter(given.values()), "psis")
    if method not in _METHODS:
        raise HeldoutError(f"Models cannot be compared by {method}. Use {listing(_METHODS)}.")
    return method


def _estimate(name: str, value: Any, method: str, var_name: str) -> Estimate:
    if isinstance(value, Estimate):
        return value
    try:
        return _METHODS[method](value, var_name=var_name)
    except HeldoutError as error:
        raise HeldoutError(f"Model {name}: {error}") from None
