"""Why a model's figures are doubtful, for the marks beside them in the page and on the terminal."""

from collections.abc import Iterable, Mapping

from heldout.criteria.doubts import P_WAIC_THRESHOLD
from heldout.report.text import counted, number
from heldout.report.view import RunView
from heldout.results.comparison import PSIS, WAIC, Method

# An approximation is off if it misses the refits' total by so many nats and Monte Carlo errors.
NOTABLE_GAP, GAP_ERRORS = 1, 3
Doubts = Mapping[str, list[str]]  # phrases, by model


def of_fit(results: RunView) -> Doubts:
    """These touch every figure that comes from the draws."""
    return {
        name: ["the full fit failed its checks"] * bool(record.fit.problems)
        for name, record in results.records.items()
    }


def of_total(results: RunView, method: Method) -> Doubts:
    found = dict(of_fit(results))
    for name, record in results.records.items():
        found[name] += ["its refits have not finished"] * (
            record.unfinished and method is results.method
        )
        found[name] += _of_method(results, method.of(record), name)
    return found


def high_p_waic(results: RunView, model: str) -> int:
    return int((results.pointwise[model]["p_waic"] > P_WAIC_THRESHOLD).sum())


def gap_from_refits(results: RunView, method: Method, model: str) -> float:
    """How far PSIS or WAIC is above the total that refits gave; 0 unless that is notable."""
    row = results.criteria.loc[model]
    gap = float(row[method.column]) - float(row["elpd_exact"])
    same_task = method is PSIS or not results.waic_caveat
    return gap if same_task and abs(gap) > NOTABLE_GAP + GAP_ERRORS * row["mcse_exact"] else 0.0


def _of_method(results: RunView, method: Method, model: str) -> list[str]:
    if method is WAIC:
        count, fault = high_p_waic(results, model), f"p_waic is above {P_WAIC_THRESHOLD}"
    elif method is PSIS:
        count, fault = results.criteria.at[model, "n_high_k"], "Pareto k is too high"
    else:
        count = (results.pointwise[model]["status"] == "high_k").sum()
        fault = "PSIS stands in though Pareto k is too high"
    phrases = [f"{fault} at {counted(count, results.unit)}"] if count > 0 else []
    if not method.refits and (gap := gap_from_refits(results, method, model)):
        side = "above" if gap > 0 else "below"
        phrases.append(f"it is {number(abs(gap))} {side} the refit estimate")
    return phrases


def reasons(results: RunView, doubts: Doubts, models: Iterable[str] | None = None) -> str:
    """The doubts about these models in one sentence, with those that are alike joined."""
    alike: dict[str, list[str]] = {}
    for name in doubts if models is None else models:
        if doubts[name]:
            alike.setdefault(" and ".join(doubts[name]), []).append(name)
    if len(results.models) == 1:
        return "".join(alike)
    return "; ".join(f"for {results.whom(names)}, {why}" for why, names in alike.items())
