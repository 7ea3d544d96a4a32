"""The cells that only fill a padded array must not be fitted as if they were observed."""

import numpy as np

from heldout.audit.probe import Probe
from heldout.audit.reading import Reading
from heldout.core.errors import HeldoutError
from heldout.data.arrangement import PADDING, Arrangement
from heldout.language import syntax as s
from heldout.language.flow import simple_statements

_VALUES_TRIED = 5  # observed ones, from the least to the greatest
_TOLERANCE, _RELATIVE_TOLERANCE = 1e-4, 1e-10  # above rounding; far below any term that matters


def check_padding(probe: Probe, reading: Reading, arrangement: Arrangement) -> None:
    for name, y in probe.response.items():
        padding = probe.points.of_value[name] == PADDING
        if not padding.any():
            continue
        target, seen = probe.target(probe.response), np.unique(y[~padding])
        tolerance = _TOLERANCE + _RELATIVE_TOLERANCE * np.abs(target).max()
        places = np.unique(np.linspace(0, len(seen) - 1, _VALUES_TRIED).astype(int))
        # The last is for counts out of so few trials that the observed ones are impossible.
        changed = (probe.target({name: np.where(padding, x, y)}) for x in (*seen[places], y + 1))
        with np.errstate(invalid="ignore"):  # where no other value is possible, it adds nothing
            moves = [np.ptp(other - target) > tolerance for other in changed]
        is_skipped = name in arrangement.marked and all(moves[:-1]) and _tests_each_value(reading)
        if any(moves) and not is_skipped:
            raise HeldoutError(
                f"the model fits the padding of `{name}` as if it were observed, since the groups "
                f"of '{arrangement.by}' differ in length. Declare their lengths, fill them with "
                f"`{{sizes: {arrangement.by}}}` and end each group's loop there. If the program "
                f"skips a value that marks padding, give that as `fill` in the entry of `{name}`."
            )


def _tests_each_value(reading: Reading) -> bool:
    """Whether every term of the likelihood stands under a condition on the response."""
    terms = set(map(id, reading.likelihood))
    return all(
        reading.in_model.of(*control) & reading.response
        for node, control in simple_statements(reading.model)
        if not terms.isdisjoint(map(id, s.walk(node)))
    )
