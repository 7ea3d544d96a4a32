"""Work through a large array a few points at a time, so that temporaries stay in the cache."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

BLOCK_VALUES = 1 << 17  # a megabyte of doubles
# Once a large array has been freed, glibc stops giving each block's temporaries back to the system.
np.empty(8 * BLOCK_VALUES)


def blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices of the first axis that each hold about BLOCK_VALUES values."""
    step = max(1, BLOCK_VALUES // max(1, int(np.prod(shape[1:]))))
    return (slice(start, start + step) for start in range(0, shape[0], step))


def take(array: NDArray[Any], block: slice) -> Floats:
    """One block as contiguous doubles. It may be a view of the caller's array: do not write."""
    return np.ascontiguousarray(array[block], dtype=np.float64)


def per_series(statistic: Callable[[Floats], Floats], values: ArrayLike) -> Floats:
    """Apply a statistic of (points, chains, draws) to each series of (..., chains, draws)."""
    array = np.asarray(values)
    if array.ndim < 2:
        raise ValueError(f"expected (..., chains, draws), not shape {array.shape}")
    leading = array.shape[:-2]
    series = array.reshape(int(np.prod(leading)), *array.shape[-2:])
    result = np.empty(len(series))
    for block in blocks(series.shape):
        result[block] = statistic(take(series, block))
    return result.reshape(leading)[()]


def pooled(block: Floats) -> Floats:
    """(points, chains, draws) as (points, all draws)."""
    return block.reshape(len(block), -1)
