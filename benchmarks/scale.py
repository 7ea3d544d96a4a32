"""How the cost grows with rows and models, and what each scheme, format and function costs."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import heldout
import projects
from arrays import log_lik
from heldout.data.table import read_table
from heldout.report.page import write_report
from heldout.report.view import RunView
from measure import heldout as command
from measure import least, measure, python, table


def _seconds(work: Callable[[], object]) -> str:
    start = time.process_time()
    work()
    return f"{time.process_time() - start:.3f}"


def _whole_run(label: str, folder: Path) -> list:
    cost = projects.run(folder)
    folds = projects.results(folder, "pointwise").groupby("model")["fold"].nunique().sum()
    stored = sum(p.stat().st_size for p in folder.glob("results/draws/refits-*/*"))
    again = measure(command("run"), folder)
    out = folder / "results"
    report = _seconds(lambda: write_report(RunView(out), folder / "again.html", folder / "again"))
    return [
        label,
        folds,
        f"{cost.cpu:.0f}",
        f"{1000 * cost.cpu / folds:.0f}",
        f"{cost.megabytes:.0f}",
        f"{stored / 1e6:.1f}",
        f"{again.cpu:.1f}",
        report,
    ]


_RUNS = "Folds | CPU s | ms a fold | Peak MB | Fold files, MB | Rerun, CPU s | Report, CPU s"


def sizes(scratch: Path) -> str:
    shapes = ((1000, 1), (10_000, 1), (100, 2), (100, 20))
    rows = [
        _whole_run(f"{n:,} × {m}", projects.regression(scratch / f"size-{n}-{m}", n, m))
        for n, m in shapes
    ]
    return table(f"Rows × models | {_RUNS}", rows)


def schemes(scratch: Path) -> str:
    settings = {"kfold": {}, "group": {"by": "g"}, "future": {"min_train": 20}}
    rows = [
        _whole_run(
            f"`{name}`, {n:,}",
            projects.regression(scratch / f"{name}-{n}", n, cv={"scheme": name} | keys),
        )
        for name, keys in settings.items()
        for n in (50, 1000)
    ]
    return table(f"Scheme, rows | {_RUNS}", rows)


def parts(scratch: Path) -> str:
    writers = {
        "csv": lambda frame, path: frame.to_csv(path, index=False),
        "xlsx": lambda frame, path: frame.to_excel(path, index=False),
        "parquet": lambda frame, path: frame.to_parquet(path),
        "json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    }
    timed: dict[str, list[str]] = {}
    for n in (100, 100, 10_000):  # the first pass pays for the imports
        frame = pd.DataFrame(
            np.random.default_rng(n).normal(size=(n, 10)), columns=list("abcdefghij")
        )
        values, p = log_lik((4, 1000, n)), np.full(n, 1 / n)
        scores = {"a": heldout.waic(values), "b": heldout.waic(1.1 * values)}
        work = {}
        for kind, write in writers.items():
            write(frame, scratch / f"table.{kind}")
            work[f"Read 10 columns of {kind}"] = (read_table, scratch / f"table.{kind}")
        work |= {
            f"`{name}`, 4,000 draws": (getattr(heldout, name), values)
            for name in ("lppd", "waic", "psis_loo")
        }
        work |= {"`mse`, 4,000 draws": (heldout.mse, values, p)}
        work |= {
            "`compare`, 2 models": (heldout.compare, scores),
            "`kl_divergence`": (heldout.kl_divergence, p, p),
        }
        for name, (function, *arguments) in work.items():
            timed.setdefault(name, []).append(_seconds(lambda f=function, a=arguments: f(*a)))
    return table(
        "CPU s | 100 rows | 10,000 rows", [[name, *times[1:]] for name, times in timed.items()]
    )


def start_up(finished: Path, scratch: Path) -> list[list]:
    """Wall times, each the least of five."""
    empty = scratch / "empty"
    empty.mkdir()
    (empty / "Snakefile").write_text("rule all:\n    input: []\n")
    snakemake = least([Path(sys.executable).with_name("snakemake"), "--cores", 2], empty).wall
    numpy = least(python("-c", "import numpy")).wall
    cases = [
        (
            f"A run with nothing to do ({finished.name}), against an empty Snakefile",
            command("run"),
            snakemake,
        ),
        ("`heldout check`, against an empty Snakefile", command("check"), snakemake),
        ("`heldout --help`, against `import numpy`", command("--help"), numpy),
        ("`import heldout`, against `import numpy`", python("-c", "import heldout"), numpy),
    ]
    walls = [(label, least(line, finished).wall, base) for label, line, base in cases]
    return [
        [label, f"{wall:.2f} s / {base:.2f} s", f"{wall / base:.2f}×"]
        for label, wall, base in walls
    ]
