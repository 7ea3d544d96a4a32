"""Rank models by elpd, and say in words what the differences show."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from heldout.core.errors import HeldoutError, listing
from heldout.criteria.blocks import Floats
from heldout.criteria.stacking import stacking_weights
from heldout.criteria.totals import standard_error

Z_THRESHOLD = 2
# Below these, the normal approximation is poor (Sivula, Magnusson, Matamoros and Vehtari 2025).
SMALL_DIFFERENCE = 4
FEW_POINTS = 100
MANY_MODELS = 10
LARGE_MCSE_SHARE = 0.25


@dataclass(frozen=True)
class Row:
    """A row of comparison.csv. A figure that does not apply is NaN.

    `clear` means that the difference from the best model counts and the verdict has no
    reservation. For the best model, it means that this holds against every other model.
    """

    model: str
    rank: int | None = None
    elpd: float = math.nan
    se: float = math.nan
    elpd_diff: float = math.nan
    se_diff: float = math.nan
    z: float = math.nan
    p_worse: float = math.nan
    mcse_diff: float = math.nan
    weight: float = math.nan
    verdict: str = ""
    clear: bool = False


def compare_pointwise(
    pointwise: Mapping[str, ArrayLike],
    *,
    mcse: Mapping[str, float] | None = None,
    doubts: Mapping[str, Sequence[str]] | None = None,
    lags: int | None = None,
) -> list[Row]:
    """Compare models on their pointwise elpd, best first.

    `mcse` is the Monte Carlo error of each total. `doubts` are phrases about a model, such as
    "its full fit has not converged". `lags` is as in `standard_error`.
    """
    return _Comparison(pointwise, mcse or {}, doubts or {}, lags).rows()


def headline(
    pointwise: Mapping[str, ArrayLike],
    *,
    mcse: Mapping[str, float] | None = None,
    doubts: Mapping[str, Sequence[str]] | None = None,
    lags: int | None = None,
) -> str:
    """The answer of `compare_pointwise` in one or two sentences.

    >>> noise = np.resize([0.5, -0.5], 100)
    >>> headline({"wide": noise - 2, "narrow": np.full(100, -1.0)})
    'narrow predicts best: it leads wide by 100.0 in elpd (standard error 5.0).'
    """
    return _Comparison(pointwise, mcse or {}, doubts or {}, lags).headline()


class _Comparison:
    def __init__(
        self,
        pointwise: Mapping[str, ArrayLike],
        mcse: Mapping[str, float],
        doubts: Mapping[str, Sequence[str]],
        lags: int | None,
    ) -> None:
        self.scores = _checked(pointwise)
        self.points = len(next(iter(self.scores.values())))
        self.mcse, self.doubts, self.lags = mcse, doubts, lags
        totals = {name: float(values.sum()) for name, values in self.scores.items()}
        self.unscored = [name for name, total in totals.items() if math.isnan(total)]
        self.scored = [name for name in totals if name not in self.unscored]
        self.scored.sort(key=lambda name: -totals[name])
        # With no finite total there is no best model to measure from.
        self.ranked: list[Row] = []
        if self.scored and totals[self.scored[0]] > -math.inf:
            self.ranked = [self._figures(rank, name) for rank, name in enumerate(self.scored, 1)]

    def rows(self) -> list[Row]:
        unscored = [Row(name, verdict=self._unscored_verdict(name)) for name in self.unscored]
        if not self.ranked:
            return [
                Row(name, elpd=-math.inf, verdict=f"Not ranked: it {self._rules_out(name)}.")
                for name in self.scored
            ] + unscored
        weights = stacking_weights([self.scores[name] for name in self.scored])
        judged = [self._judge_best(), *map(self._judge, self.ranked[1:])]
        return [
            replace(row, weight=float(w)) for row, w in zip(judged, weights, strict=True)
        ] + unscored

    def headline(self) -> str:
        if not self.ranked:
            causes = [f"{name} {self._rules_out(name)}" for name in self.scored]
            causes += [f"{name} {self._lacks(name)}" for name in self.unscored]
            return f"No model can be ranked: {_joined(causes)}."
        best, *others = self.ranked
        reasons = self._reservations_on_best()
        close = [row for row in others if not _counts(row)]
        if not others:
            only = "the only model with a score" if self.unscored else "the only model"
            answer = f"{best.model} is {only}: its elpd is {_with_error(best.elpd, best.se)}"
        elif close and all(map(_identical, close)):
            answer = f"{best.model} and {_names(close)} have the same scores"
            answer += ", ahead of the rest" if len(close) < len(others) else ""
        elif close:
            rival = next(row for row in close if not _identical(row))
            lead = self._lead(rival, "it" if len(close) == 1 else rival.model)
            answer = (
                f"{best.model} has the highest elpd but cannot be told apart from "
                f"{_names(close)}: {best.model} leads {lead}"
            )
        else:
            verb = "appears to predict" if reasons else "predicts"
            answer = f"{best.model} {verb} best: {self._lead_over_next()}"
        return f"{answer}.{_caution(reasons)}"

    def _figures(self, rank: int, name: str) -> Row:
        best, values = self.scored[0], self.scores[name]
        row = Row(name, rank, float(values.sum()), standard_error(values, self.lags))
        if name == best:
            return replace(row, elpd_diff=0.0, se_diff=0.0)
        mcse = math.hypot(*(self.mcse.get(model, math.nan) for model in (name, best)))
        # Rounding alone can have a tiny standard error, and so a large z.
        if np.allclose(values, self.scores[best], rtol=1e-13, atol=0):
            return replace(row, elpd_diff=0.0, se_diff=0.0, mcse_diff=mcse)
        diff = row.elpd - float(self.scores[best].sum())
        se = standard_error(values - self.scores[best], self.lags)
        z = -math.inf if se == 0 or diff == -math.inf else diff / se
        p_worse = math.erfc(z / math.sqrt(2)) / 2
        return replace(row, elpd_diff=diff, se_diff=se, z=z, p_worse=p_worse, mcse_diff=mcse)

    def _judge(self, row: Row) -> Row:
        best = self.scored[0]
        reasons = self._doubts([row.model, best]) + self._weaknesses(row)
        # Selection inflates the lead over the better half, which is the lead that was tested.
        if _counts(row) and self.scored.index(row.model) <= len(self.scored) // 2:
            reasons += self._chance()
        worse = self._hedged("worse", reasons, [row.model, best])
        gap = f"its elpd is lower by {_with_error(-row.elpd_diff, row.se_diff)}"
        if _identical(row):
            verdict = f"Not distinguishable from {best}: their scores are the same"
        elif row.elpd == -math.inf:
            verdict = f"{worse} than {best}: it {self._rules_out(row.model)}"
        elif _counts(row):
            verdict = f"{worse} than {best}: {gap}"
        else:
            verdict = f"Not distinguishable from {best}: {gap}"
        clear = _counts(row) and not reasons
        return replace(row, verdict=f"{verdict}.{_caution(reasons)}", clear=clear)

    def _judge_best(self) -> Row:
        best, *others = self.ranked
        reasons = self._reservations_on_best()
        close = [row for row in others if not _counts(row)]
        if not others:
            verdict = "The only model with a score" if self.unscored else "The only model"
        elif close:
            verdict = f"Highest elpd, but not distinguishable from {_names(close)}"
        else:
            claim = self._hedged("best", reasons, self.scored)
            claim += " of those compared" if self.unscored else ""
            verdict = f"{claim}: {self._lead_over_next()}"
        clear = bool(others) and not close and not reasons
        return replace(best, verdict=f"{verdict}.{_caution(reasons)}", clear=clear)

    def _hedged(self, word: str, reasons: Sequence[str], names: Sequence[str]) -> str:
        """Doubt about the scores themselves weighs more than a shaky standard error."""
        if self._doubts(names):
            return f"Possibly {word}"
        return f"Probably {word}" if reasons else word.capitalize()

    def _reservations_on_best(self) -> list[str]:
        """A claim to be best involves every model, so it takes on the doubts about them all."""
        reasons = []
        if self.unscored:
            have = "has" if len(self.unscored) == 1 else "have"
            reasons.append(
                f"{self.scored[0]} was not compared with {listing(self.unscored, most=4)}, "
                f"which {have} no elpd"
            )
        reasons += self._doubts(self.scored)
        for row in self.ranked[1:]:
            if row.rank == 2 or _counts(row):
                reasons += self._weaknesses(row)
        return list(dict.fromkeys(reasons + self._chance()))

    def _doubts(self, names: Sequence[str]) -> list[str]:
        doubted = [name for name in names if self.doubts.get(name)]
        quoted = [f"for {name}, {' and '.join(self.doubts[name])}" for name in doubted[:3]]
        if doubted[3:]:
            quoted.append(f"there are also doubts about {listing(doubted[3:], most=4)}")
        return quoted

    def _weaknesses(self, row: Row) -> list[str]:
        """Why the rule of two standard errors is shaky for this difference."""
        if _identical(row) or row.elpd == -math.inf:
            return []
        reasons = []
        if -row.elpd_diff < SMALL_DIFFERENCE:
            reasons.append(f"a difference under {SMALL_DIFFERENCE} is small, whatever its error")
        if self.points == 1:
            reasons.append("one point gives no standard error")
        elif self.points < FEW_POINTS:
            reasons.append(
                f"with fewer than {FEW_POINTS} points ({self.points}) the standard error is "
                "itself uncertain"
            )
        known = [self.mcse.get(name, math.nan) for name in (row.model, self.scored[0])]
        if math.hypot(*np.nan_to_num(known)) > -row.elpd_diff * LARGE_MCSE_SHARE:
            reasons.append("the Monte Carlo error is large beside the difference")
        return reasons

    def _chance(self) -> list[str]:
        """Whether equally good models would give such a winner (McLatchie and Vehtari 2024)."""
        finite = [row for row in self.ranked if row.elpd > -math.inf]
        if len(finite) < MANY_MODELS:
            return []
        median = finite[len(finite) // 2]
        leads = np.array([row.elpd - median.elpd for row in finite[: len(finite) // 2 + 1]])
        # The paper's half-normal scale takes real differences for noise, however large they are,
        # so it is held near the standard error of the lead.
        scale = np.clip(math.hypot(*leads) / leads.size**0.5, median.se_diff, 2 * median.se_diff)
        expected_maximum = scale * NormalDist().inv_cdf(1 - 0.5 / len(finite))
        if not 0 < leads[0] <= expected_maximum:
            return []
        return [f"among {len(finite)} models, chance alone could give the winner's lead"]

    def _lead_over_next(self) -> str:
        rival = self.ranked[1]
        if rival.elpd == -math.inf:
            return f"{rival.model} {self._rules_out(rival.model)}"
        name = rival.model if len(self.ranked) == 2 else f"the next model, {rival.model},"
        return f"it leads {self._lead(rival, name)}"

    @staticmethod
    def _lead(rival: Row, name: str) -> str:
        return f"{name} by {_with_error(-rival.elpd_diff, rival.se_diff, ' in elpd')}"

    def _rules_out(self, name: str) -> str:
        count = np.isneginf(self.scores[name]).sum()
        return f"gives zero probability to {count} of {self.points} points"

    def _lacks(self, name: str) -> str:
        return f"has no score for {np.isnan(self.scores[name]).sum()} of {self.points} points"

    def _unscored_verdict(self, name: str) -> str:
        return f"Not compared: it {self._lacks(name)}.{_caution(self._doubts([name]))}"


def _checked(pointwise: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    scores = {name: np.asarray(values, dtype=np.float64) for name, values in pointwise.items()}
    if not scores:
        raise HeldoutError("There are no models to compare.")
    for name, values in scores.items():
        if values.ndim != 1 or not values.size or np.isposinf(values).any():
            raise HeldoutError(f"Model {name} needs one score for each point, and none of +inf.")
    if len({values.size for values in scores.values()}) > 1:
        sizes = listing(f"{name} has {values.size}" for name, values in scores.items())
        raise HeldoutError(
            f"The models have different numbers of points: {sizes}. Score them on the same data."
        )
    return scores


def _counts(row: Row) -> bool:
    return abs(row.z) > Z_THRESHOLD


def _identical(row: Row) -> bool:
    return row.elpd_diff == 0 and row.se_diff == 0


def _names(rows: Sequence[Row]) -> str:
    return listing((row.model for row in rows), most=4)


def _joined(phrases: Sequence[str]) -> str:
    return "; ".join(phrases)


def _caution(reasons: Sequence[str]) -> str:
    return f" Treat this with caution: {_joined(reasons)}." if reasons else ""


def _with_error(value: float, se: float, unit: str = "") -> str:
    error = "" if math.isnan(se) else f" (standard error {_number(se)})"
    return f"{_number(value)}{unit}{error}"


def _number(value: float) -> str:
    return f"{value:.1f}" if 1 <= abs(value) < 1e9 else f"{value:.2g}"
