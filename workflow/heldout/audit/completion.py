"""Add a derived log_lik and y_rep to the full fit, and confirm that no term went astray."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.audit.reading import Reading
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError
from heldout.language.account import Account
from heldout.language.fold_program import outputs
from heldout.language.roles import control_data, ordering_data
from heldout.language.values import stan_value

_TOLERANCE = 1e-4  # nats: above rounding, and far below any term that matters
_RELATIVE_TOLERANCE = 1e-10
_SOLVER_TOLERANCE = 0.01  # in an entry, between a solve with gradients and one without


def _columns(name: str, shape: list[int]) -> list[str]:
    """As Stan names a variable's values, first index fastest."""
    indices = itertools.product(*(range(1, size + 1) for size in reversed(shape)))
    return [".".join(map(str, (name, *reversed(index)))) for index in indices]


def with_derived(
    draws: Draws, reading: Reading, data: Mapping[str, Any], evaluator: Evaluator
) -> Draws:
    """The draws of the user's own program, with what the fold program computes at each of them."""
    roles, declared = reading.roles, outputs(reading.original)

    def columns(name: str | None) -> list[str]:
        if not name or name in draws.spans:
            return []
        return _columns(name, [stan_value(size, data) or 0 for size in declared[name].type.shape])

    entries, replicates = columns(roles.log_lik), columns(roles.predictive)
    spans = (0, 0, 0, 0, 0, len(entries), 0, len(replicates))
    asked = ordering_data(roles.prefix, range(len(entries)), range(len(replicates)))
    if draws.spans.keys().isdisjoint(reading.parameters):
        raise HeldoutError("the full fit lacks the parameters. Check any files under `fit`.")
    evaluator.at(*draws.take(reading.parameters, np.arange(draws.count)))
    own, all_columns = len(draws.columns), draws.columns + entries + replicates
    values = np.empty((len(all_columns), *draws.values.shape[1:]))
    values[:own], added = draws.values, values[own:].reshape(-1, draws.count)
    if len(added) and not evaluator.generate_into(added, asked | control_data(roles.prefix, spans)):
        raise HeldoutError(
            "Stan cannot evaluate the likelihood at the full fit's draws. Check any files under "
            f"`fit`.\n{evaluator.console[-400:]}"
        )
    return replace(draws, columns=all_columns, values=values)


def check_sum(
    evaluator: Evaluator, reading: Reading, entries: int, fixed: Mapping[str, Any]
) -> bool:
    """At the evaluator's draws, the entries and the other terms make up the target.

    They may differ by a function of the data. False if the program has no such sum to test.
    """
    roles = reading.roles
    if roles.other_terms not in outputs(reading.original):
        return False
    asked = ordering_data(roles.prefix, range(entries), [])
    asked |= control_data(roles.prefix, (0, 0, 0, 0, 0, entries, 0, 0), with_constants=True)
    terms, target = evaluator.generated({**asked, **fixed}), evaluator.target(fixed)
    left = np.nan if terms is None else target - terms[:, -entries - 1 :].sum(axis=1)
    tolerance = _TOLERANCE + _RELATIVE_TOLERANCE * np.abs(target).max()
    if not np.ptp(left) <= tolerance + _SOLVER_TOLERANCE * entries * reading.has_solver:
        raise HeldoutError(
            "the terms that were taken from the model block do not add up to its target, so they "
            "cannot be used. This is a fault in heldout; please report it with the program. "
            "Meanwhile, save each point's log density as `log_lik` in generated quantities."
        )
    return True


def with_source(error: HeldoutError, account: Account, log_lik: str) -> HeldoutError:
    """A refusal that speaks of log_lik, for a user who never wrote one."""
    free = "".join(
        f" Line {line} does not read the response; if it is a prior, set `prior_lines: [{line}]`."
        for line in account.free_lines
    )
    return HeldoutError(
        f"{error}\nHere `{log_lik}` was taken from the model block, so make any change there. "
        "`heldout check` lists the statements, and each must keep the constants of its "
        f"density.{free}"
    )
