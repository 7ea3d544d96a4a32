"""Is `mcse_exact` honest? Whole runs over many seeds, against a closed form."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy import stats

import projects
from measure import table

SEEDS = range(1, 41)


def closed_form_loo(X: np.ndarray, y: np.ndarray) -> float:
    """Under programs/conjugate.stan, y is multivariate t; each score is a ratio of two such."""

    def evidence(rows: np.ndarray) -> float:
        shape = np.eye(len(rows)) + 25 * X[rows] @ X[rows].T
        return stats.multivariate_t(shape=shape, df=4).logpdf(y[rows])

    rows = np.arange(len(y))
    return sum(evidence(rows) - evidence(rows[rows != i]) for i in rows)


def _settings() -> dict[str, tuple[np.ndarray, np.ndarray, dict]]:
    rng = np.random.default_rng(5)
    x = rng.normal(size=20)
    y = 1 + x + rng.normal(size=20)
    wide, heavy = rng.standard_t(3, size=(2, 60)) ** [[1], [3]]
    sites = np.eye(10)[[0] * 8 + [1] * 8 + [*range(2, 10)]][:, 1:]
    return {
        "20 rows": (x, y, {}),
        "20 rows, an outlier of 12 sd": (x, y + 12 * (x == x.max()), {}),
        "60 heavy-tailed rows, `refit: unreliable`, `mcse: 0.04`": (
            wide,
            wide + heavy,
            {"refit": "unreliable", "mcse": 0.04},
        ),
        "24 rows, eight alone at their sites, `refit: unreliable`": (
            sites,
            sites @ rng.normal(0, 3, 9) + rng.normal(size=24),
            {"refit": "unreliable"},
        ),
    }


def _estimate(folder: Path) -> tuple[float, float]:
    projects.run(folder, cores=1)
    found = projects.results(folder, "criteria").iloc[0]
    return found["elpd_exact"], found["mcse_exact"]


def study(scratch: Path) -> str:
    rows = []
    for name, (x, y, cv) in _settings().items():
        columns = {f"x{k}": values for k, values in enumerate(np.c_[x].T)}
        models = {"line": {"stan": "conjugate.stan", "inputs": {"X": [1, *columns]}}}
        folders = [
            projects.write(
                scratch / f"honesty-{len(rows)}-{seed}",
                columns | {"y": y},
                models,
                seed=seed,
                cv={"folds_per_job": 20} | cv,
            )
            for seed in SEEDS
        ]
        with ThreadPoolExecutor(2) as pool:
            estimates, stated = np.transpose(list(pool.map(_estimate, folders)))
        errors = estimates - closed_form_loo(np.column_stack([np.ones(len(x)), x]), y)
        rmse = np.sqrt(np.mean(errors**2))
        covered = f"{np.sum(np.abs(errors) <= 2 * stated)} of {len(SEEDS)}"
        rows.append([name, covered, f"{stated.mean():.3f}", f"{rmse:.3f}", f"{errors.mean():+.3f}"])
    return table(
        "Data | Truth within 2 × `mcse_exact` | Mean `mcse_exact` | RMS error | Mean error", rows
    )
