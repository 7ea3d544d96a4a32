"""Let summaries of the response, such as `mean(y)`, read a frozen copy of it.

The audit can then change a response without moving the priors and centring built on it, and
change the copy alone to measure what those leak. A summary is a call such as `sd(y)` on data
alone, or any real number that transformed data computes from the response.
"""

from collections.abc import Collection
from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.flow import Dependencies, assigned, root, values_read
from heldout.language.roles import Roles

SUMMARIES = {"mean", "sd", "variance", "min", "max", "sum", "dot_self", "norm2", "quantile"}


class _Freezer:
    def __init__(self, program: s.Program, roles: Roles) -> None:
        self.roles = roles
        self.declared = s.declarations(program.data + program.transformed_data)
        self.local = {n.name for n in s.walk(*program.transformed_data) if isinstance(n, s.Declare)}
        from_response = Dependencies(program.transformed_data).on(roles.response)
        self.derived = from_response & {*self.local, *roles.response}
        self.scalars = {
            name
            for name in self.derived & set(self.declared)
            if self.declared[name].type.unconstrained() == s.Type("real")
        }
        self.counters = {node.variable for node in s.walk(program) if isinstance(node, s.For)}

    def frozen(self, node: s.Node, names: Collection[str]) -> s.Node:
        if isinstance(node, s.Name | s.Declare) and node.name in names:
            node = replace(node, name=self.roles.frozen(node.name))
        return s.map_children(node, lambda child: self.frozen(child, names))

    def is_summary(self, node: s.Node, data: Collection[str]) -> bool:
        if not (isinstance(node, s.Call) and node.function in SUMMARIES):
            return False
        if len(node.arguments) != 1 + (node.function == "quantile"):
            return False
        read = values_read(node.arguments[0])
        # `sum(y[n])` summarises one row, and so is part of that row's likelihood.
        one_row = any(
            root(part) in self.derived and s.names(part.indices[0]) & self.counters
            for part in s.walk(node)
            if isinstance(part, s.Index)
        )
        return bool(read & self.derived) and read <= {*data, *self.counters} and not one_row

    def live(self, node: s.Node, data: Collection[str]) -> s.Node:
        if self.is_summary(node, data):
            return self.frozen(node, self.derived)
        return s.map_children(node, lambda child: self.live(child, data))

    def twins(self, statement: s.Node) -> s.Body:
        written = assigned(statement) & self.derived
        live = self.live(statement, {*self.declared, *self.local})
        if not written:
            return (statement,)
        twin = self.frozen(statement, self.derived)
        # The live one goes first: in `z = z - mean(z)` it must read the twin as it was.
        return (twin,) if written <= self.scalars else (live, twin)


def freeze_summaries(program: s.Program, roles: Roles) -> s.Program:
    """The program with a frozen twin of the response and of all data made from it.

    It is returned as it is if it holds no summary of the response.
    """
    freezer = _Freezer(program, roles)
    data_names = {*freezer.declared, *freezer.local}
    later = replace(program, functions=(), data=(), transformed_data=())
    changed = freezer.live(later, freezer.declared)
    in_data = any(freezer.is_summary(n, data_names) for n in s.walk(*program.transformed_data))
    if changed == later and not in_data and not freezer.scalars:
        return program
    assert isinstance(changed, s.Program)
    changed = replace(
        changed, transformed_data=s.map_statements(program.transformed_data, freezer.twins)
    )
    changed = s.map_children(changed, lambda node: freezer.frozen(node, freezer.scalars))
    copies = tuple(freezer.frozen(freezer.declared[name], [name]) for name in roles.response)
    return replace(changed, functions=program.functions, data=program.data + copies)
