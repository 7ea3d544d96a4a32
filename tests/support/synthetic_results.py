"""Seeded results folders that follow docs/results.md, made without Stan."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from heldout.design.task import Task
from heldout.refit.influence import Influence
from heldout.results.comparison import compare_run
from heldout.results.parameters import influence_table
from heldout.results.records import ModelRecord
from heldout.results.schema import INFLUENCE, PARAMETERS, PREDICTIONS
from heldout.results.tables import write_table

AWKWARD_NAMES = [
    "<script>alert(1)</script>",
    "$x$ & 50% _a_ #1",
    r"$\frac{$ a|b {c} ~^",
    "modèle à pentes variées",
    "階層モデル" * 12,
    "varying_intercept_and_slope_with_a_very_long_name_0123456789",
]
TASKS = {
    "loo": ("predicting each row from all the other rows", "row"),
    "kfold": ("predicting each row from the other 9 of 10 folds", "row"),
    "group": ("predicting each group from all the other groups", "group"),
    "future": ("predicting the next row from all earlier rows", "forecast"),
}
PROGRAM = """data {
  int<lower=0> N;
  vector[N] x, y;
}
parameters {
  real a, b;
  real<lower=0> sigma;
}
model {
  y ~ normal(a + b * x, sigma);
}
"""


def write_results(
    folder: Path,
    names: Sequence[str] = ("student", "normal"),
    n: int = 60,
    *,
    scheme: str = "loo",
    refit: str = "all",
    replicates: bool = True,
    troubled: bool = False,
    impossible: bool = False,
    nested: bool = False,
) -> Path:
    """Write a run. If `troubled`, the last model has every fault that a run can report.

    If `impossible`, the last model gives its first unit a held-out probability of zero.
    If `nested`, there are parameters, and each model has one coefficient more than the next.
    """
    rng = np.random.default_rng(1)
    units = [f"site {i}" for i in range(n)] if scheme == "group" else list(range(1, n + 1))
    size = 3 if scheme == "group" else 1
    x = rng.normal(size=n * size)
    noise = rng.normal(size=n * size)
    noise[-size] = 4.5
    rows = pd.DataFrame({"unit": np.repeat(units, size), "row": np.arange(1, n * size + 1)})
    observations = rows.assign(x=x.round(3), weight=(10 + 2 * x + noise).round(2), kind="a <b>")

    pointwise, predictions, records = [], [], {}
    for place, name in enumerate(names):
        bad = troubled and name == names[-1]
        mean, sd = 10 + (2 - 0.6 * math.sqrt(place)) * x, 1.05
        z = (observations["weight"].to_numpy() - mean) / sd
        pointwise.append(
            _pointwise(rng, z.reshape(n, size), refit, bad).assign(model=name, unit=units)
        )
        fitted = {"mean": mean + 0.02 * z, "mean_cv": mean}
        for suffix in ("", "_cv"):
            fitted[f"lower{suffix}"] = fitted[f"mean{suffix}"] - 1.645 * sd
            fitted[f"upper{suffix}"] = fitted[f"mean{suffix}"] + 1.645 * sd
        pit = [_normal_cdf(value) for value in z]
        predictions.append(
            rows.assign(model=name, observed=observations["weight"], pit=pit, **fitted)
        )
        records[name] = _record(n, refit, replicates, bad)

    if impossible:
        pointwise[-1].loc[0, ["elpd_exact", "elpd_psis", "elpd_plain", "elpd_waic"]] = -np.inf

    refit_method = {"all": "exact", "unreliable": "psis+refit", "none": None}[refit]
    criteria = pd.DataFrame(
        _totals(table, predicted, records[name], refit_method)
        for name, table, predicted in zip(names, pointwise, predictions, strict=True)
    )
    description, unit = TASKS[scheme]
    lags = 0 if scheme == "future" else None
    task = Task(scheme=scheme, refit=refit, description=description, unit=unit, lags=lags)
    models = msgspec.convert(records, dict[str, ModelRecord])
    comparison, headline = compare_run(criteria, pd.concat(pointwise), task, models)
    tables = {
        "criteria": criteria,
        "pointwise": pd.concat(pointwise),
        "comparison": comparison,
        "predictions": PREDICTIONS.conform(pd.concat(predictions))[: None if replicates else 0],
        "observations": observations,
    }
    if nested:
        tables |= _parameters(rng, names, tables["pointwise"])
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_table(folder / f"{name}.csv", table)
    run = {
        "format_version": 1,
        "seed": 20240,
        "config": f"data: plants.csv\ncv:\n  scheme: {scheme}\n  refit: {refit}\n",
        "versions": {"heldout": "0.1.0", "CmdStan": "2.37.0", "numpy": "2.3.0"},
        "task": asdict(task),
        "models": records,
        "inputs_digest": "0" * 16,
        "headline": headline,
        "main_method": refit_method or "psis",
    }
    (folder / "run.json").write_text(json.dumps(run), encoding="utf-8")
    return folder


def _parameters(rng, names, pointwise):
    parameters, influence = [], []
    for place, name in enumerate(names):
        inputs = [f"x{k}" for k in range(1, len(names) - place + 1)]
        main = [*(f"beta[{k}]" for k in range(1, len(inputs) + 1)), "sigma"]
        mean = rng.normal(1, 0.2, len(main) + 20)
        summaries = {"mean": mean, "sd": 0.1, "lower": mean - 0.16, "upper": mean + 0.16}
        parameters.append(
            pd.DataFrame(summaries).assign(
                model=name,
                parameter=[*main, *(f"z[{k}]" for k in range(1, 21))],
                input=inputs + [None] * 21,
                derived=False,
                rhat=1.001,
                ess_bulk=2000,
                ess_tail=1500,
            )
        )
        units = pointwise[pointwise["model"] == name]
        units = units.assign(fold=np.arange(len(units)) + 1)
        shift = rng.normal(0, 0.1, (len(units), len(main)))
        influence.append(influence_table(units, Influence(main, shift)))
    return {
        "parameters": PARAMETERS.conform(pd.concat(parameters)),
        "influence": INFLUENCE.conform(pd.concat(influence)),
    }


def _normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


def _pointwise(rng: np.random.Generator, z: np.ndarray, refit: str, bad: bool) -> pd.DataFrame:
    n = len(z)
    elpd = (-0.968 - z**2 / 2).sum(axis=1)
    loss = (0.5 + (z**4).sum(axis=1)) / n * rng.uniform(0.5, 1, n)
    k = rng.normal(0.1, 0.13, n)
    k[-1] = 0.93
    if bad:
        k[:3] = np.inf, -np.inf, np.nan
    high = ~(k <= 0.7)
    psis = elpd + rng.normal(0, 0.004, n) + 0.4 * high
    refitted = {"all": np.ones(n, bool), "unreliable": high, "none": np.zeros(n, bool)}[refit]
    only_refits = np.where(refitted, 1, np.nan)
    table = pd.DataFrame(
        {
            "method": np.where(refitted, "refit", "psis"),
            "status": np.where(high & ~refitted, "high_k", "ok"),
            "lppd": elpd + loss,
            "elpd_exact": np.nan if refit == "none" else np.where(refitted, elpd, psis),
            "mcse_exact": 0.005 * only_refits,
            "elpd_plain": (elpd - 0.25 * high) * only_refits,
            "elpd_psis": psis,
            "pareto_k": k,
            "elpd_waic": elpd + 0.1 * loss,
            "p_waic": 0.9 * loss,
            "rhat": rng.uniform(1, 1.02, n) * only_refits,
            "ess": rng.uniform(400, 900, n) * only_refits,
            "divergences": 0 * only_refits,
            "draws": 1000 * only_refits,
        }
    )
    if bad and refit != "none":
        table.loc[n - 1, ["status", "elpd_exact", "divergences"]] = "failed", np.nan, 14
    return table


def _se(values: pd.Series) -> float:
    return math.sqrt(len(values)) * values.replace(-np.inf, np.nan).std(skipna=False)


def _totals(table: pd.DataFrame, predicted: pd.DataFrame, record: dict, method: str | None) -> dict:
    row = {"model": table["model"][0], "n": len(table), "method": method}
    row |= {"lppd": table["lppd"].sum(), "se_lppd": _se(table["lppd"])}
    for kind in ("exact", "psis", "waic"):
        values = table[f"elpd_{kind}"]
        total = values.sum(skipna=False)
        row |= {f"elpd_{kind}": total, f"se_{kind}": _se(values), f"p_{kind}": row["lppd"] - total}
    row |= {
        "mcse_exact": 0.08 if math.isfinite(row["elpd_exact"]) else np.nan,
        "n_refit": (table["method"] == "refit").sum(),
        "n_failed": (table["status"] == "failed").sum(),
        "elpd_plain": table["elpd_plain"].sum(skipna=False),
        "n_high_k": (~(table["pareto_k"] <= 0.7)).sum(),
        "waic": -2 * row["elpd_waic"],
        "aic": 6 - 2 * row["lppd"],
        "bic": 3 * math.log(len(table)) - 2 * row["lppd"],
        "n_parameters": 3,
        "mse": ((predicted["observed"] - predicted["mean"]) ** 2).mean(),
        "mse_cv": ((predicted["observed"] - predicted["mean_cv"]) ** 2).mean(),
        "mse_scale": record["response_expression"],
    }
    return row | dict.fromkeys(record["absent"], np.nan)


def _record(n: int, refit: str, replicates: bool, bad: bool) -> dict:
    absent = {}
    if not replicates:
        absent |= dict.fromkeys(["mse", "mse_cv"], "The program draws no replicates.")
    if bad:
        absent |= dict.fromkeys(["aic", "bic", "n_parameters"], "The likelihood has no maximum.")
    refits = {
        "runs": n + 4,
        "intermediate": 2,
        "draws": 1000 * (n + 4),
        "extra_full_draws": 0,
        "cold_checks": 2,
        "unbridged": 0,
        "controlled": False,
        "wanted_mcse": 0.1,
        "met": not bad,
    }
    return {
        "program_path": "stan/regression.stan",
        "program": PROGRAM,
        "data_path": "plants.csv",
        "data_sha256": "9f86d081884c7d65" * 4,
        "sampler": {"chains": 4, "iter_warmup": 1000, "iter_sampling": 1000},
        "response": "y",
        "outcome": "weight",
        "response_expression": "log(weight)" if bad else "weight",
        "jacobian": -137.25 if bad else None,
        "dropped_rows": [n + 1, n + 2] if bad else [],
        "k_threshold": 0.7,
        "weights": None,
        "trusted": bad,
        "audit": ["Priors and transformed data stay as in the full fit."],
        "fit": {
            "chains": 4,
            "draws": 4000,
            "max_rhat": 1.31 if bad else 1.002,
            "worst_variable": "sigma",
            "min_ess_bulk": None if bad else 2210.4,
            "min_ess_tail": None if bad else 1987.0,
            "divergences": 0,
            "max_treedepth_hits": 0,
            "problems": ["R-hat is 1.31 for sigma"] if bad else [],
            "supplied": False,
        },
        "refits": None if refit == "none" else refits,
        "absent": absent,
    }
