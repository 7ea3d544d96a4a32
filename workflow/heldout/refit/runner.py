"""Run the refits of one job.

A small refit takes a few hundredths of a second, less than importing `subprocess` and `json`, let
alone NumPy. So this file imports next to nothing, and nothing of the package.

A job file holds a `Setup`, one field a line, then one task a line (see `Setup.run`). Each finished
task is one file of little-endian doubles: chains, draws, columns and how many of the columns are
gradients, then the values. The columns are the sampler's, the generated ones, any unconstrained
positions, and the gradients of the negative log density.
"""

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import sys
from _struct import pack

SCRATCH_PREFIX = f"heldout-scratch-{os.uname().nodename}-"  # its locks may not reach other hosts
PARTIAL_PREFIX = ".partial-"
ERROR_MARK = "heldout error: "
NOTICE_MARK = "heldout: "
QUIET_VARIABLE = "HELDOUT_MESSAGES_FROM_LOGS"
KEPT_SAMPLER_COLUMNS = {"lp__": 0, "stepsize__": 2, "n_leapfrog__": 4, "divergent__": 5}
_SAMPLER_COLUMNS = 7
_KEPT = tuple(KEPT_SAMPLER_COLUMNS.values())
# Stan's words when the posterior, not the machine, is at fault.
_NO_START = b"Initialization failed"
_SAMPLER_GAVE_UP = (_NO_START, b"Posterior is improper", b"small step size")


class RunError(Exception):
    """CmdStan did not finish, for a reason that says nothing about the fold."""


def partial_name(path: str) -> str:
    directory, name = os.path.split(path)
    return os.path.join(directory, f"{PARTIAL_PREFIX}{os.urandom(4).hex()}-{name}")


def scratch_root() -> str:
    return os.path.abspath(os.environ.get("TMPDIR") or "/tmp")


class Scratch:
    """A temporary folder, locked while in use so that one left by a killed job can be told."""

    def __enter__(self) -> str:
        while True:
            self.path = os.path.join(scratch_root(), SCRATCH_PREFIX + os.urandom(8).hex())
            os.mkdir(self.path, 0o700)
            try:
                self.lock = os.open(self.path, os.O_RDONLY)
            except FileNotFoundError:
                continue  # swept before it could be locked
            try:
                fcntl.flock(self.lock, fcntl.LOCK_SH)
            except OSError:
                return self.path  # a file system without locks, where nothing is swept either
            if os.path.isdir(self.path):
                return self.path
            os.close(self.lock)

    def __exit__(self, *_: object) -> None:
        for parent, folders, names in os.walk(self.path, topdown=False):
            for name in names:
                os.unlink(os.path.join(parent, name))
            for name in folders:
                os.rmdir(os.path.join(parent, name))
        os.rmdir(self.path)
        os.close(self.lock)


def exit_on_termination() -> None:
    """Make `scancel` and `kill` unwind the stack, which removes scratch files."""
    for stop in (_signal.SIGTERM, _signal.SIGINT):
        _signal.signal(stop, lambda number, _: sys.exit(128 + number))


def call(executable: str, arguments: list[str], scratch: str) -> tuple[int, bytes]:
    """Run CmdStan; its exit code and what it printed."""
    console = os.path.join(scratch, "console.txt")
    redirect = [
        (os.POSIX_SPAWN_OPEN, 1, console, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    environment = {**os.environ, "STAN_NUM_THREADS": "1"}
    pid = os.posix_spawn(executable, [executable, *arguments], environment, file_actions=redirect)
    try:
        status = os.waitpid(pid, 0)[1]
    except BaseException:
        os.kill(pid, _signal.SIGKILL)
        raise
    return os.waitstatus_to_exitcode(status), _read(console)


def _read(path: str) -> bytes:
    with open(path, "rb") as stream:
        return stream.read()


def _write(path: str, *parts: bytes) -> str:
    with open(path, "wb") as stream:
        stream.writelines(parts)
    return path


def _rows(path: str, draws: int, leading: tuple[int, ...] | range, trailing: int) -> list[bytes]:
    """One chain's rows, cut to the `leading` columns and the last `trailing` ones."""
    rows: list[bytes] = []
    layout = f"<{len(leading) + trailing}d"
    ended = False
    with open(path, "rb") as stream:
        for line in stream:
            if line[0] in b"#l":  # a comment or the header
                ended = ended or b"(Total)" in line
            elif line.endswith(b"\n") and len(line) > 1:
                first = line.split(b",", leading[-1] + 1)
                cells = [first[column] for column in leading]
                rows.append(pack(layout, *map(float, cells + line.rsplit(b",", trailing)[1:])))
    if not ended or len(rows) != draws:
        raise RunError(f"CmdStan's output is cut short. Is the disk of {scratch_root()} full?")
    return rows


class Setup:
    """What all the refits of one model share."""

    FIELDS = 4

    def __init__(self, model: str, executable_pointer: str, warm_start: str, store: str) -> None:
        self.lines = [model, executable_pointer, warm_start, store]
        self.model, self.executable_pointer, self.warm_start, self.store = self.lines

    def run(self, task: str) -> None:
        """Run a task unless its result is there.

        Its fields, between tabs: the result's name; the fold's own data, as the end of a JSON
        object; chains; draws a chain; generated columns; gradients to keep; where each chain's
        initial values are in the file of starts; and CmdStan's arguments, with any `{metric}`.
        """
        name, fold_data, chains, draws, outputs, gradients, starts, arguments = task.split("\t")
        result = os.path.join(self.store, name)
        if os.path.exists(result):
            return
        with Scratch() as scratch:
            data = _read(f"{self.warm_start}/data.part"), fold_data.encode()
            metric = f"{self.warm_start}/metric.json"
            words = [
                *(word.replace("{metric}", metric) for word in arguments.split()),
                *self._inits(starts, scratch),
                *("data", "file=" + _write(f"{scratch}/data.json", *data)),
            ]
            files = [f"{scratch}/chain{chain}.csv" for chain in range(int(chains))]
            words += ["output", "file=" + ",".join(files), "refresh=0", "sig_figs=12"]
            if int(gradients):
                words.append("diagnostic_file=" + ",".join(f"{file}.csv" for file in files))
            code, console = call(os.fsdecode(_read(self.executable_pointer)), words, scratch)
            if code >= 0 and any(phrase in console for phrase in _SAMPLER_GAVE_UP):
                rows: list[bytes] = []
            elif code:
                messages = console[-600:].decode(errors="replace")
                raise RunError(f"CmdStan stopped with status {code}:\n{messages}")
            else:
                rows = []
                for file in files:
                    parts = [_rows(file, int(draws), _KEPT, int(outputs))]
                    if int(gradients):
                        positions = range(_SAMPLER_COLUMNS, _SAMPLER_COLUMNS + int(gradients))
                        parts.append(_rows(f"{file}.csv", int(draws), positions, int(gradients)))
                    rows += map(b"".join, zip(*parts, strict=True))
        started = 0 if _NO_START in console else int(chains)
        columns = len(KEPT_SAMPLER_COLUMNS) + int(outputs) + 2 * int(gradients)
        shape = started, len(rows) // int(chains), columns, int(gradients)
        os.makedirs(self.store, exist_ok=True)
        partial = partial_name(result)
        try:
            os.replace(_write(partial, pack("<4d", *shape), *rows), result)
        finally:
            if os.path.exists(partial):
                os.unlink(partial)

    def _inits(self, starts: str, scratch: str) -> list[str]:
        files = []
        with open(f"{self.warm_start}/starts.jsonl", "rb") as pool:
            for chain, offset in enumerate(starts.split()):
                pool.seek(int(offset))
                files.append(_write(f"{scratch}/init{chain}.json", pool.readline()))
        return ["init=" + ",".join(files)] if files else []


def tell(log: str, mark: str, message: str) -> None:
    """Put a message for the user in the job's log, and on the terminal unless the log is shown."""
    if not os.environ.get(QUIET_VARIABLE):
        print(f"\n{mark}{message}\n", file=sys.stderr, flush=True)
    with open(log, "a", encoding="utf-8") as stream:
        stream.write(f"{mark}{message}\n")


def main(job_file: str, done_file: str, log: str) -> int:
    exit_on_termination()
    lines = _read(job_file).decode().splitlines()
    setup, tasks = Setup(*lines[: Setup.FIELDS]), lines[Setup.FIELDS :]
    try:
        for task in tasks:
            setup.run(task)
        _write(log, *(f"{task}\n".encode() for task in tasks))
        _write(done_file)
    except (RunError, OSError) as error:
        kept = "Finished folds are kept: run the same command again."
        tell(log, ERROR_MARK, f"Model '{setup.model}': a refit did not finish. {error}\n{kept}")
        return 1
    return 0


# Imported, this file need not be compiled again; and a tidy exit would add a tenth to a small job.
LAUNCH = (
    f"import os, sys; sys.path.append({os.path.dirname(__file__)!r}); "
    "import runner; os._exit(runner.main(*sys.argv[1:]))"
)
