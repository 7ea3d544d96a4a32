"""Before a log_lik is taken on trust, test it as a density of what else it may predict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heldout.audit.conditions import Conditions
from heldout.audit.findings import points_of
from heldout.audit.probe import Probe
from heldout.audit.reading import Reading
from heldout.core.errors import HeldoutError, listing
from heldout.language import syntax as s
from heldout.language.flow import Dependencies, simple_statements
from heldout.language.likelihood.sources import variates, without_indices


def check_other_responses(conditions: Conditions) -> None:
    plan, data, probe = conditions.plan, conditions.data, conditions.probe
    for names in _other_responses(conditions.reading):
        roles = replace(plan.roles, response=names)
        other, reading = (
            replace(plan, roles=roles, terms=None),
            Reading(conditions.reading.original, roles),
        )
        response = {name: np.asarray(data[name]) for name in names}
        # The fold program has frozen copies for the chosen response only.
        if reading.has_summaries or any(len(plan.rows) not in y.shape for y in response.values()):
            continue
        entries = len(probe.entries)
        points = points_of(other, data, entries)
        its = Probe(probe.evaluator, response, points, entries, probe.fixed, probe.divides)
        its.placeholders = probe.placeholders
        try:
            replace(conditions, plan=other, reading=reading, probe=its).test()
        except HeldoutError as fault:
            raise HeldoutError(
                f"`{roles.log_lik}` cannot be tested as a density of "
                f"`{listing(plan.roles.response)}`, and with `response: {listing(names)}` it has a "
                f"fault, which `trust_log_lik` does not override: {fault}"
            ) from None


def _other_responses(reading: Reading) -> Iterator[list[str]]:
    """What the densities in log_lik are of; or, of several, each that all of them read."""
    program = reading.program
    arrays = {name for name, node in s.declarations(program.data).items() if node.type.shape}
    body = simple_statements(program.transformed_data + reading.statements)
    copies = Dependencies(tuple(without_indices(node) for node, _ in body))
    given = variates(program.functions, *reading.statements)
    sources = [found for x in given if (found := copies.of(without_indices(x)) & arrays)]
    if not sources:
        return
    choices = [[name] for name in sorted(reading.response.intersection(*sources))]
    if all(len(source) == 1 for source in sources):
        choices = [sorted(set().union(*sources))]
    yield from (names for names in choices if set(names) != reading.response)
