"""What the audit records for the refits, and the held-out sets that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heldout.design.plan import Plan
from heldout.design.points import Points, cut_into_points
from heldout.design.schemes import Scheme, ScoredPoints, Span
from heldout.design.splitting import build_scheme


@dataclass(frozen=True)
class MovedFold:
    """A fold whose held-out responses bound a parameter."""

    out: Span
    stand_in: dict[str, float]  # what takes their place, by response variable


@dataclass
class Findings:
    point: list[int] = field(default_factory=list)  # that each entry predicts; -1 for padding
    log_jacobian: list[float] = field(default_factory=list)  # by entry
    probabilities: list[int] = field(default_factory=list)  # points that are censored or atoms
    discrete: bool = False
    factorises: bool = False  # the target is a prior plus the sum of log_lik
    entangled: bool = False  # entries read each other's responses
    weighted: bool = False  # the full fit's weights are not all one
    bridged: bool = True  # log_lik is the log ratio of the posteriors with and without a point
    partial: bool = True  # a point can be held out in part
    moved: list[MovedFold] = field(default_factory=list)
    trusted: bool = False
    leak: float = 0.0  # nats, by which summaries of the response raise the elpd
    why_no_predictions: str = ""  # though the program draws replicates
    notes: list[str] = field(default_factory=list)


def points_of(plan: Plan, data: Mapping[str, Any], entries: int) -> Points:
    response = {name: np.asarray(data[name]) for name in plan.roles.response}
    return cut_into_points(response, entries, plan.rows)


def scheme_of(plan: Plan, points: Points, findings: Findings) -> Scheme:
    scored = [
        (points.rows[point][0], point, entry)
        for entry, point in enumerate(findings.point)
        if point >= 0
    ]
    # Groups keep the order of their labels; rows and their values take the table's.
    scored.sort(key=(lambda item: item[1:]) if plan.rows.units else None)
    rows = [points.rows[point] for _, point, _ in scored]
    labels = [points.labels[point] for _, point, _ in scored]
    entries = [entry for *_, entry in scored]
    request, chosen = plan.request, ScoredPoints(rows, labels, entries)
    return build_scheme(request.cv, request.seed, plan.rows, chosen, not findings.weighted)
