"""Let transformed data such as `d = home - away` be the response, by making it data."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from heldout.language import syntax as s
from heldout.language.flow import assigned, needed_for
from heldout.language.values import values_after


def _with_sizes(program: s.Program, names: Collection[str]) -> list[s.Declare]:
    """The declarations of the variables, and of the transformed data that give their sizes."""
    declared, wanted = s.declarations(program.transformed_data), set(names)
    for node in reversed(declared.values()):
        wanted |= s.names(*node.type.shape) if node.name in wanted else set()
    return [node for node in declared.values() if node.name in wanted]


def lifted(program: s.Program, names: Collection[str]) -> s.Program:
    """The program with these variables of transformed data declared as data, and never assigned."""
    moved = {node.name: node for node in _with_sizes(program, names)}
    if not moved:
        return program
    data = (s.Declare(node.type.unconstrained(), name) for name, node in moved.items())
    rest = s.map_statements(
        program.transformed_data, lambda node: (node,) * assigned(node).isdisjoint(moved)
    )
    return replace(program, data=(*program.data, *data), transformed_data=rest)


def lifted_values(
    program: s.Program, names: Collection[str], data: Mapping[str, Any]
) -> dict[str, Any] | None:
    """The further data that the `lifted` program reads; None if they cannot be worked out."""
    wanted = [node.name for node in _with_sizes(program, names)]
    return values_after(needed_for(program.transformed_data, wanted), data, wanted)
