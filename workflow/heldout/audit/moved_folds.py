"""Find the folds that move a bound, and confirm that no other edge of the support can be met."""

import numpy as np

from heldout.audit.findings import MovedFold
from heldout.audit.stand_ins import FoldData, StandIn
from heldout.cmdstan.draws import initial_values
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError, listing
from heldout.design.schemes import Scheme, Span

_CHAIN_DRAWS = 150  # the least warm-up in which Stan adapts a metric
_WIDENING = 3  # of the posterior, to reach where a fold's draws may go
_NUDGE = 1e-6  # of the response's range: enough to undo a parameter's rounding onto its bound
_MAX_POSITIONS_TRIED = 10


def find_moved_folds(evaluator: Evaluator, data: FoldData, scheme: Scheme) -> list[MovedFold]:
    """`evaluator` is at some of the full fit's draws.

    A bound shows in the target or in its Jacobian. Folds that leave it alone when held out
    together do so one at a time too, so they are tested by halves.
    """
    found, pending = [], [scheme.folds]
    while pending:
        folds = pending.pop()
        entries = np.unique(np.concatenate([scheme.entries(fold) for fold in folds]))
        stand_in, moves = _try_without(evaluator, data, entries)
        if moves and len(folds) > 1:
            pending += [folds[len(folds) // 2 :], folds[: len(folds) // 2]]
        elif stand_in is None:
            raise _no_training_rows(data, scheme, folds[0])
        elif moves:
            found.append(MovedFold(folds[0], stand_in))
    return found


def _try_without(
    evaluator: Evaluator, data: FoldData, entries: np.ndarray
) -> tuple[StandIn | None, bool]:
    """A stand-in for these entries, if there is one, and whether the bounds may move."""
    for stand_in, other in data.candidates(entries):
        response = data.response(entries, stand_in)
        own = evaluator.log_prob(response | data.extremes(entries, stand_in), jacobian=True)
        if own is None or not np.isfinite(own[:, 0]).all():
            continue
        if _is_same(own, evaluator.log_prob(response | data.extremes(entries, other), True)):
            return stand_in, not _is_same(own, evaluator.log_prob(response, True))
    return None, True


def _is_same(first: np.ndarray, second: np.ndarray | None) -> bool:
    return second is not None and np.array_equal(first, second, equal_nan=True)


def _no_training_rows(data: FoldData, scheme: Scheme, fold: Span) -> HeldoutError:
    labels = (data.points.labels[point] for point in data.point_of_entry[scheme.entries(fold)])
    other_way = (
        "raise `cv.min_train` until every group has a row"
        if scheme.forecasts
        else "hold out single rows with `scheme: loo`, with two rows or more in every group"
    )
    return HeldoutError(
        f"the response bounds `{listing(data.plan.roles.bounded)}`, and without points "
        f"{listing(labels)} no training row is left to set that bound, as when each group has its "
        f"own. Bound it by the extreme of all rows, or {other_way}."
    )


def check_bounds_suffice(evaluator: Evaluator, data: FoldData) -> None:
    """No response may be impossible at parameters that lie within their bounds.

    Otherwise it would rule those parameters out in a fold that moves no bound.
    """
    nothing_out = evaluator.holding([])
    start = initial_values(evaluator.names, evaluator.draws[:1])[0]
    chain = evaluator.sample(nothing_out, start, _CHAIN_DRAWS)
    if chain is None:
        return
    wide = chain.mean(axis=0) + _WIDENING * (chain - chain.mean(axis=0))
    response = {name: np.asarray(data.data[name]) for name in data.bounds.response}

    def allows(position: np.ndarray, values: dict[str, np.ndarray]) -> bool:
        return bool(np.isfinite(evaluator.log_densities(position[None], nothing_out | values))[0])

    nudged = [
        {n: y + _nudge(y, way) for n, y in response.items() if y.dtype.kind == "f"}
        for way in (-1, 0, 1)
    ]
    alike = [
        {n: np.full_like(y, np.quantile(y, share, method="nearest")) for n, y in response.items()}
        for share in (0, 0.5, 1)
    ]
    failing = wide[~np.isfinite(evaluator.log_densities(wide, nothing_out))]
    for position in failing[:_MAX_POSITIONS_TRIED]:
        by_response = any(allows(position, values) for values in alike)
        if by_response and not any(allows(position, values) for values in nudged):
            raise HeldoutError(
                f"the response bounds `{listing(data.plan.roles.bounded)}`, but some values of "
                f"`{listing(response)}` are impossible even within that bound, so a held-out value "
                "would still limit its own refit. Declare bounds, with `min` or `max` of the "
                "response, that keep every row possible."
            )


def _nudge(y: np.ndarray, way: int) -> np.ndarray:
    """Down, up, or with a `way` of 0 towards the middle."""
    return _NUDGE * (np.full(y.shape, way * np.ptp(y)) if way else np.median(y) - y)
