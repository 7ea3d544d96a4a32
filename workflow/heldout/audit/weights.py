"""A program that weights its own likelihood must let a weight of 0 remove a point."""

import numpy as np

from heldout.audit.findings import Findings
from heldout.audit.probe import Probe
from heldout.core.errors import HeldoutError
from heldout.design.schemes import Scheme


def check_weights(probe: Probe, scheme: Scheme, findings: Findings) -> None:
    """Also record whether a weight scales its point's entry of log_lik, as bridging needs."""
    point, evaluator, response = np.array(findings.point), probe.evaluator, probe.response
    weights = evaluator.roles.weights
    other, _ = probe.other_response()
    whole, log_lik = probe.target(response), probe.log_lik(response)
    sets = np.array_split(probe.rng.permutation(np.flatnonzero(point >= 0)), 2)
    if findings.entangled:
        sets = [scheme.entries(scheme.folds[i]) for i in (0, len(scheme.folds) // 2)]
    for entries in sets:
        out, half_out = (
            {**probe.fixed, **evaluator.holding(entries.tolist(), w, divide=False)}
            for w in (1.0, 0.5)
        )
        without = evaluator.target(out)
        changed = evaluator.target(out | probe.points.mixed(response, other, point[entries]))
        if not np.ptp(changed - without) < 1e-4:
            raise HeldoutError(
                f"with `{weights}` set to 0 for some points, the model still sees their "
                "responses. Multiply each point's whole term of the likelihood by its weight."
            )
        term = log_lik[:, entries].sum(axis=1)
        findings.bridged &= bool(np.ptp(whole - without - term) < 1e-3)
        findings.partial &= bool(np.ptp(whole - evaluator.target(half_out) - term / 2) < 1e-3)
    findings.notes.append(f"Points are held out through the program's own weights, {weights}.")
