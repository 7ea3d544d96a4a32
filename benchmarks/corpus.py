"""How many programs of a collection heldout takes as they are.

    python benchmarks/corpus.py FOLDER [--keys KEYS.yaml] [--run] [--seconds S] [--log FILE]

Each subfolder of FOLDER is a project with a config.yaml. KEYS maps a subfolder's name to keys to
add: `cv` and `sampler` go to the top level of its config, and any other to each of its models.
Projects are copied to a scratch folder, so the collection is never written to. With `--log`, a
stopped benchmark goes on where it left off, and the counts cover all that the log holds.
"""

import argparse
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

import projects
from heldout.pipeline.paths import Paths

TOP_LEVEL_KEYS = ("cv", "sampler")
CHECK_SECONDS = 120  # far more than any check should take
RUN_SECONDS = 300
GRACE_SECONDS = 20  # for a run that is told to stop to end its own jobs
SHOWN_CHARACTERS = 400  # of a refusal


@dataclass(frozen=True)
class Outcome:
    project: str
    check: str  # "accepted", "refused", "traceback" or "out of time"
    run: str = ""  # empty if it was not run
    seconds: float = 0.0
    message: str = ""
    converged: bool | None = None  # the full fit; None if it did not end
    forecast: tuple[float, float] | None = None  # CPU seconds of the rest of the run
    cpu: float | None = None  # that the rest took, or had taken when its time ran out


def copy_with_keys(
    source: Path, target: Path, keys: dict[str, Any], shared: dict[str, Any]
) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for file in filter(Path.is_file, source.rglob("*")):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)  # without its mode, as a collection may be read-only
    config = yaml.safe_load((target / "config.yaml").read_text("utf-8"))
    for key in TOP_LEVEL_KEYS:
        config[key] = config.get(key, {}) | shared.get(key, {}) | keys.get(key, {})
    for model in config["models"].values():
        model |= {key: value for key, value in keys.items() if key not in TOP_LEVEL_KEYS}
    (target / "config.yaml").write_text(yaml.safe_dump(config), "utf-8")


def heldout(folder: Path, seconds: float, *arguments: str) -> tuple[int | None, str]:
    """The exit code, or None if the time ran out, and all that was printed."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "heldout", *arguments],
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
        finally:
            stop(process)
        log.seek(0)
        return code, log.read()


def stop(process: subprocess.Popen[bytes]) -> None:
    for how in (signal.SIGINT, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, how)
            try:
                process.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                continue


def failure(code: int | None, printed: str) -> str:
    if code is None:
        return "out of time"
    crashed = "Traceback" in printed or "heldout itself failed" in printed
    return "traceback" if crashed else "refused"


def ending(printed: str) -> str:
    return " ".join(printed.split())[-SHOWN_CHARACTERS:]


def stage(folder: Path) -> str:
    """How far an unfinished run came, by the receipts of its steps."""

    def done(*steps: str) -> bool:
        return all(any(folder.glob(str(Paths().model("*").receipt(step)))) for step in steps)

    if done("audit"):
        return "after the audit"
    return "at the audit" if done("sample", "compile_fold") else "before the audit"


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def ended(folder: Path, code: int | None, printed: str) -> tuple[str, str]:
    if code != 0:
        return f"{failure(code, printed)} {stage(folder)}", ending(printed) if code else ""
    criteria = pd.read_csv(folder / "results/criteria.csv")
    if criteria["elpd_exact"].isna().any():
        return "finished without an exact score", f"{criteria['n_failed'].sum()} points failed"
    return "scored", ", ".join(f"{value:.2f}" for value in criteria["elpd_exact"])


def try_project(folder: Path, options: argparse.Namespace) -> Outcome:
    code, printed = heldout(folder, CHECK_SECONDS, "check")
    if code != 0:
        return Outcome(folder.name, failure(code, printed), message=ending(printed))
    if not options.run:
        return Outcome(folder.name, "accepted")
    # The limit is for the run, whether or not the cache has the executables.
    heldout(folder, RUN_SECONDS, "run", "--cores", str(options.cores), "--until", "compile")
    start = time.monotonic()
    command = ("run", "--cores", str(options.cores))
    code, printed = heldout(folder, options.seconds, *command, "--until", "first_answer")
    converged = forecast = cpu = None
    if code == 0:
        converged, before = ", full fit: " not in printed, children_cpu()
        forecast = projects.forecast(folder)
        code, printed = heldout(folder, options.seconds - (time.monotonic() - start), *command)
        cpu = round(children_cpu() - before, 1)
    run, message = ended(folder, code, printed)
    seconds = round(time.monotonic() - start, 1)
    return Outcome(folder.name, "accepted", run, seconds, message, converged, forecast, cpu)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keys", type=Path, help="a YAML file of keys to add, by project")
    parser.add_argument("--set", type=yaml.safe_load, default={}, help="`cv` and `sampler` for all")
    parser.add_argument("--run", action="store_true", help="run each accepted project to the end")
    parser.add_argument("--seconds", type=float, default=RUN_SECONDS, help="the limit of a run")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", metavar="NAME", help="try only these projects")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it in place")
    parser.add_argument("--log", type=Path, help="append outcomes here, and skip those it holds")
    options = parser.parse_args()
    keys = yaml.safe_load(options.keys.read_text("utf-8")) if options.keys else {}
    logged = options.log.read_text("utf-8") if options.log and options.log.exists() else ""
    outcomes = [Outcome(**json.loads(line)) for line in logged.splitlines()]
    done = {outcome.project for outcome in outcomes}
    for config in sorted(options.folder.glob("*/config.yaml")):
        name = config.parent.name
        if name in done or (options.only and name not in options.only):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)) / name
            copy_with_keys(config.parent, folder, keys.get(name, {}), options.set)
            outcomes.append(outcome := try_project(folder, options))
        print(f"{name}: {outcome.run or outcome.check}. {outcome.message}", flush=True)
        if options.log:
            with options.log.open("a", encoding="utf-8") as log:
                print(json.dumps(asdict(outcome)), file=log)
    for step in ("check", "run"):
        counts = Counter(filter(None, (getattr(outcome, step) for outcome in outcomes)))
        for result, count in counts.most_common():
            print(f"{step}: {count} of {counts.total()} {result}")
    over = [outcome for outcome in outcomes if outcome.cpu and "time" not in outcome.run]
    converged = [outcome.run == "scored" for outcome in over if outcome.converged]
    print(f"of the {len(converged)} that converged and ended, {sum(converged)} have a score")
    held = [each.forecast[0] <= each.cpu <= each.forecast[1] for each in over if each.forecast[1]]
    print(f"the forecast held for {sum(held)} of {len(held)}")
    return int(any("traceback" in outcome.check + outcome.run for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
