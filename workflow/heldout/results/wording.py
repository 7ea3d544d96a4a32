"""Verdicts as sentences. A claim and its caution are worded apart, so none need be parsed."""

import math
from collections.abc import Sequence

import numpy as np

from heldout.core.errors import listing
from heldout.criteria.compare import Standing
from heldout.criteria.verdicts import MAX_NAMED, Comparison, Finding


def with_caution(claim: str, reservations: Sequence[str]) -> str:
    caution = f"Treat this with caution: {'; '.join(reservations)}." if reservations else ""
    return " ".join(filter(None, [claim, caution]))


def claim(comparison: Comparison, row: Standing) -> str:
    """One model's verdict, without its reservations."""
    if not (leak := comparison.leak(row)) or not math.isfinite(row.elpd):
        return _finding(comparison, row)
    way = "raise" if leak > 0 else "lower"
    return (
        f"{_finding(comparison, row)} Summaries of the response, which keep the held-out values, "
        f"{way} its elpd by about {nats(abs(leak), comparison.decimals)}."
    )


def _finding(comparison: Comparison, row: Standing) -> str:
    verdict, first = comparison.verdict(row), comparison.standings[0].model
    hedge = "possibly " if verdict.doubted else "probably " if verdict.reservations else ""
    gap = f"its elpd is lower by {_with_error(comparison, -row.elpd_diff, row.se_diff)}"
    if row.identical:
        gap = "their scores are the same"
    elif not math.isfinite(row.elpd):
        gap = f"it {_fault(comparison, row)}"
    match verdict.finding:
        case Finding.BEST:
            among = " of those compared" if comparison.unscored else ""
            return f"{hedge}best{among}: ".capitalize() + f"{_lead_over_next(comparison)}."
        case Finding.HIGHEST:
            return f"Highest elpd, but not distinguishable from {_close(comparison)}."
        case Finding.ONLY:
            return f"{_only(comparison).capitalize()}."
        case Finding.WORSE:
            return f"{hedge}worse than ".capitalize() + f"{first}: {gap}."
        case Finding.CLOSE:
            return f"Not distinguishable from {first}: {gap}."
        case Finding.UNRANKED:
            return f"Not ranked: {gap}."
        case Finding.UNSCORED:
            return f"Not compared: {gap}."


def answer(comparison: Comparison) -> tuple[str, Sequence[str]]:
    """The whole comparison in a sentence, and the reservations about it."""
    if not comparison.ranked:
        causes = [f"{row.model} {_fault(comparison, row)}" for row in comparison.standings]
        return f"No model can be ranked: {'; '.join(causes)}.", ()
    first, close = comparison.ranked[0], comparison.close
    verdict = comparison.verdict(first)
    if verdict.finding is Finding.ONLY:
        total = _with_error(comparison, first.elpd, first.se)
        predicate = f"is {_only(comparison)}: its elpd is {total}"
    elif verdict.finding is Finding.BEST:
        verb = "appears to predict" if verdict.reservations else "predicts"
        predicate = f"{verb} best: {_lead_over_next(comparison)}"
    elif rival := next((row for row in close if not row.identical), None):
        predicate = (
            f"has the highest elpd but cannot be told apart from {_close(comparison)}: "
            f"{first.model} {_leads(comparison, rival, 'it' if len(close) == 1 else rival.model)}"
        )
    else:
        rest = ", ahead of the rest" if len(close) < len(comparison.ranked) - 1 else ""
        predicate = f"and {_close(comparison)} have the same scores{rest}"
    return f"{first.model} {predicate}.", verdict.reservations


def headline(comparison: Comparison) -> str:
    return with_caution(*answer(comparison))


def _only(comparison: Comparison) -> str:
    return "the only model with a score" if comparison.unscored else "the only model"


def _close(comparison: Comparison) -> str:
    return listing((row.model for row in comparison.close), MAX_NAMED)


def _fault(comparison: Comparison, row: Standing) -> str:
    """Why a model has no finite total."""
    scores = comparison.candidates[row.model].scores
    if math.isnan(row.elpd):
        return f"has no score for {np.isnan(scores).sum()} of {scores.size} points"
    return f"gives zero probability to {np.isneginf(scores).sum()} of {scores.size} points"


def _lead_over_next(comparison: Comparison) -> str:
    _, rival, *rest = comparison.ranked
    if rival.elpd == -math.inf:
        return f"{rival.model} {_fault(comparison, rival)}"
    name = f"the next model, {rival.model}," if rest else rival.model
    return f"it {_leads(comparison, rival, name)}"


def _leads(comparison: Comparison, rival: Standing, name: str) -> str:
    lead = _with_error(comparison, -rival.elpd_diff, rival.se_diff, " in elpd")
    return f"leads {name} by {lead}"


def _with_error(comparison: Comparison, value: float, se: float, unit: str = "") -> str:
    error = "" if math.isnan(se) else f" (standard error {nats(se, comparison.decimals)})"
    return f"{nats(value, comparison.decimals)}{unit}{error}"


def nats(value: float, decimals: int) -> str:
    """As the verdicts and the tables both write it. A tiny value does not pass for zero."""
    plain = value == 0 or 10.0**-decimals <= abs(value) < 1e9
    return f"{value + 0.0:.{decimals}f}" if plain else f"{value:.2g}"
