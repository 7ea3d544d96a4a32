"""Measure each model against one that the user chooses, where comparison.csv takes the best."""

from collections.abc import Mapping

import pandas as pd

from heldout.core.errors import HeldoutError, listing
from heldout.criteria.compare import Candidate, rank_models
from heldout.criteria.verdicts import Comparison
from heldout.results.wording import claim, with_caution


def against_reference(
    table: pd.DataFrame, candidates: Mapping[str, Candidate], reference: str, lags: int | None
) -> pd.DataFrame:
    """The comparison's table, with the differences and verdicts of each model's own pair."""
    if reference not in candidates:
        raise HeldoutError(
            f"The reference {reference} is not among the models: {listing(candidates)}."
        )
    rows = []
    for row in table.to_dict("records"):
        name = row["model"]
        pair = {reference: candidates[reference], name: candidates[name]}
        comparison = Comparison(pair, rank_models(pair, lags))
        lower = comparison.standings[-1]
        verdict, words = comparison.verdict(lower), claim(comparison, lower)
        words = with_caution(
            f"{lower.model} is {words[0].lower()}{words[1:]}", verdict.reservations
        )
        ahead = lower.model != name
        sign = -1 if ahead else 1
        row |= {
            "elpd_diff": sign * lower.elpd_diff,
            "se_diff": lower.se_diff,
            "z": sign * lower.z,
            "p_worse": 1 - lower.p_worse if ahead else lower.p_worse,
            "mcse_diff": lower.mcse_diff,
            "verdict": "The reference." if name == reference else words,
            "clear": verdict.clear,
        }
        rows.append(row)
    return pd.DataFrame(rows)
