"""The one codec of a refit's draws. Refit jobs write with it, so only reading imports NumPy.

A run is little-endian doubles: its chains, draws, columns and how many of the columns are
gradients, then the values. The columns are the sampler's, the generated ones, any unconstrained
positions, and the gradients of the negative log density. Runs from format 4 on then have how many
parameters they give the means of, those means, and all parameters at some draws of each chain.
"""

from __future__ import annotations

from _struct import pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np

# The sampler's columns that are kept, with their places in CmdStan's output.
SAMPLER_COLUMNS = {"lp__": 0, "stepsize__": 2, "n_leapfrog__": 4, "divergent__": 5}
AT_CONSTRAINT = -1.0  # in place of a divergence, where a step only broke a declared constraint
_HEADER = 4


def pack_values(values: Sequence[float]) -> bytes:
    return pack(f"<{len(values)}d", *values)


def pack_run(
    chains: int,
    outputs: int,
    gradients: int,
    draws: list[bytes],
    means: Sequence[float] = (),
    kept: Sequence[bytes] = (),
) -> bytes:
    """`draws` and `kept` are packed rows, chain after chain. No chains means no start."""
    columns = len(SAMPLER_COLUMNS) + outputs + 2 * gradients
    header = pack_values((chains, len(draws) // max(chains, 1), columns, gradients))
    return b"".join([header, *draws, pack_values((len(means), *means, len(kept))), *kept])


def unpack_run(content: bytes, outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sampler's and generated columns, the gradients of the log density, and the positions.

    Each is (chains, draws, columns). Raises ValueError if the size does not match the header.
    """
    import numpy as np

    stored = np.frombuffer(content, "<f8")
    chains, draws, columns, gradients = stored[:_HEADER].astype(int)
    values = stored[_HEADER : _HEADER + chains * draws * columns].reshape(chains, draws, columns)
    ends = [len(SAMPLER_COLUMNS) + outputs, columns - gradients]
    own, positions, negated = np.split(values, ends, axis=-1)
    return own, -negated, positions


def _after_values(content: bytes) -> tuple[int, np.ndarray]:
    import numpy as np

    stored = np.frombuffer(content, "<f8")
    chains, draws, columns = stored[: _HEADER - 1].astype(int)
    return chains, stored[_HEADER + chains * draws * columns :]


def is_of_earlier_format(content: bytes) -> bool:
    return not len(_after_values(content)[1])


def unpack_parameters(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The means, and the kept draws as (chains, draws, parameters). Either may be empty."""
    import numpy as np

    chains, rest = _after_values(content)
    means, rest = np.split(rest[1:], [int(rest[0]) if len(rest) else 0])
    if len(rest) < 2:
        return means, np.empty((chains, 0, 0))
    return means, rest[1:].reshape(chains, int(rest[0]) // chains, -1)
