"""CmdStan's CSV files, and the full fit as it is kept."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import stanio

from heldout.core.errors import HeldoutError

POSITIONS = "unconstrained__"  # a variable of our own; Stan allows users no such name
_VALUES_AT_ONCE = 50_000  # of a CSV file, while they are Python's own floats
_ROWS_AT_ONCE = 32  # enough to write whole cache lines of each column


def variable_of(column: str) -> str:
    return re.split("[.:]", column, maxsplit=1)[0]


def initial_values(names: list[str], draws: np.ndarray) -> list[str]:
    """Each draw as CmdStan's JSON."""
    variables = stanio.parse_header(",".join(names))
    return [
        stanio.dump_stan_json({name: v.extract_reshape(draw) for name, v in variables.items()})
        for draw in draws
    ]


@dataclass(frozen=True)
class StanCsv:
    columns: list[str]
    values: np.ndarray  # (rows, columns)
    comments: str

    def setting(self, name: str) -> str | None:
        found = re.search(rf"^#\s*{name}\s*=\s*(\S+)", self.comments, re.MULTILINE)
        return found[1] if found else None


def read_stan_csv(path: str | Path) -> StanCsv:
    """Raises ValueError if a row is cut short."""
    comments: list[str] = []

    def table_lines(stream: Iterable[str]) -> Iterator[str]:
        for line in stream:
            if line[0] == "#":
                comments.append(line)
            elif not line.isspace():
                yield line

    with open(path, encoding="utf-8", errors="replace") as stream:
        lines = table_lines(stream)
        columns = next(lines, "").strip().split(",")
        parts, count = [np.empty((0, len(columns)))], max(1, _VALUES_AT_ONCE // len(columns))
        while rows := list(itertools.islice(lines, count)):
            parts.append(_parse_rows(rows))
    return StanCsv(columns, np.concatenate(parts), "".join(comments))


def _parse_rows(rows: list[str]) -> np.ndarray:
    """As JSON, whose parser is as exact as NumPy's and several times as fast."""
    try:
        return np.array(msgspec.json.decode(f"[[{'],['.join(rows)}]]", type=list[list[float]]))
    except msgspec.DecodeError:  # JSON has no `nan` or `inf`
        return np.loadtxt(rows, delimiter=",", ndmin=2, comments=None)


def read_last_columns(path: str | Path, into: np.ndarray) -> None:
    """Fill (columns, rows) a few rows at a time. Raises ValueError if the file is cut short."""
    with open(path, encoding="utf-8", errors="replace") as stream:
        lines = (line for line in stream if line[0] != "#" and not line.isspace())
        width = next(lines, "").count(",") + 1
        for start in range(0, into.shape[1], _ROWS_AT_ONCE):
            block = into[:, start : start + _ROWS_AT_ONCE]
            rows = [row for row in itertools.islice(lines, block.shape[1]) if row.endswith("\n")]
            if len(rows) < block.shape[1] or width < len(into):
                raise ValueError("rows or columns are missing")
            block[...] = _parse_rows(rows).reshape(len(rows), width).T[-len(into) :]


@dataclass(frozen=True)
class Draws:
    columns: list[str]
    values: np.ndarray  # (columns, chains, draws)
    seconds_per_iteration: float
    messages: str = ""  # what Stan complained of while it sampled
    # The numbers of the draws that Stan calls divergent only because a step broke a constraint.
    at_constraint: list[int] = field(default_factory=list)

    @cached_property
    def spans(self) -> dict[str, slice]:
        found: dict[str, slice] = {}
        for position, column in enumerate(self.columns):
            name = variable_of(column)
            found[name] = slice(found[name].start if name in found else position, position + 1)
        return found

    def __getitem__(self, variable: str) -> np.ndarray:
        """(elements, chains, draws), first index fastest."""
        return self.values[self.spans.get(variable, slice(0))]

    @property
    def count(self) -> int:
        return self.values.shape[1] * self.values.shape[2]

    @property
    def is_at_constraint(self) -> np.ndarray:
        """(chains, draws)."""
        return np.isin(np.arange(self.count), self.at_constraint).reshape(self.values.shape[1:])

    def spread(self, count: int) -> np.ndarray:
        """The numbers of up to `count` draws, evenly spaced over all chains."""
        return np.linspace(0, self.count - 1, min(count, self.count)).astype(int)

    def take(self, variables: Collection[str], draws: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The variables' column names, and their values as (draws, columns)."""
        spans = [span for name, span in self.spans.items() if name in variables]
        names = [column for span in spans for column in self.columns[span]]
        flat = self.values.reshape(len(self.columns), -1)
        return names, np.concatenate([flat[span][:, draws] for span in spans]).T


def read_chains(paths: Sequence[str], diagnostic_paths: Sequence[str] = ()) -> Draws:
    """The draws after warm-up of a finished run of NUTS; with diagnostic files, `POSITIONS` too."""
    values, columns, seconds = None, [], []
    for chain, path in enumerate(paths):
        names, kept, warmup = _read_chain(path)
        if diagnostic_paths:
            positions = read_positions(diagnostic_paths[chain], len(kept))
            names += [f"{POSITIONS}.{i + 1}" for i in range(positions.shape[1])]
            kept = np.hstack([kept, positions])
        if values is None:
            values, columns = np.empty((len(names), len(paths), len(kept))), names
        if names != columns or len(kept) != values.shape[2]:
            raise HeldoutError(f"{path} has other columns or draws than {paths[0]}.")
        values[:, chain] = kept.T
        if any(np.array_equal(values[0, other], kept[:, 0]) for other in range(chain)):
            raise HeldoutError(f"{path} repeats an earlier chain.")
        seconds.append(warmup)
    assert values is not None
    return Draws(columns, values, float(np.mean(seconds)))


def _cut_short(path: str) -> HeldoutError:
    return HeldoutError(f"{path} is cut short, or is not CmdStan's output. Is the disk full?")


def _read_finished(path: str) -> tuple[StanCsv, list[str]]:
    """The file, and the seconds of warm-up and of sampling with which it ends."""
    try:
        csv = read_stan_csv(path)
    except ValueError:
        raise _cut_short(path) from None
    times = re.findall(r"(\S+) seconds \((?:Warm-up|Sampling)\)", csv.comments)
    if len(times) != 2:
        raise _cut_short(path)
    return csv, times


def read_positions(path: str, draws: int) -> np.ndarray:
    """After the sampler's columns, a diagnostic file has positions, momenta and gradients."""
    csv, _ = _read_finished(path)
    return np.split(csv.values[-draws:, csv.columns.index("energy__") + 1 :], 3, axis=1)[0]


def _read_chain(path: str) -> tuple[list[str], np.ndarray, float]:
    csv, times = _read_finished(path)
    if not csv.setting("num_samples"):
        raise _cut_short(path)
    if "divergent__" not in csv.columns:
        raise HeldoutError(f"{path} does not come from the NUTS sampler.")
    thin, warmup, draws = (
        int(csv.setting(key) or 1) for key in ("thin", "num_warmup", "num_samples")
    )
    saved = -(-warmup // thin) if csv.setting("save_warmup") in ("1", "true") else 0
    if len(csv.values) != saved - (-draws // thin):
        raise _cut_short(path)
    # Warm-up is the better guide to a refit's speed: like a refit, it writes next to nothing.
    seconds = float(times[0]) / warmup if warmup else float(times[1]) / draws
    return csv.columns, csv.values[saved:], seconds
