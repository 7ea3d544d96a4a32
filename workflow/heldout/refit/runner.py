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
        starts: list[int],
        parameters: int = 0,
    ) -> None:
        self.name, self.arguments, self.chains, self.draws = name, arguments, chains, draws
        self.fold_data = fold_data  # members of a JSON object, as the shared data are
        self.outputs = outputs  # how many generated columns there are
        self.starts = starts  # each chain's place among the shared starts; none for a cold run
        self.parameters = parameters  # how many of their columns to keep, before the generated ones


class Runner:
    """What all the refits of one model share."""

    def __init__(
        self,
        model: str,
        executable: str,
        store: str,
        data: str,
        metric: str,
        starts: list[str],
        gradients: int,
        constrained: bool,
    ) -> None:
        self.model, self.executable, self.store = model, executable, store
        self.data, self.metric, self.starts = data, metric, starts
        self.gradients = gradients  # how many to keep of each draw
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
            if self.gradients:
                arguments.append("diagnostic_file=" + ",".join(f"{file}.csv" for file in chains))
            code, console = call(self.executable, arguments, scratch, self.constrained)
            if code >= 0 and any(phrase in console for phrase in _SAMPLER_GAVE_UP):
                draws = []
            elif code:
                words = console[-600:].decode(errors="replace")
                raise RunError(f"CmdStan stopped with status {code}:\n{words}")
            else:
                draws = [row for file in chains for row in self._read(f"{scratch}/{file}", order)]
        if self.constrained:
            _mark_constraints(draws, console)
        started = 0 if _NO_START in console else order.chains
        outputs = order.parameters + order.outputs
        write_sealed(result, pack_run(started, outputs, self.gradients, draws))

    def _write_inputs(self, order: RunOrder, scratch: str) -> list[str]:
        inits = {f"init{chain}.json": self.starts[i] for chain, i in enumerate(order.starts)}
        files = {"data.json": f"{{{self.data},{order.fold_data}}}", METRIC_FILE: self.metric}
        for name, text in (files | inits).items():
            with open(f"{scratch}/{name}", "wb") as stream:
                stream.write(text.encode())
        return ["data", "file=data.json"] + ["init=" + ",".join(inits)] * bool(inits)

    def _read(self, chain: str, order: RunOrder) -> list[bytes]:
        leading = (*_KEPT, *range(_FIRST_POSITION, _FIRST_POSITION + order.parameters))
        parts = [_rows(chain, order.draws, leading, order.outputs)]
        if self.gradients:
            positions = range(_FIRST_POSITION, _FIRST_POSITION + self.gradients)
            parts.append(_rows(f"{chain}.csv", order.draws, positions, self.gradients))
        return list(map(b"".join, zip(*parts, strict=True)))


def _mark_constraints(draws: list[bytes], console: bytes) -> None:
    (read := SamplerConsole()).feed(console)
    start, stop = _DIVERGENT, _DIVERGENT + 8
    for index, broken in enumerate(read.at_constraint * (len(read.at_constraint) == len(draws))):
        draw = draws[index]
        if broken and any(draw[start:stop]):
            draws[index] = draw[:start] + pack_values([AT_CONSTRAINT]) + draw[stop:]


def _rows(path: str, draws: int, leading: tuple[int, ...] | range, trailing: int) -> list[bytes]:
    """One chain's rows, cut to the `leading` columns and the last `trailing` ones."""
    rows: list[bytes] = []
    ended = False
    with open(path, "rb") as stream:
        for line in stream:
            if line[0] in b"#l":  # a comment or the header
                ended = ended or b"(Total)" in line
            elif line.endswith(b"\n") and len(line) > 1:
                first = line.split(b",", leading[-1] + 1)
                cells = [first[column] for column in leading] + line.rsplit(b",", trailing)[1:]
                rows.append(pack_values(list(map(float, cells))))
    if not ended or len(rows) != draws:
        raise cut_short()
    return rows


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
