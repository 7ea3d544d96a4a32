"""The full fit's log_lik is usable, and the fold program reproduces it, with a gradient."""

import numpy as np

from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError, listing
from heldout.design.points import Points
from heldout.language.roles import LARGEST_LOG_LIK

_SOLVER_SLACK = 0.01  # in an entry, between a solve with gradients and one without


def unusable_entries(values: np.ndarray) -> np.ndarray:
    extremes = np.abs([values.min(axis=(1, 2)), values.max(axis=(1, 2))])
    return np.flatnonzero(~(extremes <= LARGEST_LOG_LIK).all(axis=0))


def check_values(draws: Draws, name: str, points: Points, placeholders: list[int]) -> None:
    values, messages = draws[name], draws.messages
    bad = np.setdiff1d(unusable_entries(values), placeholders).astype(int)
    if not len(bad):
        return
    first = values[bad[0]].ravel()
    example = first[~(np.abs(first) <= LARGEST_LOG_LIK)][0]
    listed = (
        f"points {listing(points.labels[i] for i in points.in_order(len(values))[bad])}"
        if len(points) == len(values)
        else f"entries {listing(bad + 1)}"
    )
    never_set = np.isnan(first).all() and len(bad) < len(values)
    fix = (
        "These entries are never assigned. If they only pad a ragged array, set them to 0 and "
        "they are left out."
        if never_set
        else "Compute it on the log scale, and keep any `_rng` beside it from failing: an error "
        "anywhere in generated quantities spoils the whole draw."
    )
    raise HeldoutError(
        f"`{name}` is {'NaN' if np.isnan(example) else f'{example:g}'} in the full fit at "
        f"{listed}.{messages}\n{fix}"
    )


def check_derivation(
    evaluator: Evaluator,
    draws: Draws,
    chosen: np.ndarray,
    placeholders: list[int],
    *,
    supplied: bool,
    random: bool,
    divides: bool,
    same_lp: bool,
    solver: bool,
    refits: bool,
) -> None:
    """`evaluator` is at the `chosen` draws. Without `same_lp`, lp__ hangs on more than is saved.

    With `refits`, the sampler will follow the gradient of the divided target.
    """
    name = evaluator.roles.log_lik
    own, lp = draws.take([name], chosen)[1], draws.take(["lp__"], chosen)[1][:, 0]
    own[:, placeholders] = 0
    # A user's own files may be rounded to six digits.
    slack = (
        1e-3 * (1 + np.abs(own)) + 0.03 * own.std(axis=0) if supplied else 1e-5 * (1 + np.abs(own))
    )
    lp_slack = 0.03 + 2e-5 * np.abs(lp).max() if supplied else 1e-3 + 1e-9 * np.abs(lp).max()

    def fail(what: str) -> HeldoutError:
        if supplied:
            return HeldoutError(
                f"the files under `fit` were not made from this program and these data: {what} "
                "differs at their draws. Remove `fit` to sample afresh."
            )
        return HeldoutError(
            f"the derived fold program does not reproduce {what}, so it cannot be used. This is a "
            "fault in heldout; please report it with the program."
        )

    used = np.delete(np.arange(own.shape[1]), placeholders)
    shuffled = np.random.default_rng(0).permutation(used)
    subsets = [used, shuffled[: len(used) // 2 + 1], shuffled[:1], used[-1:]]
    for entries in () if random else subsets:
        differs = ~(
            np.abs(evaluator.log_lik(entries.tolist(), {}) - own[:, entries]) <= slack[:, entries]
        )
        if differs.any():
            raise fail(f"`{name}` (entries {listing(entries[differs.any(axis=0)] + 1)})")
    whole = evaluator.log_prob({}, jacobian=True)
    if whole is None or (same_lp and not np.ptp(whole[:, 0] - lp) <= lp_slack):
        raise fail("`lp__`")
    for entries in subsets[1:3] if divides else ():
        less = evaluator.log_prob(evaluator.holding(entries.tolist(), 0.5), jacobian=True)
        taken = 0.5 * evaluator.log_lik(entries.tolist(), {}).sum(axis=1)
        if less is None or not np.allclose(
            whole[:, 0] - less[:, 0],
            taken,
            rtol=1e-5,
            atol=lp_slack + _SOLVER_SLACK * solver * len(entries),
        ):
            raise fail(f"`{name}` in the model block")
        # Stan differentiates exactly what it computes, so a gradient is either right or not finite.
        if refits and (np.isfinite(whole) & ~np.isfinite(less)).any():
            raise HeldoutError(
                f"`{name}` has no finite gradient, which refits need. Look in the code behind it "
                "for a root or logarithm of 0, or for arithmetic on elements that were never "
                "assigned. Or set `log_lik: model`, to take the likelihood from the model block."
            )
