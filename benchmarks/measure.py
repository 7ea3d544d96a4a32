"""CPU, wall time and memory of a command's whole process tree."""

import os
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    output: str = ""


def measure(command: list, folder: Path = HERE, **environment: str) -> Cost:
    """Memory is the most that the tree held at once, sampled, or its largest process's peak."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    peak, ended = [0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak.append(sum(p.memory_info().rss for p in [root, *root.children(True)]))

    threading.Thread(target=watch, daemon=True).start()
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    ended.set()
    if status:
        raise RuntimeError(f"{command} failed:\n{output[-3000:]}")
    # A child's peak starts at this process's own, and says nothing until it passes that.
    largest = usage.ru_maxrss * (
        usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    )
    megabytes = max(max(peak) / 1e6, largest / 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, megabytes, output)


def least(command: list, folder: Path = HERE, times: int = 5) -> Cost:
    return min((measure(command, folder) for _ in range(times)), key=lambda cost: cost.wall)


def heldout(*arguments: object) -> list:
    return [Path(sys.executable).with_name("heldout"), *arguments]


def python(*arguments: object) -> list:
    return [sys.executable, *arguments]


def table(header: str, rows: list[list]) -> str:
    lines = [header, " | ".join("---" for _ in header.split("|"))]
    return "".join(f"| {line} |\n" for line in lines + [" | ".join(map(str, row)) for row in rows])
