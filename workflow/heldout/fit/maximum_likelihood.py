"""The maximum of the likelihood alone, where it exists and its parameters can be counted."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heldout.cmdstan.draws import initial_values
from heldout.cmdstan.evaluator import Evaluator
from heldout.fit.fitted import FittedModel
from heldout.fit.metric import inverse_metric
from heldout.fit.no_maximum import why_level

MAX_AIC_PARAMETERS = 300  # the Hessian costs a gradient for each
_DRAWS = 200  # from which the posterior's scale is taken
_POSTERIOR_STARTS, _RANDOM_STARTS = 4, 2
_MAX_ITERATIONS = 1000  # from each start, so that all cost less than a tenth of a fit's gradients
_OUT_OF_ITERATIONS = "Maximum number of iterations hit"
# Maxima are the same if they agree so closely: in nats, and in posterior sds.
_SAME_HEIGHT, _SAME_PLACE = 2e-3, 0.1
_HIGHER = 0.01  # nats, by which a maximum from a random start must be higher to count
# Against the posterior's curvature. A regular maximum gives about 1, a ridge or an edge about 0.
_MIN_CURVATURE = 1e-5
_MAX_NEWTON_DECREMENT = 1e-6  # twice what one more step could gain
_TOLERANCES = ["tol_rel_obj=10", "tol_rel_grad=100", "tol_obj=1e-13", "history_size=20"]


class NoMaximum(Exception):
    """The message says why, as a sentence."""


@dataclass(frozen=True)
class Maximum:
    log_lik: float = np.nan
    parameters: int | None = None
    reason: str = ""  # why there is none


def why_not_counted(model: FittedModel) -> str:
    """Why the program and its audit rule AIC and BIC out; empty if they do not."""
    reading, findings = model.reading, model.findings
    if not (findings.factorises and model.plan.divides) or findings.weighted:
        return "The likelihood was not shown to be the sum of the entries of log_lik."
    for name in reading.parameters:
        if name not in reading.log_lik_reads and name in model.draws.spans:
            return (
                f"The likelihood does not involve {name}, so counting parameters means "
                "nothing here."
            )
    if reading.is_mixture and not findings.discrete:
        return "The likelihood of a continuous mixture is in general unbounded or singular."
    return ""


def find_maximum(model: FittedModel, evaluator: Evaluator) -> Maximum:
    if reason := why_not_counted(model):
        return Maximum(reason=reason)
    entries = model.scheme.order.tolist()
    names, values = model.draws.take(model.reading.parameters, model.draws.spread(_DRAWS))
    # With far too many parameters, the gradients only serve to count them.
    gradients = model.gradients(evaluator, 2 if len(names) > 2 * MAX_AIC_PARAMETERS else _DRAWS)
    count = gradients.shape[1]
    if count > MAX_AIC_PARAMETERS or count >= len(entries):
        return Maximum(reason=f"{count} parameters are too many for {len(entries)} points.")
    nothing = evaluator.log_prob(evaluator.holding([], with_model=False), jacobian=False)
    if nothing is None or nothing[:, 0].any():
        return Maximum(
            reason="The program adds to the target outside its model block, so priors cannot be "
            "left out."
        )
    chosen = np.linspace(0, len(values) - 1, _POSTERIOR_STARTS).astype(int)
    starts = initial_values(names, values[chosen])
    # Far from the posterior an equation may be stiff, and one gradient can outlast the whole fit.
    random_starts = 0 if model.reading.has_solver else _RANDOM_STARTS
    spread, metric = values.std(axis=0), inverse_metric(gradients)
    try:
        return _maximise(evaluator, entries, starts, random_starts, spread, metric)
    except NoMaximum as reason:
        return Maximum(reason=str(reason))


def _maximise(
    evaluator: Evaluator,
    entries: list[int],
    starts: list[str],
    random_starts: int,
    spread: np.ndarray,
    inverse_metric: np.ndarray,
) -> Maximum:
    """`starts` are posterior draws as JSON; `spread` is each parameter's posterior sd."""
    likelihood = evaluator.holding(entries, -1.0, with_model=False)
    scratch = Path(evaluator.scratch)

    def climb(init: str, number: int) -> np.ndarray | None:
        # A line search that can gain no more is reported as a failure, so read its result.
        method = [
            "optimize",
            "algorithm=lbfgs",
            *_TOLERANCES,
            f"iter={_MAX_ITERATIONS}",
            "jacobian=0",
        ]
        csv = evaluator.run(method, likelihood, f"init={init}", f"id={number + 1}", strict=False)
        if csv is None or not len(csv.values) or not np.isfinite(csv.values[-1, 0]):
            return None
        return csv.values[-1, [i for i, c in enumerate(csv.columns) if c == "lp__" or c in names]]

    names = set(evaluator.names)
    found: list[np.ndarray] = []
    for number, start in enumerate(starts):
        (scratch / "start.json").write_text(start)
        peak = climb("start.json", number)
        if peak is None:
            raise NoMaximum("The optimiser found no maximum of the likelihood.")
        if _OUT_OF_ITERATIONS in evaluator.console:
            raise NoMaximum(
                f"The likelihood was still rising after {_MAX_ITERATIONS:,} steps of the "
                "optimiser, so it may have no maximum."
            )
        if not found:
            _check_curvature(evaluator, likelihood, peak[1:], inverse_metric)
        found.append(peak)
    peaks = np.array(found)
    apart = np.ptp(peaks[:, 1:], axis=0) > _SAME_PLACE * spread + 1e-9
    if np.ptp(peaks[:, 0]) > _SAME_HEIGHT or apart.any():
        raise NoMaximum(
            "Optimisations from different starts disagree on the maximum of the likelihood."
        )
    best = float(peaks[:, 0].max())
    for number in range(random_starts):
        peak = climb("2", number)
        if peak is not None and peak[0] > best + _HIGHER:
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
    method = ["laplace", f"mode={mode.name}", "jacobian=0", "draws=1", "calculate_lp=0"]
    evaluator.run(method, likelihood, f"diagnostic_file={curvature.name}")
    unknown = NoMaximum("The likelihood has no finite curvature at its highest point.")
    try:
        record = json.loads(curvature.read_text().replace("Inf", "Infinity"))
    except (OSError, ValueError):
        raise unknown from None
    root = np.linalg.cholesky(
        inverse_metric if inverse_metric.ndim == 2 else np.diag(inverse_metric)
    )
    hessian = np.array(record["Hessian"], float)
    if not np.isfinite(hessian).all():
        raise unknown
    information, gradient = -root.T @ hessian @ root, root.T @ np.array(record["gradient"], float)
    if np.linalg.eigvalsh(information)[0] < _MIN_CURVATURE:
        scales = np.linalg.norm(root, axis=1)
        raise NoMaximum(why_level(-hessian, scales, evaluator.names, peak, _MIN_CURVATURE))
    if not gradient @ np.linalg.solve(information, gradient) < _MAX_NEWTON_DECREMENT:
        raise NoMaximum(
            "The likelihood is not level at its highest point: it has a kink or an edge."
        )
