"""Which parameters carry a model's conclusions."""

from collections.abc import Iterable

import numpy as np

from heldout.cmdstan.draws import Draws

MAX_MAIN = 24  # a table that can be read, and little for each fold to keep


def main_columns(draws: Draws, parameters: Iterable[str]) -> list[str]:
    """CmdStan's columns of whole variables, the shortest first while they fit, in Stan's order.

    A long vector mostly holds an effect for each group or row, which is no conclusion in itself.
    If every variable is long, the start of the shortest stands for it. Constants are left out.
    """
    spans = [draws.spans[name] for name in parameters if name in draws.spans]
    chosen: list[int] = []
    for span in sorted(spans, key=lambda span: span.stop - span.start):
        varying = span.start + np.flatnonzero(np.ptp(draws.values[span], axis=(1, 2)) > 0)
        if chosen and len(chosen) + len(varying) > MAX_MAIN:
            break
        chosen += varying[:MAX_MAIN].tolist()
    return [draws.columns[position] for position in sorted(chosen)]
