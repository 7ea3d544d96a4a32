"""Condition 2: each entry of `log_lik` is a normalised density, by whichever test fits it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.audit.agreement import Agreement, TermProbe, points_of_terms
from heldout.audit.density import DensityCheck, Measure
from heldout.audit.enumeration import sum_over_outcomes
from heldout.audit.probe import Untestable
from heldout.audit.separation import Separation
from heldout.core.errors import HeldoutError
from heldout.language.fold_program import outputs
from heldout.language.likelihood.families import family_of
from heldout.language.likelihood.itemising import BOUNDED, Itemisation
from heldout.language.syntax import calls

_VALUES_FOLLOWED = 6  # a circle is written for all rows alike, so a few show it
_STEPS_FOLLOWED = 12
_BUILT_IN = "each entry is made of Stan's own densities, with their constants"


def check_normalised(
    separation: Separation,
    terms: Itemisation | None,
    agreement: Agreement,
    data: Mapping[str, Any],
    censored_rows: np.ndarray,
    slack: float = 0.0,
) -> Measure:
    """A mass within `slack` of one is not shown to be wrong."""
    reading, points = separation.reading, separation.points

    def check_of(some: Separation, parts: str) -> DensityCheck:
        censored = np.array([censored_rows[rows].any() for rows in some.points.rows])
        # Only the model's terms can show that it is truncated where log_lik is.
        truncates = agreement is not Agreement.UNTESTED
        return DensityCheck(some, data, censored[some.ownership.point], truncates, slack, parts)

    whole = check_of(separation, "entries")
    several = points.sizes[separation.ownership.point[separation.scored]].max() > 1
    if _is_normalised_as_written(separation, terms if agreement is Agreement.EXACT else None):
        return whole.measure(_BUILT_IN)
    shifted = agreement is Agreement.UP_TO_CONSTANTS
    if several and shifted and terms and terms.only_densities:
        raise HeldoutError(
            f"`{separation.name}` is not a normalised density: it differs by a constant from the "
            "densities of the model block. Keep their constants, or set `log_lik: model`."
        )
    if several and (count := sum_over_outcomes(separation, whole.probabilities)):
        return whole.measure(whole.were_summed(count))
    if agreement is not Agreement.EXACT:
        terms = None
    finer = terms and several and reading.roles.own_terms in outputs(reading.original)
    cut = points_of_terms(terms, points) if terms and finer else None
    tested = separation
    if cut and len(cut[0]) > len(points):
        tested = Separation(TermProbe(separation.probe, cut[0]), reading)
    if tested.ownership.entangled and agreement is not Agreement.UNTESTED:
        _check_no_circle(tested)
    check = whole if tested is separation else check_of(tested, "terms of single values")
    built_in = terms is not None and terms.only_densities and not reading.can_rule_out
    if terms and built_in and tested.points.sizes.max() > 1:
        # The arguments of a multivariate density may read other entries, but not its own.
        built_in = not terms.reads_others or tested.ownership.entangled
        if built_in and (not terms.reads_others or terms.once):
            return whole.measure(_BUILT_IN)
    try:
        found = check.run()
    except Untestable:
        if not built_in:
            raise
        return whole.measure(_BUILT_IN)
    if tested is separation:
        return found
    has_probability = points.total(found.probability_values) > 0
    by_entry = has_probability[separation.ownership.point]
    return replace(found, probabilities=by_entry)


def _is_normalised_as_written(separation: Separation, terms: Itemisation | None) -> bool:
    """`terms` are the model's, if log_lik equals them."""
    reading = separation.reading
    if reading.can_rule_out:
        return False
    if terms and terms.is_normalised_as_written:
        return True
    bounded = any(family_of(call)[0] in BOUNDED for call in calls(*reading.statements))
    return reading.log_lik_is_one_density and not (bounded or reading.truncations)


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
