"""The CPU of a whole run on hard models, in full fits of the same program.

A fit is a run with `refit: none`. The CPU of a run with almost no draws is taken off both.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import projects
from measure import table

HEADER = "Project | Units | Refitted | A fit, CPU s | Whole run, in fits | Peak MB | elpd"
_NO_REFITS = ("--config", "cv={refit: none}")
_FEW_DRAWS = (*_NO_REFITS, "sampler={iter_sampling: 50, iter_warmup: 100}")


def frailty(folder: Path) -> Path:
    rng = np.random.default_rng(21)
    x = rng.normal(size=120)
    y = rng.poisson(rng.gamma(2, 1 / 2, 120) * np.exp(2.5 + 0.5 * x))
    return projects.write(folder, {"x": x, "y": y}, {"m": {"stan": "frailty.stan"}})


def wards(folder: Path) -> Path:
    rng = np.random.default_rng(22)
    ward, x = np.repeat(np.arange(25), 12), rng.normal(size=300)
    latent = rng.normal(0, 1, 25)[ward] + rng.normal(1, 0.5, 25)[ward] * x + rng.logistic(size=300)
    columns = {"ward": ward + 1, "x": x, "y": (latent > 0).astype(int)}
    return projects.write(folder, columns, {"m": {"stan": "wards.stan", "inputs": {"J": 25}}})


def in_fits(source: Path, scratch: Path) -> list[object]:
    copies = [projects.copy(source, scratch / f"{source.name}-{i}") for i in range(3)]
    start_up = projects.run(copies[0], *_FEW_DRAWS).cpu
    fit = projects.run(copies[1], *_NO_REFITS).cpu - start_up
    whole = projects.run(copies[2])
    found = projects.results(copies[2], "criteria").iloc[0]
    (record,) = json.loads((copies[2] / "results/run.json").read_text())["models"].values()
    missed = "" if record["refits"]["met"] else " (more than wanted)"
    return [
        f"`{source.name}`",
        f"{found['n']:,}",
        found["n_refit"],
        f"{fit:.1f}",
        f"{(whole.cpu - start_up) / fit:.1f}",
        f"{whole.megabytes:.0f}",
        f"{found['elpd_exact']:.2f} ± {found['mcse_exact']:.2f}{missed}",
    ]


def study(given: Iterable[Path], scratch: Path) -> str:
    simulated = [make(scratch / make.__name__) for make in (frailty, wards)]
    return table(HEADER, [in_fits(source, scratch) for source in (*given, *simulated)])
