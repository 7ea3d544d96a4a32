"""Condition 2: each entry of `log_lik` is a normalised density, by whichever test fits it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.audit.agreement import Agreement, TermProbe, points_of_terms
from heldout.audit.choices import NotJointlyNormalised, summed_over_choices
from heldout.audit.density import DensityCheck, Measure
from heldout.audit.enumeration import sum_over_outcomes
from heldout.audit.probe import Untestable
from heldout.audit.separation import Separation
from heldout.core.errors import HeldoutError, listing
from heldout.language.account import Itemisation
from heldout.language.fold_program import outputs
from heldout.language.likelihood.families import family_of
from heldout.language.likelihood.itemising import BOUNDED
from heldout.language.syntax import calls

_VALUES_FOLLOWED = 6  # a circle is written for all rows alike, so a few show it
_STEPS_FOLLOWED = 12
_BUILT_IN = "each entry is made of Stan's own densities, with their constants"


@dataclass(frozen=True)
class Normalisation:
    separation: Separation
    terms: Itemisation | None
    agreement: Agreement
    data: Mapping[str, Any]
    censored_rows: np.ndarray
    slack: float  # a mass within this of one is not shown to be wrong

    def check(self) -> Measure:
        separation, terms = self.separation, self.terms
        whole = self._check_of(separation, "entries")
        if self._is_normalised_as_written:
            return whole.measure(_BUILT_IN)
        if separation.points.sizes[separation.ownership.point[separation.scored]].max() == 1:
            return self._term_by_term(whole)
        if terms and terms.only_densities and self.agreement is Agreement.UP_TO_CONSTANTS:
            raise HeldoutError(
                f"`{separation.name}` is not a normalised density: it differs by a constant from "
                "the densities of the model block. Keep their constants, or set `log_lik: model`."
            )
        if count := sum_over_outcomes(separation, whole.probabilities, whole.data):
            return whole.measure(whole.were_summed(count))
        return self._of_built_in_terms(whole) if self._is_built_in else self._written_by_hand(whole)

    def _check_of(self, some: Separation, parts: str) -> DensityCheck:
        censored = np.array([self.censored_rows[rows].any() for rows in some.points.rows])
        # Only the model's terms can show that it is truncated where log_lik is.
        compared = self.agreement is not Agreement.UNTESTED
        by_entry = censored[some.ownership.point]
        return DensityCheck(some, self.data, by_entry, compared, self.slack, parts)

    @property
    def _equal_terms(self) -> Itemisation | None:
        return self.terms if self.agreement is Agreement.EXACT else None

    @property
    def _is_built_in(self) -> bool:
        terms = self._equal_terms
        return bool(terms and terms.only_densities and not self.separation.reading.can_rule_out)

    @property
    def _is_normalised_as_written(self) -> bool:
        reading, terms = self.separation.reading, self._equal_terms
        if reading.can_rule_out:
            return False
        if terms and terms.is_normalised_as_written:
            return True
        bounded = any(family_of(call)[0] in BOUNDED for call in calls(*reading.statements))
        return reading.log_lik_is_one_density and not (bounded or reading.truncations)

    def _finer(self) -> DensityCheck | None:
        """Of the model's terms, if log_lik equals them and they cover fewer values each."""
        separation, terms, reading = self.separation, self._equal_terms, self.separation.reading
        if not (terms and reading.roles.own_terms in outputs(reading.original)):
            return None
        cut = points_of_terms(terms, separation.points)
        if not cut or len(cut[0]) <= len(separation.points):
            return None
        by_term = Separation(TermProbe(separation.probe, cut[0]), reading)
        return self._check_of(by_term, "model's terms")

    def _term_by_term(self, check: DensityCheck) -> Measure:
        tested = check.separation
        if tested.ownership.entangled and self.agreement is not Agreement.UNTESTED:
            _check_no_circle(tested)
        try:
            found = check.run()
        except Untestable:
            if not self._is_built_in:
                raise
            found = check.measure(_BUILT_IN)
        if tested is self.separation:
            return found
        has_probability = self.separation.points.total(found.probability_values) > 0
        return replace(found, probabilities=has_probability[self.separation.ownership.point])

    def _of_built_in_terms(self, whole: DensityCheck) -> Measure:
        assert self.terms
        check = self._finer() or whole
        if check.points.sizes.max() == 1:
            return self._term_by_term(check)
        # The arguments of a multivariate density may read other entries, but not its own.
        if check.separation.ownership.entangled and self.terms.once:
            _check_no_circle(check.separation)
        elif self.terms.reads_others:
            return whole.run()
        return whole.measure(_BUILT_IN)

    def _written_by_hand(self, whole: DensityCheck) -> Measure:
        """The terms of single values need not be normalised each, for their sum to be."""
        separation = self.separation
        summed = None if separation.ownership.entangled else summed_over_choices(separation.probe)
        finer, fault = None if summed else self._finer(), None
        try:
            if finer:
                return self._term_by_term(finer)
        except HeldoutError as error:
            assert finer
            fault = None if finer.separation.ownership.entangled else error
        try:
            return whole.run()
        except Untestable as reason:
            if not summed:
                raise fault or reason from None
        check = self._check_of(Separation(summed, separation.reading), "entries")
        try:
            return whole.measure(check.run().shown)
        except Untestable:
            raise
        except HeldoutError:
            response = listing(separation.probe.response)
            raise NotJointlyNormalised(
                f"`{separation.name}` does not add up to one over `{response}` together."
            ) from None


def _check_no_circle(separation: Separation) -> None:
    """Densities multiply to a joint one only if no value helps to predict what predicts it."""
    scored, point = separation.scored, separation.ownership.point
    places = np.unique(np.linspace(0, len(scored) - 1, _VALUES_FOLLOWED).astype(int))
    for entry in scored[places]:
        reached = np.setdiff1d(point[separation.moved_by(point[[entry]])], [point[entry], -1])
        for _ in range(_STEPS_FOLLOWED if len(reached) else 0):
            moved = separation.moved_by(reached)
            if moved.all() and np.isnan(separation.changed(reached)).any():
                break  # the program rejects this change, which shows nothing
            if moved[entry]:
                raise HeldoutError(
                    f"the response predicts itself at points {separation.labels_of([entry])}: a "
                    "value helps to predict others that help to predict it, as through the mean "
                    "of its own group, so the model's terms are no density of the response. "
                    "Predict from a parameter for each group, or from earlier values only."
                )
            if len(more := np.union1d(reached, point[moved & (point >= 0)])) == len(reached):
                break
            reached = more
