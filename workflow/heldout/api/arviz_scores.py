"""A run's scores as ArviZ's `ELPDData`, which `az.compare` takes."""

from typing import Any

import numpy as np
import xarray as xr

from heldout.api.posteriors import is_arviz_0
from heldout.api.scores import RunScores
from heldout.core.errors import HeldoutError


def as_elpd_data(scores: RunScores) -> Any:
    if odd := int((~np.isfinite(scores.pointwise)).sum()):
        raise HeldoutError(
            f"Model {scores.model} has no finite score for {odd} of {scores.n} points, which ArviZ "
            "would skip in silence. Name the other models."
        )
    record = scores.source.run.models[scores.model]
    pointwise = xr.DataArray(scores.pointwise, {"unit": scores.units})
    shared: dict[str, Any] = {
        "n_samples": record.fit.draws,
        "n_data_points": scores.n,
        "warning": bool(scores.doubts),
        "scale": "log",
        "good_k": record.k_threshold,
    }
    if is_arviz_0():
        from arviz.stats.stats_utils import ELPDData

        # It finds the first three by their position.
        totals = {"elpd_loo": scores.total, "se": scores.se, "p_loo": scores.p}
        found = totals | shared | {"loo_i": pointwise}
        return ELPDData(data=[*found.values()], index=[*found])
    from arviz_stats import utils

    shared |= {"elpd": scores.total, "se": scores.se, "p": scores.p, "elpd_i": pointwise}
    if hasattr(utils, "ELPDDataLOO"):  # early in version 1, one class had a field for the kind
        return vars(utils)["ELPDDataLOO"](**shared)
    return utils.ELPDData(kind="loo", **shared)
