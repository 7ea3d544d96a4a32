"""Evaluate the fold program at given draws, on the user's data or on changed data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from heldout.cmdstan.draws import StanCsv, read_last_columns, read_positions, read_stan_csv
from heldout.cmdstan.process import call, cut_short
from heldout.core.files import to_json
from heldout.language.roles import Roles, control_data, ordering_data

_TINY_STEP = 0.05  # of a coordinate's scale, so that nearly every step is accepted
_MIN_BATCH = 50  # positions; writing them takes less time than starting CmdStan


def fold_data(data: Mapping[str, Any], roles: Roles) -> dict[str, Any]:
    """The user's data under the names that the fold program reads."""
    values = dict(data) | {roles.frozen(name): data[name] for name in roles.response}
    if roles.weights:
        values[roles.given_weights] = values.pop(roles.weights)
    return values


def json_members(values: Mapping[str, Any]) -> str:
    """A JSON object without its braces, so that parts can be joined."""
    return to_json(values, separators=(",", ":"))[1:-1]


class Evaluator:
    def __init__(
        self, executable: str, data: Mapping[str, Any], roles: Roles, seed: int, scratch: str
    ) -> None:
        self.executable, self.roles, self.seed, self.scratch = executable, roles, seed, scratch
        self.members = {k: json_members({k: v}) for k, v in fold_data(data, roles).items()}
        self.console = ""
        self.calls = 0
        self.names: list[str] = []
        self.draws = np.empty((0, 0))

    def at(self, names: list[str], draws: np.ndarray) -> None:
        """Choose the parameter values, as (draws, columns)."""
        self.names, self.draws = names, draws
        # Ten times as fast as `repr`, and as exact.
        rows = [msgspec.json.encode(row)[1:-1].replace(b"null", b"nan") for row in draws.tolist()]
        Path(self.scratch, "draws.csv").write_bytes(
            b"\n".join([",".join(names).encode(), *rows, b""])
        )

    def run(
        self, method: Sequence[str], changes: Mapping[str, Any], *more: str, strict: bool = True
    ) -> StanCsv | None:
        """CmdStan's output, or None if the program rejects the data or the draws.

        A file among the arguments is named as seen from the scratch folder.
        """
        code, output = self._call(method, changes, *more)
        if code and (strict or not output.exists()):
            return None
        try:
            return read_stan_csv(output)
        except ValueError:
            raise cut_short() from None

    def _call(
        self, method: Sequence[str], changes: Mapping[str, Any], *more: str
    ) -> tuple[int, Path]:
        members = self.members | {key: json_members({key: value}) for key, value in changes.items()}
        data, output = Path(self.scratch, "data.json"), Path(self.scratch, "output.csv")
        data.write_text("{" + ",".join(members.values()) + "}")
        output.unlink(missing_ok=True)
        arguments = [*method, "data", f"file={data.name}", "random", f"seed={self.seed}"]
        arguments += ["output", f"file={output.name}", "sig_figs=17", "refresh=0", *more]
        code, console = call(self.executable, arguments, self.scratch)
        self.console = console.decode(errors="replace")
        self.calls += 1
        return code, output

    def _each_draw(self, method: Sequence[str], changes: Mapping[str, Any]) -> np.ndarray | None:
        csv = self.run(method, changes)
        if csv is not None and len(csv.values) != len(self.draws):
            raise cut_short()
        return None if csv is None else csv.values

    def holding(
        self, entries: Sequence[int], weight: float = 1.0, **switches: bool
    ) -> dict[str, Any]:
        """The data that take these entries out by `weight`."""
        spans = (0, len(entries), 0, len(entries), 0, 0, 0, 0)
        prefix = self.roles.prefix
        return ordering_data(prefix, entries, []) | control_data(prefix, spans, weight, **switches)

    def generated(self, changes: Mapping[str, Any]) -> np.ndarray | None:
        """(draws, outputs) of generated quantities."""
        method = ["generate_quantities", "fitted_params=draws.csv"]
        return self._each_draw(method, changes)

    def generate_into(self, values: np.ndarray, changes: Mapping[str, Any]) -> bool:
        """As `generated`, with no copy: `values` is (last outputs, draws). False if Stan throws."""
        code, output = self._call(["generate_quantities", "fitted_params=draws.csv"], changes)
        try:
            if not code:
                read_last_columns(output, values)
        except ValueError:
            raise cut_short() from None
        return not code

    def log_lik(self, entries: Sequence[int], changes: Mapping[str, Any]) -> np.ndarray:
        """(draws, entries); NaN at a draw where Stan throws."""
        prefix = self.roles.prefix
        shown = ordering_data(prefix, entries, []) | control_data(
            prefix, (0, 0, 0, 0, 0, len(entries), 0, 0)
        )
        values = self.generated({**shown, **changes})
        if values is None:
            return np.full((len(self.draws), len(entries)), np.nan)
        return values[:, -len(entries) :]

    def audited(self, name: str, changes: Mapping[str, Any]) -> np.ndarray | None:
        """(draws, elements) of a variable that the fold program shows only to the audit."""
        asked = self.holding([], with_constants=True)
        csv = self.run(["generate_quantities", "fitted_params=draws.csv"], {**asked, **changes})
        if csv is None:
            return None
        return csv.values[:, [column.startswith(f"{name}_shown.") for column in csv.columns]]

    def log_prob(self, changes: Mapping[str, Any], jacobian: bool) -> np.ndarray | None:
        """(draws, 1 + unconstrained parameters): the target, then its gradient."""
        method = ["log_prob", "constrained_params=draws.csv", f"jacobian={int(jacobian)}"]
        return self._each_draw(method, {**self.holding([]), **changes})

    def log_prob_at(self, positions: np.ndarray, changes: Mapping[str, Any]) -> np.ndarray:
        """As `log_prob`, at unconstrained positions and with the Jacobian; NaN if Stan throws."""
        file = Path(self.scratch, "positions.json")
        file.write_text("{" + json_members({"params_r": positions}) + "}")
        csv = self.run(["log_prob", f"unconstrained_params={file.name}", "jacobian=1"], changes)
        shape = (len(positions), 1 + positions.shape[1])
        return csv.values if csv and csv.values.shape == shape else np.full(shape, np.nan)

    def log_densities(self, positions: np.ndarray, changes: Mapping[str, Any]) -> np.ndarray:
        """The target with its Jacobian at unconstrained positions; -inf where Stan rejects one."""
        values, done, size = np.full(len(positions), -np.inf), 0, len(positions)
        file = Path(self.scratch, "positions.json")
        method = ["log_prob", f"unconstrained_params={file.name}", "jacobian=1"]
        while len(batch := positions[done : done + size]):
            file.write_text("{" + json_members({"params_r": batch}) + "}")
            csv = self.run(method, changes, strict=False)
            count = len(csv.values) if csv else 0
            if csv and count:
                values[done : done + count] = csv.values[:, 0]
            # CmdStan stops at a rejection, and the next one is likely to be about as far off.
            if count < len(batch) and "Exception" not in self.console:
                raise cut_short()
            done, size = done + count + (count < len(batch)), 2 * count + _MIN_BATCH
        return np.where(np.isnan(values), -np.inf, values)

    def sample(self, changes: Mapping[str, Any], start: str, count: int) -> np.ndarray | None:
        """The unconstrained positions of one short chain, which begins at `start` if it can."""
        initial, positions = Path(self.scratch, "start.json"), Path(self.scratch, "chain.csv")
        initial.write_text(start)
        method = ["sample", f"num_warmup={count}", f"num_samples={count}"]
        for init in (initial.name, "2"):
            if self.run(method, changes, f"diagnostic_file={positions.name}", f"init={init}"):
                return read_positions(str(positions), count)
        return None

    def wander(
        self, start: str, variances: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The CSV's values after the sampler's own, and the positions, over a few tiny steps."""
        Path(self.scratch, "start.json").write_text(start)
        Path(self.scratch, "metric.json").write_text(to_json({"inv_metric": variances}))
        method = (
            f"sample num_warmup=0 num_samples={count} adapt engaged=0 algorithm=hmc engine=nuts "
            f"max_depth=1 metric=diag_e metric_file=metric.json stepsize={_TINY_STEP}"
        )
        more = "diagnostic_file=chain.csv", "init=start.json"
        if not (csv := self.run(method.split(), self.holding([]), *more)):
            return None
        values = csv.values[:, csv.columns.index("energy__") + 1 :]
        return values, read_positions(f"{self.scratch}/chain.csv", count)

    def target(self, changes: Mapping[str, Any]) -> np.ndarray:
        """The target on the constrained scale, with its constants; NaN if Stan throws."""
        constants = {f"{self.roles.prefix}with_constants": 1}
        values = self.log_prob({**changes, **constants}, jacobian=False)
        return np.full(len(self.draws), np.nan) if values is None else values[:, 0]
