"""What a ranking shows about each model, and how firmly. `results.wording` makes the sentences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from statistics import NormalDist

import numpy as np

from heldout.core.errors import listing
from heldout.criteria.compare import Z_THRESHOLD, Candidate, Standing

# Below these, the normal approximation is poor (Sivula, Magnusson, Matamoros and Vehtari 2025).
SMALL_DIFFERENCE = 4
FEW_POINTS = 100
MANY_MODELS = 10  # among fewer, the spread of equally good models cannot be estimated
LARGE_MCSE_SHARE = 0.25  # of a difference: another seed could then halve it
NOTABLE_LEAK = 0.1  # nats; the audit cannot measure a leak more closely
# These keep a verdict short enough to read.
MAX_NAMED = 4
_MAX_QUOTED = 3


class Finding(Enum):
    BEST = auto()  # its lead over every other model counts
    HIGHEST = auto()  # first, but not told apart from some
    ONLY = auto()
    WORSE = auto()
    CLOSE = auto()  # not told apart from the first
    UNRANKED = auto()  # it rules out a point, as every model with a score does
    UNSCORED = auto()


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    reservations: Sequence[str] = ()
    doubted: bool = False  # a score itself is in doubt, which weighs more than a shaky error

    @property
    def clear(self) -> bool:
        return self.finding in (Finding.BEST, Finding.WORSE) and not self.reservations


class Comparison:
    """Models and their standings, whether fresh from `rank_models` or read from a table."""

    def __init__(self, candidates: Mapping[str, Candidate], standings: Sequence[Standing]) -> None:
        self.candidates, self.standings = candidates, standings
        self.points = next(iter(candidates.values())).scores.size
        self.ranked = [row for row in standings if row.rank]
        self.close = [row for row in self.ranked[1:] if not row.differs]
        self.unscored = [row.model for row in standings if math.isnan(row.elpd)]

    @cached_property
    def decimals(self) -> int:
        """Enough for an elpd that close models do not look identical."""
        figures = [size for row in self.ranked for size in (-row.elpd_diff, row.se_diff, row.se)]
        return 2 if any(0 < size < 1 for size in figures) else 1

    def verdict(self, row: Standing) -> Verdict:
        if row.model in self.unscored:
            return Verdict(Finding.UNSCORED, self._doubts([row]))
        if not row.rank:
            return Verdict(Finding.UNRANKED)
        if row.rank == 1:
            return self._on_first()
        doubts = self._doubts([row, self.ranked[0]])
        reasons = doubts + self._weaknesses(row)
        # Selection inflates the lead over the better half, which is the lead that was tested.
        if row.differs and row.rank - 1 <= len(self.ranked) // 2:
            reasons += self._selection_bias()
        return Verdict(Finding.WORSE if row.differs else Finding.CLOSE, reasons, bool(doubts))

    def _on_first(self) -> Verdict:
        """A claim to be best involves every model, so it takes on the doubts about them all."""
        first, *others = self.ranked
        doubts, reasons = self._doubts(self.ranked), []
        if self.unscored:
            reasons.append(
                f"{first.model} was not compared with {listing(self.unscored, MAX_NAMED)}, "
                f"which {'has' if len(self.unscored) == 1 else 'have'} no elpd"
            )
        reasons += doubts
        for row in others:
            if row.rank == 2 or row.differs:
                reasons += self._weaknesses(row)
            else:
                reasons += self._leakage(row)
        finding = Finding.HIGHEST if self.close else Finding.BEST if others else Finding.ONLY
        return Verdict(finding, list(dict.fromkeys(reasons + self._selection_bias())), bool(doubts))

    def _doubts(self, rows: Sequence[Standing]) -> list[str]:
        doubted = [row.model for row in rows if self.candidates[row.model].doubts]
        quoted = [
            f"for {name}, {' and '.join(self.candidates[name].doubts)}"
            for name in doubted[:_MAX_QUOTED]
        ]
        if rest := doubted[_MAX_QUOTED:]:
            quoted.append(f"there are also doubts about {listing(rest, MAX_NAMED)}")
        return quoted

    def _weaknesses(self, row: Standing) -> list[str]:
        """Why the rule of two standard errors is shaky for this difference."""
        if row.identical or row.elpd == -math.inf:
            return []
        reasons = []
        leaked = self.leak(self.ranked[0]) - self.leak(row)
        if -row.elpd_diff - max(leaked, 0) < SMALL_DIFFERENCE:
            net = ", once leaks are taken off," * (-row.elpd_diff >= SMALL_DIFFERENCE)
            reasons.append(
                f"a difference under {SMALL_DIFFERENCE}{net} is small, whatever its error"
            )
        if self.points == 1:
            reasons.append("one point gives no standard error")
        elif self.points < FEW_POINTS:
            reasons.append(
                f"with fewer than {FEW_POINTS} points ({self.points}) the standard error is "
                "itself uncertain"
            )
        known = [self.candidates[each.model].mcse for each in (row, self.ranked[0])]
        if math.hypot(*np.nan_to_num(known)) > -row.elpd_diff * LARGE_MCSE_SHARE:
            reasons.append("the Monte Carlo error is large beside the difference")
        return reasons + self._leakage(row)

    def leak(self, row: Standing) -> float:
        """0 unless it is notable."""
        leak = self.candidates[row.model].leak
        return leak if abs(leak) > NOTABLE_LEAK else 0.0

    def _leakage(self, row: Standing) -> list[str]:
        """Whether the finding would be another, were the leaks taken from both scores."""
        first = self.ranked[0]
        leaked = self.leak(first) - self.leak(row)
        lead = -row.elpd_diff - leaked
        if not leaked or (lead >= 0 and (lead > Z_THRESHOLD * row.se_diff) == row.differs):
            return []
        return [
            f"without what summaries of the response leak, the lead of {first.model} over "
            f"{row.model} would be {lead:.1f}"
        ]

    def _selection_bias(self) -> list[str]:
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
