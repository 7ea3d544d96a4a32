"""Whole runs with the likelihood taken from the model block, against the same written by hand."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import projects
from measure import Cost, table

HEADER = "Work | By hand, CPU s | Derived, CPU s | Ratio | elpd by hand | elpd derived"
# Each program's log_lik loop gets this statement, as a derived likelihood brings replicates too.
WORKS: dict[str, tuple[Callable[[Path], Path], str]] = {
    "A regression, 1,000 rows": (
        partial(projects.regression, rows=1000),
        "normal_rng(X[n] * beta, sqrt(sigma2))",
    ),
    "The same, `refit: unreliable`": (
        partial(projects.regression, rows=1000, cv={"refit": "unreliable"}),
        "normal_rng(X[n] * beta, sqrt(sigma2))",
    ),
    "An ordinal model, 250 rows": (projects.ordinal, "ordered_logistic_rng(X[n] * beta, cuts)"),
    "An ODE, 48 rows": (projects.growth, "lognormal_rng(log(mass[n, 1]), sigma)"),
}


def _with_replicates(text: str, draw: str) -> str:
    text = text.replace("vector[N] log_lik;", "vector[N] log_lik; vector[N] y_rep;")
    return text.replace("log_lik[n] =", f"y_rep[n] = {draw}; log_lik[n] =")


def _without_log_lik(text: str) -> str:
    return text.partition("generated quantities")[0]


def _run(folder: Path, edit: Callable[[str], str]) -> tuple[Cost, str]:
    for program in folder.glob("*.stan"):
        program.write_text(edit(program.read_text()))
    cost, (row,) = projects.run(folder), projects.results(folder, "criteria").itertuples()
    return cost, f"{row.elpd_exact:.2f} ± {row.mcse_exact:.2f}"


def study(scratch: Path) -> str:
    rows = []
    for number, (work, (make, draw)) in enumerate(WORKS.items()):
        edits = (partial(_with_replicates, draw=draw), _without_log_lik)
        runs = [_run(make(scratch / f"{number}-{k}"), edit) for k, edit in enumerate(edits)]
        own, derived = (cost.cpu for cost, _ in runs)
        scores = [score for _, score in runs]
        rows.append([work, f"{own:.1f}", f"{derived:.1f}", f"{derived / own:.2f}×", *scores])
    return table(HEADER, rows)
