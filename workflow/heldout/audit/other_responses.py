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
from heldout.language.flow import Dependencies, is_density, simple_statements
from heldout.language.likelihood.itemising import BOUNDED
from heldout.language.likelihood.sources import variates, without_indices


def check_other_responses(conditions: Conditions, not_joint: bool) -> None:
    """`not_joint` says that log_lik was shown to be no density of all its responses together."""
    plan, data, probe = conditions.plan, conditions.data, conditions.probe
    for names in _other_responses(conditions.reading, not_joint):
        roles = replace(plan.roles, response=names)
        other = replace(plan, roles=roles, terms=None)
        reading = Reading(conditions.reading.original, roles)
        response = {name: np.asarray(data[name]) for name in names}
        # The fold program has frozen copies of the chosen response only.
        unfrozen = reading.has_summaries and not reading.response <= conditions.reading.response
        arranged = plan.rows.arrangement
        by_row = (len(plan.rows) in y.shape or name in arranged for name, y in response.items())
        if unfrozen or not all(by_row):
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


def _other_responses(reading: Reading, not_joint: bool) -> Iterator[list[str]]:
    """What the densities are of; or, of several, each that all of them read."""
    program = reading.program
    if not_joint:
        kinds = s.declarations(program.data)
        yield [name for name in reading.roles.response if kinds[name].type.base != "int"]
        return
    sources = _sources(program, reading.statements, reading.statements)
    sources = sources or _sources(program, reading.model, tuple(reading.likelihood))
    if not sources:
        return
    choices = [[name] for name in sorted(reading.response.intersection(*sources))]
    if all(len(source) == 1 for source in sources):
        choices = [sorted(set().union(*sources))]
    for names in choices:
        dropped = reading.response - set(names)
        # Beside a response with a term of its own, the entry is no density of the others alone.
        whole = reading.response.isdisjoint(names) or dropped.isdisjoint(_read_by_hand(reading))
        if set(names) != reading.response and whole:
            yield names


def _sources(program: s.Program, body: s.Body, terms: s.Body) -> list[set[str]]:
    """For each density among the terms, the arrays of data that its variate is made from."""
    arrays = {name for name, node in s.declarations(program.data).items() if node.type.shape}
    statements = simple_statements(program.transformed_data + body)
    copies = Dependencies(tuple(without_indices(node) for node, _ in statements))
    given = variates(program.functions, *terms)
    return [found for x in given if (found := copies.of(without_indices(x)) & arrays)]


def _read_by_hand(reading: Reading) -> set[str]:
    """What the target depends on other than through Stan's own proper densities."""

    def is_proper(family: str) -> bool:
        return family not in BOUNDED and not {f"{family}_lpdf", f"{family}_lpmf"} & reading.own

    def hollow(node: s.Node) -> s.Node:
        if isinstance(node, s.Tilde):
            read = () if is_proper(node.distribution.function) else tuple(s.children(node))
            return s.Assign(s.Name("target"), "+=", s.Brackets("{}", read))
        if (
            isinstance(node, s.Call)
            and is_density(node)
            and is_proper(node.function.rpartition("_")[0])
        ):
            return s.Literal("0")
        return s.map_children(node, hollow)

    body = tuple(map(hollow, reading.model))
    return Dependencies(reading.program.transformed_data, body).of(s.Name("target"))
