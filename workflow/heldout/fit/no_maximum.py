"""Why the likelihood's highest point is no single, interior maximum."""

import numpy as np

from heldout.core.errors import listing
from heldout.fit.parameters import stan_name

_MAX_NAMED = 4
_MIN_SHARE = 0.01  # of the level directions; a parameter with less only follows by rounding
_END = "so its parameters cannot be counted."


def why_level(
    information: np.ndarray,
    scales: np.ndarray,
    names: list[str],
    peak: np.ndarray,
    least: float,
) -> str:
    """`information` is on the unconstrained scale, where `scales` are the posterior's sds.

    A curvature below `least`, in those sds, is none.
    """
    standard = information * scales * scales[:, None]
    # With a simplex or a correlation matrix, Stan's coordinates are not the named parameters.
    named = len(names) == len(scales)
    if (idle := np.flatnonzero(np.diag(standard) < least)).size:
        ends = [f"{stan_name(names[i])} = {peak[i]:.3g}" for i in idle] if named else []
        where = f" (the search ended at {listing(ends, _MAX_NAMED)})" if named else ""
        return f"The likelihood never falls again as a parameter nears its limit{where}, {_END}"
    curvatures, directions = np.linalg.eigh(standard)
    shares = (directions[:, curvatures <= max(least, curvatures[0])] ** 2).sum(axis=1)
    involved = [stan_name(names[i]) for i in np.flatnonzero(shares > _MIN_SHARE)] if named else []
    which = listing(involved, _MAX_NAMED) or "its parameters"
    return (
        f"The likelihood is level along a combination of {which}, which only the priors settle, "
        f"{_END}"
    )
