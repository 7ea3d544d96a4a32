"""Each parameter's posterior in a few numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from heldout.cmdstan.draws import Draws, variable_of
from heldout.criteria.blocks import blocks, pooled
from heldout.criteria.diagnostics import ess_bulk, ess_tail, rhat
from heldout.criteria.predictive import INTERVAL

# A longer derived variable has a value for each row, and would cost more than all the criteria.
MAX_DERIVED_SIZE = 100


@dataclass(frozen=True)
class ParameterSummaries:
    """Arrays hold one value a column of CmdStan's."""

    columns: list[str]
    derived: np.ndarray  # not of the parameters block
    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    @property
    def parameters(self) -> list[str]:
        """The variables of the parameters block."""
        sampled = compress(self.columns, ~self.derived)
        return list(dict.fromkeys(map(variable_of, sampled)))


def stan_name(column: str) -> str:
    """
    >>> stan_name("tau"), stan_name("L.2.1"), stan_name("pair:2.3"), stan_name("z.1.real")
    ('tau', 'L[2,1]', 'pair.2[3]', 'z[1,real]')
    """
    members = (member.split(".") for member in column.split(":"))
    return ".".join(name + f"[{','.join(at)}]" * bool(at) for name, *at in members)


def summarise_parameters(
    draws: Draws, parameters: Collection[str], derived: Sequence[str] = ()
) -> ParameterSummaries:
    """Of every parameter, and of those derived variables that are short."""
    short = [name for name in derived if len(draws[name]) <= MAX_DERIVED_SIZE]
    spans = [draws.spans[name] for name in (*parameters, *short) if name in draws.spans]
    at = np.array([i for span in spans for i in range(span.start, span.stop)], int)
    found = np.empty((7, len(at)))
    for block in blocks((len(at), draws.count)):
        chains = draws.values[at[block]]
        flat = pooled(chains)
        with np.errstate(invalid="ignore", over="ignore"):
            found[:2, block] = flat.mean(axis=1), flat.std(axis=1, ddof=1)
            found[2:4, block] = np.quantile(flat, INTERVAL, axis=1)
        found[4:, block] = rhat(chains), ess_bulk(chains), ess_tail(chains)
    sampled = sum(len(draws[name]) for name in parameters)
    return ParameterSummaries([draws.columns[i] for i in at], np.arange(len(at)) >= sampled, *found)
