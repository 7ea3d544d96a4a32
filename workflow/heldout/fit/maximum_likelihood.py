"""The maximum of the likelihood alone, where it exists and its parameters can be counted."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heldout.cmdstan.draws import initial_values
from heldout.cmdstan.evaluator import Evaluator

MAX_AIC_PARAMETERS = 300
_RANDOM_STARTS = 2
# Against the posterior's curvature. A regular maximum gives about 1, a ridge or an edge about 0.
_MIN_CURVATURE = 1e-5
_TOLERANCES = ["tol_rel_obj=10", "tol_rel_grad=100", "tol_obj=1e-13", "history_size=20"]


class NoMaximum(Exception):
    """The message says why, as a sentence."""


@dataclass(frozen=True)
class Maximum:
    log_lik: float
    parameters: int


def maximise(
    evaluator: Evaluator,
    entries: list[int],
    starts: list[str],
    spread: np.ndarray,
    inverse_metric: np.ndarray,
) -> Maximum:
    """`starts` are posterior draws as JSON; `spread` is each parameter's posterior sd."""
    likelihood = evaluator.holding(entries, -1.0, with_model=False)
    scratch = Path(evaluator.scratch)

    def climb(init: str, number: int) -> np.ndarray | None:
        # A line search that can gain no more is reported as a failure, so read its result.
        method = ["optimize", "algorithm=lbfgs", *_TOLERANCES, "iter=5000", "jacobian=0"]
        csv = evaluator.run(method, likelihood, f"init={init}", f"id={number + 1}", strict=False)
        if csv is None or not len(csv.values) or not np.isfinite(csv.values[-1, 0]):
            return None
        return csv.values[-1, [i for i, c in enumerate(csv.columns) if c == "lp__" or c in names]]

    names = set(evaluator.names)
    found: list[np.ndarray] = []
    for number, start in enumerate(starts):
        (scratch / "start.json").write_text(start)
        peak = climb(str(scratch / "start.json"), number)
        if peak is None:
            raise NoMaximum("The optimiser found no maximum of the likelihood.")
        if not found:
            _check_curvature(evaluator, likelihood, peak[1:], inverse_metric)
        found.append(peak)
    peaks = np.array(found)
    if np.ptp(peaks[:, 0]) > 2e-3 or (np.ptp(peaks[:, 1:], axis=0) > 0.1 * spread + 1e-9).any():
        raise NoMaximum(
            "Optimisations from different starts disagree on the maximum of the likelihood."
        )
    best = float(peaks[:, 0].max())
    for number in range(_RANDOM_STARTS):
        peak = climb("2", number)
        if peak is not None and peak[0] > best + 0.01:
            raise NoMaximum("The likelihood has a higher maximum far from the posterior.")
    return Maximum(best, len(inverse_metric))


def _check_curvature(
    evaluator: Evaluator,
    likelihood: dict[str, object],
    peak: np.ndarray,
    inverse_metric: np.ndarray,
) -> None:
    mode, curvature = Path(evaluator.scratch, "mode.json"), Path(evaluator.scratch, "hessian.json")
    mode.write_text(initial_values(evaluator.names, peak[None])[0])
    method = ["laplace", f"mode={mode}", "jacobian=0", "draws=1", "calculate_lp=0"]
    evaluator.run(method, likelihood, f"diagnostic_file={curvature}")
    singular = NoMaximum(
        "The likelihood has no single interior maximum (the model is hierarchical or "
        "unidentified, a parameter runs to its bound, or the data are separated), so its "
        "parameters cannot be counted."
    )
    try:
        record = json.loads(curvature.read_text().replace("Inf", "Infinity"))
    except (OSError, ValueError):
        raise singular from None
    root = np.linalg.cholesky(
        inverse_metric if inverse_metric.ndim == 2 else np.diag(inverse_metric)
    )
    information = -root.T @ np.array(record["Hessian"], float) @ root
    gradient = root.T @ np.array(record["gradient"], float)
    if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] < _MIN_CURVATURE:
        raise singular
    if not gradient @ np.linalg.solve(information, gradient) < 1e-6:
        raise singular
