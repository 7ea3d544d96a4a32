"""The chance that an event never comes, which a density of its time leaves out."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.audit.slices import Slice

_FAR = (1e30, 1e6, 1e2)  # times the longest time; a survival function may fail at the first
_NEAR_ONE = 0.02  # of survival just after the start, where a steep hazard has already acted


def survivals(
    values: Slice, data: Mapping[str, Any], low: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each indicator that may mark censoring: the rows it marks, and each row's last survival.

    With the indicator set for all rows, log_lik must start at 0 and fall.
    """
    shape = values.probe.response[values.name].shape
    whole = values.y.dtype.kind == "i"
    start = np.where(np.isfinite(low), low, 0.0)
    start = start.astype(int) if whole else values.past(start, 1)
    for name, given in data.items():
        if isinstance(given, dict) or np.shape(given) != shape or len(np.unique(given)) != 2:
            continue
        for mark in np.unique(given):
            marked = {name: np.full(shape, mark)}
            ends = [
                np.full_like(values.y, min(far * values.y.max(), 1e9 if whole else np.inf))
                for far in _FAR
            ]
            with values.probe.at_first_draws(1):
                first, own, *later = (
                    values.log_lik(y, marked)[0] for y in (start, values.y, *ends)
                )
            last = next((x for x in later if not np.isnan(x).any()), None)
            starts_at_one = (first <= 1e-9).all() and (whole or (first > -_NEAR_ONE).all())
            if last is not None and starts_at_one and ((last <= own) & (own <= first + 1e-9)).all():
                yield np.ravel(given)[values.flat] == mark, np.exp(last)
