"""Ask SLURM what Snakemake's plugin does not: what a partition offers, and why a job waits."""

import math
import subprocess
from dataclasses import dataclass
from functools import cache

_TIMEOUT_SECONDS = 20  # a controller that is down must not hold up a stop
# By how squeue's reason begins.
_ADVICE = {
    ("Resources", "Priority"): "The cluster is busy; it should start by itself.",
    ("ReqNodeNotAvail", "Nodes required", "PartitionDown", "PartitionInactive"): (
        "The nodes are down or reserved. Wait, or choose another `slurm_partition`."
    ),
    ("PartitionTimeLimit", "QOSMaxWall", "AssocMaxWall"): (
        "It asks for more time than is allowed. Stop, and add `--set-resources {rule}:runtime=1h`."
    ),
    ("PartitionConfig", "PartitionNodeLimit", "BadConstraints", "QOSMaxCpuPerJob", "MaxMem"): (
        "It may never start. Stop, and ask for less with `--max-threads 1` or `--set-resources "
        "{rule}:mem_mb=2000`, or choose another `slurm_partition`."
    ),
}


def _ask(*command: str) -> list[list[str]]:
    """The fields of each line; none if SLURM does not answer, which the plugin itself reports."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [line.split("|") for line in done.stdout.splitlines()]


@dataclass(frozen=True)
class Limits:
    """The most that one job can have."""

    cpus: float = math.inf
    minutes: float = math.inf


@cache
def partition_limits(names: str | None) -> Limits:
    """Of any of these partitions, or of the default one."""
    chosen = ["--partition", names] if names else []
    rows = _ask("sinfo", "--noheader", "--exact", "--format=%P|%c|%B|%l", *chosen)
    rows = [row for row in rows if names or row[0].endswith("*")]
    if not rows:
        return Limits()
    return Limits(
        max(min(_count(on_node), _count(allowed)) for _, on_node, allowed, _ in rows),
        max(_minutes(row[-1]) for row in rows),
    )


def _count(text: str) -> float:
    return int(text) if text.isdigit() else math.inf


def _minutes(limit: str) -> float:
    """
    >>> _minutes("30:00"), _minutes("2:00:00"), _minutes("1-00:05:00"), _minutes("infinite")
    (30, 120, 1445, inf)
    """
    if ":" not in limit:
        return math.inf
    parts = map(int, reversed(limit.replace("-", ":").split(":")[:-1]))
    return sum(part * size for part, size in zip(parts, (1, 60, 1440), strict=False))


def why_pending(run_name: str) -> list[str]:
    """A sentence for each rule and reason. The plugin gives all of a run's jobs one name."""
    chosen = "--noheader", "--name", run_name, "--states=PENDING"
    sentences = {}
    for reason, cpus, memory, limit, partition, comment, *_ in _ask(
        "squeue", *chosen, "--format=%r|%C|%m|%l|%P|%k"
    ):
        rule = comment.removeprefix("rule_").partition("_wildcards_")[0]
        advice = next((text for starts, text in _ADVICE.items() if reason.startswith(starts)), "")
        if reason != "None":  # SLURM has not yet looked at it
            sentences[rule, reason] = (
                f"a job of rule '{rule}' waits in partition '{partition}' for the reason "
                f"'{reason}'. It asks for {cpus} CPU, {memory} of memory and {limit}. "
                + advice.format(rule=rule)
            ).rstrip()
    return list(sentences.values())


def cancel(run_name: str) -> None:
    _ask("scancel", "--name", run_name)
