"""Test an entry of one measurement and one choice, such as a response time and the answer."""

import numpy as np

from heldout.audit.probe import Probe, Untestable
from heldout.data.arrangement import PADDING
from heldout.design.points import Points, Response

_MAX_CHOICES = 6  # each multiplies the calls of the program


class NotJointlyNormalised(Untestable):
    """No fault yet: the choice may be given, as an indicator of censoring is, and not predicted."""


class SummedOverChoices(Probe):
    """log_lik as a density of the measurement alone."""

    def __init__(self, probe: Probe, measured: str, chosen: str) -> None:
        whole = probe.points
        points = Points(
            {measured: whole.of_value[measured]},
            {measured: whole.row_of_value[measured]},
            whole.rows,
            whole.labels,
            whole.row_axis,
            whole.of_entry,
        )
        response = {measured: probe.response[measured]}
        super().__init__(
            probe.evaluator, response, points, len(probe.entries), probe.fixed, probe.divides
        )
        self.whole, choice = probe, probe.response[chosen]
        made = whole.of_value[chosen] != PADDING
        self.choices = [
            {chosen: np.where(made, level, choice)} for level in np.unique(choice[made])
        ]

    def log_lik(self, response: Response) -> np.ndarray:
        each = [self.whole.log_lik(response | choice) for choice in self.choices]
        with np.errstate(invalid="ignore"):
            return np.logaddexp.reduce(each)


def summed_over_choices(probe: Probe) -> Probe | None:
    """None unless each point is one real value and one of a few whole numbers."""
    by_kind = {y.dtype.kind: name for name, y in probe.response.items()}
    if len(probe.response) != 2 or len(by_kind) != 2 or (probe.points.sizes != 2).any():
        return None
    few = 1 < len(np.unique(probe.response[by_kind["i"]])) <= _MAX_CHOICES
    return SummedOverChoices(probe, by_kind["f"], by_kind["i"]) if few else None
