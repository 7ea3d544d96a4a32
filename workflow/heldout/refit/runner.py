"""Run the refits of one job.

A small refit takes a few hundredths of a second, less than importing `subprocess`, `json` or
`dataclasses`, let alone NumPy. So its records are plain classes that `marshal` stores, and it
imports only the modules of the package that are as light.
"""

from __future__ import annotations

import marshal
import os

from heldout.cmdstan.console import SamplerConsole
from heldout.cmdstan.process import RunError, call, cut_short
from heldout.core.notices import ERROR_MARK, LOG_HEADING, tell
from heldout.core.scratch import Scratch, exit_on_termination
from heldout.core.sealed import Damaged, read_sealed, write_sealed
from heldout.store.runs import AT_CONSTRAINT, SAMPLER_COLUMNS, pack_run, pack_values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

METRIC_FILE = "metric.json"
_FIRST_POSITION = 7  # in an output or a diagnostic file, after all the sampler's columns
_KEPT = tuple(SAMPLER_COLUMNS.values())
# Stan's words when the posterior, not the machine, is at fault.
_NO_START = b"Initialization failed"
_SAMPLER_GAVE_UP = (_NO_START, b"Posterior is improper", b"small step size")
_DIVERGENT = 8 * list(SAMPLER_COLUMNS).index("divergent__")  # where its bytes are in a draw


class RunOrder:
    """One run of CmdStan, spelled out."""

    def __init__(
        self,
        name: str,
        fold_data: str,
        arguments: list[str],
        chains: int,
        draws: int,
        outputs: int,
        starts: list[int | str],
        parameters: int = 0,
        gradients: list[int] | None = None,
        keep_every: int = 0,
        freed: dict[int, float] | None = None,
    ) -> None:
        self.name, self.arguments, self.chains, self.draws = name, arguments, chains, draws
        self.fold_data = fold_data  # members of a JSON object, as the shared data are
        self.outputs = outputs  # how many generated columns there are
        self.starts = starts  # each chain's, as JSON or a place among the shared; none if random
        self.parameters = parameters  # how many of their columns to keep, before the generated ones
        self.gradients = gradients or []  # the coordinates whose gradient and position are kept
        self.keep_every = keep_every  # so many draws, all parameters are kept; never if 0
        self.freed = freed or {}  # coordinates that are independent here, with their variances


class Runner:
    """What all the refits of one model share."""

    def __init__(
        self,
        model: str,
        executable: str,
        store: str,
        data: str,
        metric: list[str],
        starts: list[str],
        parameters: int,
        averaged: list[int],
        constrained: bool,
    ) -> None:
        self.model, self.executable, self.store, self.data = model, executable, store, data
        self.metric = metric  # the inverse's rows, with commas; a diagonal one is a single row
        self.starts = starts
        self.parameters = parameters  # columns
        self.averaged = averaged  # those of them whose mean is kept
        self.constrained = constrained  # a transformed parameter may reject a step

    def save(self, path: str) -> None:
        write_sealed(path, marshal.dumps(vars(self)))

    def run(self, order: RunOrder) -> None:
        """Store the run's draws, unless they are there."""
        result = os.path.join(self.store, order.name)
        if os.path.exists(result):
            return
        with Scratch() as scratch:
            chains = [f"chain{chain}.csv" for chain in range(order.chains)]
            arguments = [*order.arguments, *self._write_inputs(order, scratch)]
            arguments += ["output", "file=" + ",".join(chains), "sig_figs=12"]
            arguments.append(f"refresh={int(self.constrained)}")
            if order.gradients:
                arguments.append("diagnostic_file=" + ",".join(f"{file}.csv" for file in chains))
            code, console = call(self.executable, arguments, scratch, self.constrained)
            output = _Output(self, order)
            if code < 0 or not any(phrase in console for phrase in _SAMPLER_GAVE_UP):
                if code:
                    words = console[-600:].decode(errors="replace")
                    raise RunError(f"CmdStan stopped with status {code}:\n{words}")
                for file in chains:
                    output.read(f"{scratch}/{file}")
        if self.constrained:
            _mark_constraints(output.draws, console)
        write_sealed(result, output.packed(0 if _NO_START in console else order.chains))

    def _write_inputs(self, order: RunOrder, scratch: str) -> list[str]:
        starts = [self.starts[start] if isinstance(start, int) else start for start in order.starts]
        inits = {f"init{chain}.json": start for chain, start in enumerate(starts)}
        files = {"data.json": f"{{{self.data},{order.fold_data}}}"}
        for name, text in (files | {METRIC_FILE: self._metric(order.freed)} | inits).items():
            with open(f"{scratch}/{name}", "wb") as stream:
                stream.write(text.encode())
        return ["data", "file=data.json"] + ["init=" + ",".join(inits)] * bool(inits)

    def _metric(self, freed: dict[int, float]) -> str:
        rows, dense = [row.split(",") for row in self.metric], len(self.metric) > 1
        for k, variance in freed.items():
            for other in range(len(rows) * dense):
                rows[k][other] = rows[other][k] = "0"
            rows[k * dense][k] = repr(variance)
        text = ",".join(f"[{','.join(row)}]" for row in rows)
        return '{"inv_metric":' + (f"[{text}]" if dense else text) + "}"


class _Output:
    """What is stored of CmdStan's files."""

    def __init__(self, runner: Runner, order: RunOrder) -> None:
        self.runner, self.order = runner, order
        self.draws: list[bytes] = []
        self.kept: list[bytes] = []
        self.averaged: list[list[float]] = []

    def read(self, chain: str) -> None:
        order, every = self.order, self.order.keep_every
        leading = (*_KEPT, *range(_FIRST_POSITION, _FIRST_POSITION + order.parameters))
        averaged = [_FIRST_POSITION + column for column in self.runner.averaged]
        end = _FIRST_POSITION + self.runner.parameters
        needed, rows = max([*leading, *averaged]) + 1, []
        for number, line in enumerate(_lines(chain, order.draws), 1):
            is_kept = every and number % every == 0
            first = line.split(b",", end if is_kept else needed)
            rows.append(_packed([first[i] for i in leading] + line.rsplit(b",", order.outputs)[1:]))
            self.averaged.append([float(first[column]) for column in averaged])
            if is_kept:
                self.kept.append(_packed(first[_FIRST_POSITION:end]))
        if order.gradients:
            for number, line in enumerate(_lines(f"{chain}.csv", order.draws)):
                cells = line.split(b",")[_FIRST_POSITION:]  # positions, momenta and gradients
                parts = 0, 2 * len(cells) // 3
                rows[number] += _packed([cells[at + k] for at in parts for k in order.gradients])
        self.draws += rows

    def packed(self, chains: int) -> bytes:
        means = [sum(column) / len(column) for column in zip(*self.averaged, strict=True)]
        outputs = self.order.parameters + self.order.outputs
        return pack_run(chains, outputs, len(self.order.gradients), self.draws, means, self.kept)


def _packed(cells: list[bytes]) -> bytes:
    return pack_values(list(map(float, cells)))


def _mark_constraints(draws: list[bytes], console: bytes) -> None:
    (read := SamplerConsole()).feed(console)
    start, stop = _DIVERGENT, _DIVERGENT + 8
    for index, broken in enumerate(read.at_constraint * (len(read.at_constraint) == len(draws))):
        draw = draws[index]
        if broken and any(draw[start:stop]):
            draws[index] = draw[:start] + pack_values([AT_CONSTRAINT]) + draw[stop:]


def _lines(path: str, draws: int) -> Iterator[bytes]:
    """One chain's rows."""
    count, ended = 0, False
    with open(path, "rb") as stream:
        for line in stream:
            if line[0] in b"#l":  # a comment or the header
                ended = ended or b"(Total)" in line
            elif line.endswith(b"\n") and len(line) > 1:
                count += 1
                yield line
    if not ended or count != draws:
        raise cut_short()


def save_job(path: str, runner_path: str, orders: list[RunOrder]) -> None:
    write_sealed(path, marshal.dumps((runner_path, list(map(vars, orders)))))


def main(job_file: str, done_file: str, log: str) -> int:
    exit_on_termination()
    subject = "A refit"
    try:
        with open(log, "w", encoding="utf-8", buffering=1) as stream:
            stream.write(LOG_HEADING)
            runner_path, orders = marshal.loads(read_sealed(job_file))
            runner = Runner(**marshal.loads(read_sealed(runner_path)))
            subject = f"Model '{runner.model}': a refit"
            for order in (RunOrder(**fields) for fields in orders):
                print(order.name, *order.arguments, file=stream)
                runner.run(order)
        open(done_file, "wb").close()
    except (RunError, Damaged, OSError) as error:
        kept = "Finished folds are kept: run the same command again."
        tell(log, ERROR_MARK, f"{subject} did not finish. {error}\n{kept}")
        return 1
    return 0


# Imported, this file need not be compiled again; and a tidy exit would add a tenth to a small job.
LAUNCH = (
    f"import os, sys; sys.path.append({__file__.rsplit(os.sep, 3)[0]!r}); "
    "from heldout.refit import runner; os._exit(runner.main(*sys.argv[1:]))"
)
