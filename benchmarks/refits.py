"""Whole runs against the refit loops."""

import json
import os
import shutil
from pathlib import Path

import numpy as np

import peers
import projects
from heldout.cli import shipped
from heldout.cmdstan.compile import compile_program, executable_path
from heldout.cmdstan.toolchain import ensure_toolchain
from heldout.pipeline.prepare import Prepared
from measure import HERE, Cost, heldout, measure, python, table

HEADER = "Work | Method | CPU s | Wall s | Peak MB | Error | CPU against heldout"


def _peer(kind: str, folder: Path, rows: list[int], **environment: str) -> tuple[Cost, np.ndarray]:
    environment = {"CMDSTAN": ensure_toolchain().home} | environment
    cost = measure(python(HERE / "peers.py", kind, folder, *rows), **environment)
    return cost, np.array(json.loads((folder / "scores.json").read_text()))


def _with_executable(folder: Path, model: Prepared) -> int:
    text, count = peers.write_task(folder, model)
    (folder / "peer").unlink(missing_ok=True)
    (folder / "peer").symlink_to(compile_program(ensure_toolchain(), text))
    return count


def _row(work: str, method: str, cost: Cost, error: str, ours: Cost) -> list:
    ratio = "" if cost is ours else f"{cost.cpu / ours.cpu:.1f}×"
    return [
        work,
        method,
        f"{cost.cpu:.1f}",
        f"{cost.wall:.1f}",
        f"{cost.megabytes:.0f}",
        error,
        ratio,
    ]


def _our_error(folder: Path) -> str:
    criteria, truths = projects.results(folder, "criteria"), projects.truths(folder)
    return ", ".join(
        (f"{row.elpd_exact - truths[row.model]:+.2f} " if truths else "")
        + f"± {row.mcse_exact:.2f}"
        for row in criteria.itertuples()
    )


def against_loops(
    work: str, folder: Path, sampled: dict[str, int | None]
) -> tuple[list[list], Cost]:
    """`sampled` says on how many folds of each model a loop is run; None is all."""
    ours = projects.run(folder)
    rows = [_row(work, "heldout", ours, _our_error(folder), ours)]
    pointwise, truths = projects.results(folder, "pointwise"), projects.truths(folder)
    for kind, size in sampled.items():
        totals, memory, errors = np.zeros(2), 0.0, []
        for name, model in projects.prepared(folder).items():
            count = _with_executable(folder / name, model)
            chosen = np.random.default_rng(0).permutation(count)[:size].tolist()
            start, _ = _peer(kind, folder / name, [])
            cost, scores = _peer(kind, folder / name, chosen)
            fixed = np.array([start.cpu, start.wall])
            totals += fixed + (np.array([cost.cpu, cost.wall]) - fixed) * count / len(chosen)
            memory = max(memory, cost.megabytes)
            reference = pointwise[pointwise["model"] == name]["elpd_exact"].to_numpy()
            if len(chosen) == count:
                errors.append(f"{scores.sum() - truths.get(name, reference.sum()):+.2f}")
            else:
                errors.append(
                    f"≈ ± {np.sqrt(count * np.mean((scores - reference[chosen]) ** 2)):.2f}"
                )
        label = {"loop": "the loop", "tuned": "tuned loop"}[kind] + f" ({size} folds timed)" * bool(
            size
        )
        rows.append(_row("", label, Cost(*totals, memory), ", ".join(errors), ours))
    return rows, ours


def against_reloo(case: Path, scratch: Path) -> list[list]:
    folder = projects.copy(case, scratch / "unreliable", cv={"refit": "unreliable"})
    ours = projects.run(folder)
    ((name, model),) = projects.prepared(folder).items()
    _with_executable(folder / name, model)
    cost, (elpd,) = _peer("reloo", folder / name, [])
    return [
        _row(f"{case.name}, `refit: unreliable`", "heldout", ours, _our_error(folder), ours),
        _row("", "ArviZ `reloo`", cost, f"{elpd - projects.truths(folder)[name]:+.2f}", ours),
    ]


def through_snakemake(case: Path, scratch: Path, through_heldout: Cost) -> list:
    folder = projects.copy(case, scratch / "plain")
    shutil.copy(shipped("Snakefile"), folder)
    shutil.copytree(shipped("profiles"), folder / "profiles")
    plain = measure(python("-m", "snakemake", "--cores", 2), folder)
    return [
        f"CPU of `snakemake` against `heldout run`, {case.name}",
        f"{plain.cpu:.1f} s / {through_heldout.cpu:.1f} s",
        f"{plain.cpu / through_heldout.cpu:.2f}×",
    ]


def on_one_core(case: Path, scratch: Path) -> list[list]:
    """The speed-up on two cores, and the share of the CPU that is not CmdStan sampling."""
    two_cores = projects.run(projects.copy(case, scratch / "two-cores"))
    one = projects.run(projects.copy(case, scratch / "one-core"), cores=1)
    folder = projects.copy(case, scratch / "counted")
    toolchain, cache, ledger = ensure_toolchain(), scratch / "counting-cache", scratch / "ledger"
    for model in projects.prepared(folder).values():
        for program in (model.plan.user_program, model.plan.fold_program):
            real = executable_path(toolchain, program)
            stand_in = cache / Path(*real.parts[-4:])
            stand_in.parent.mkdir(parents=True, exist_ok=True)
            count = f'case " $* " in *[\\ =]sample\\ *) times >> "{ledger}";; esac'
            stand_in.write_text(f'#!/bin/bash\n"{real}" "$@"\nstatus=$?\n{count}\nexit $status\n')
            stand_in.chmod(0o755)
    whole = projects.run(folder, HELDOUT_CACHE=str(cache), CMDSTAN=toolchain.home)
    times = [word[:-1].split("m") for word in ledger.read_text().split()]
    seconds = np.array([60 * float(minutes) + float(rest) for minutes, rest in times]).reshape(
        -1, 4
    )
    sampling, counting = seconds[:, 2:].sum(), seconds[:, :2].sum()
    return [
        [
            f"Wall time on 1 core against 2, {case.name}",
            f"{one.wall:.1f} s / {two_cores.wall:.1f} s",
            f"{one.wall / two_cores.wall:.2f}×",
        ],
        [
            f"CPU that is not sampling, {case.name}",
            f"{whole.cpu - counting - sampling:.1f} s / {whole.cpu - counting:.1f} s",
            f"{1 - sampling / (whole.cpu - counting):.0%}",
        ],
    ]


def first_run(scratch: Path) -> str:
    """The example with nothing compiled. Both sides have CmdStan installed."""
    folder, toolchain = scratch / "first", ensure_toolchain()
    measure(heldout("init", folder))
    ours = measure(
        heldout("run", "--cores", 2),
        folder,
        HELDOUT_CACHE=str(scratch / "empty-cache"),
        CMDSTAN=toolchain.home,
    )
    programs = Path(toolchain.home).parent
    path = f"{programs}:{os.defpath}"
    compilers = {"GCC, which conda's CmdStan brings": "*-conda-*-c++", "Clang": "clang++"}
    rows = []
    for label, pattern in compilers.items():
        loop = 0.0
        for name, model in projects.prepared(folder).items():
            own = scratch / "loops" / str(len(rows)) / name
            _, count = peers.write_task(own, model)
            compiler = str(next(programs.glob(pattern)))
            loop += _peer("loop", own, list(range(count)), PATH=path, CXX=compiler)[0].cpu
        rows.append([label, f"{loop:.0f}", f"{ours.cpu:.0f}", f"{ours.cpu / loop:.2f}×"])
    return table("The loop compiles with | The loop, CPU s | heldout, CPU s | Ratio", rows)
