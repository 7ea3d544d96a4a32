"""Compare models from Python."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from heldout.api.estimates import Estimate, lppd, psis_loo, waic
from heldout.api.scores import RunScores, require_same_task, run_scores
from heldout.core.errors import HeldoutError, listing
from heldout.criteria.compare import Candidate, rank_models
from heldout.criteria.verdicts import Comparison
from heldout.results.comparison import EXACT, MIXED, PSIS_AND_REFITS, WAIC, comparison_table
from heldout.results.reference import against_reference
from heldout.results.schema import COMPARISON
from heldout.results.wording import headline

_METHODS: dict[str, Callable[..., Estimate]] = {"psis": psis_loo, "waic": waic, "lppd": lppd}
_REFITTING = {EXACT.name, PSIS_AND_REFITS.name}


def compare(
    models: Any,
    *,
    method: str | None = None,
    reference: str | None = None,
    var_name: str = "log_lik",
) -> pd.DataFrame:
    """Rank the models of one run or of a list of runs, or those of a mapping from names.

    A mapping may hold a run's `results["name"]`, results of `psis_loo`, `waic` or `lppd`, or draws.
    Draws are scored by `method`: by default that of the results among them, or else "psis". Their
    points must be the same, in the same order, for every model; for runs that is checked.

    Differences are from the best model, or from `reference`. The table has the columns of
    comparison.csv; `attrs["headline"]` is the answer in a sentence.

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
    models = {name: _from_run(name, value, method) for name, value in _by_name(models).items()}
    method = _common_method(models, method)
    estimates = {name: _estimate(name, value, method, var_name) for name, value in models.items()}
    of_runs = {name: e for name, e in estimates.items() if isinstance(e, RunScores)}
    require_same_task(of_runs)
    task = next((scores.source.run.task for scores in of_runs.values()), None)
    if task and task.scheme != "loo" and len(of_runs) < len(estimates):
        raise HeldoutError(
            f"The run scores {task.description}, which draws alone do not. Give "
            "heldout.cross_validate all the models."
        )
    entered = {
        name: of_runs[name].candidate
        if name in of_runs
        else Candidate(e.pointwise, doubts=e.doubts)
        for name, e in estimates.items()
    }
    lags = task.lags if task else None
    comparison = Comparison(entered, rank_models(entered, lags))
    estimators = {name: estimate.method for name, estimate in estimates.items()}
    table = comparison_table(method, comparison, estimators)[list(COMPARISON.columns)]
    if reference is not None:
        table = against_reference(table, entered, reference, lags)
    table.attrs["headline"] = headline(comparison)
    return table


def _is_run(value: Any) -> bool:
    return hasattr(type(value), "scores")


def _by_name(models: Any) -> Mapping[str, Any]:
    if isinstance(models, Mapping):
        return models
    listed = models if isinstance(models, list | tuple) else [models]
    if not all(_is_run(each) or isinstance(each, RunScores) for each in listed):
        raise HeldoutError('Give the models by name: compare({"first": fit1, "second": fit2}).')
    scores = [
        s for each in listed for s in ([*map(each.scores, each)] if _is_run(each) else [each])
    ]
    names = [each.model for each in scores]
    if twice := _repeated(names):
        raise HeldoutError(
            f"Several models are called {listing(twice)}. Name them yourself, as in "
            f'compare({{"old": first["{twice[0]}"], "new": second["{twice[0]}"]}}).'
        )
    return dict(zip(names, scores, strict=True))


def _repeated(names: Iterable[str]) -> list[str]:
    listed = pd.Index(names)
    return listed[listed.duplicated()].unique().tolist()


def _from_run(name: str, value: Any, method: str | None) -> Any:
    """A run stands for its only model, or for its model of this name."""
    if _is_run(value):
        only, *others = value
        return value.scores(name if others else only, method)
    if isinstance(value, RunScores) and method:
        return run_scores(value.source, value.model, method)
    return value


def _common_method(models: Mapping[str, Any], asked: str | None) -> str:
    given = {f"model {name}": v.method for name, v in models.items() if isinstance(v, Estimate)}
    used = {*given.values()}
    runs = [v.source.run for v in models.values() if isinstance(v, RunScores)]
    of_mixed_runs = sum(run.main_method == MIXED.name for run in runs) == len(models)
    if len(used) > 1 and of_mixed_runs and asked in (None, MIXED.name) and WAIC.name not in used:
        return MIXED.name  # as the config asked
    if asked is not None and not (asked in _REFITTING and used and used <= _REFITTING):
        given["the method argument"] = asked
    if (used := {*given.values()}) == _REFITTING:
        return PSIS_AND_REFITS.name
    if len(used) > 1:
        uses = listing(f"{name} is {method}" for name, method in given.items())
        raise HeldoutError(f"The methods differ: {uses}. Score every model the same way.")
    method = next(iter(used), "psis")
    if method not in {*_METHODS, *_REFITTING}:
        raise HeldoutError(
            f"Models cannot be compared by {method}. Use {listing([*_METHODS, EXACT.name])}."
        )
    return method


def _estimate(name: str, value: Any, method: str, var_name: str) -> Estimate:
    if isinstance(value, Estimate):
        return value
    if method in _REFITTING:
        raise HeldoutError(
            f"Model {name}: exact scores come from refits, which need the program and its data. "
            f'Call heldout.cross_validate({{"{name}": {{"stan": model, "fit": fit}}}}, data).'
        )
    try:
        return _METHODS[method](value, var_name=var_name)
    except HeldoutError as error:
        raise HeldoutError(f"Model {name}: {error}") from None
