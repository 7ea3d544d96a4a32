"""Let summaries of the response, such as `mean(y)`, read a frozen copy of it.

The audit can then change a response without moving the priors and centring built on it, and
change the copy alone to measure what those leak. A summary is a call such as `sd(y)` on data
alone, or what transformed data computes from the response as a real number or to size parameters.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from heldout.language import syntax as s
from heldout.language.flow import Dependencies, assigned, root, values_read
from heldout.language.roles import Roles

SUMMARIES = {"mean", "sd", "variance", "min", "max", "sum", "dot_self", "norm2", "quantile"}


class _Freezer:
    def __init__(self, program: s.Program, roles: Roles) -> None:
        self.roles = roles
        self.declared = s.declarations(program.data + program.transformed_data)
        self.local = {n.name for n in s.walk(*program.transformed_data) if isinstance(n, s.Declare)}
        self.all_data = {*self.declared, *self.local}
        from_response = Dependencies(program.transformed_data).on(roles.response)
        self.derived = from_response & {*self.local, *roles.response}
        sizes = (size for x in s.declarations(program.parameters).values() for size in x.type.shape)
        sizing = set().union(*map(values_read, sizes)) - set(roles.response)
        self.whole = {  # variables that are summaries as they stand
            name
            for name in self.derived & set(self.declared)
            if name in sizing or self.declared[name].type.unconstrained() == s.Type("real")
        }
        self.counters = {node.variable for node in s.walk(program) if isinstance(node, s.For)}

    def frozen(self, node: s.Node, names: Collection[str]) -> s.Node:
        return _renamed(node, {name: self.roles.frozen(name) for name in names})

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

    def twins(self, body: s.Body) -> s.Body:
        """Transformed data, each statement that reads the response followed by its frozen twin."""
        found: list[s.Node] = []
        for node in body:
            written = set().union(*map(assigned, s.walk(node))) & self.derived
            if written and self.is_steered(node):
                found += [self.live_copy(node, written)] if written - self.whole else []
                found.append(self.frozen(node, self.derived))
            elif isinstance(node, s.Block | s.For | s.While | s.If):
                bodies: dict[str, Any] = {
                    k: self.twins(v) for k, v in vars(node).items() if isinstance(v, tuple)
                }
                found.append(replace(node, **bodies))
            else:
                # The live one goes first: in `z = z - mean(z)` it must read the twin as it was.
                if not written or written - self.whole:
                    found.append(self.live(node, self.all_data))
                if written:
                    found.append(self.frozen(node, self.derived))
        return tuple(found)

    def is_steered(self, node: s.Node) -> bool:
        """As `for (value in y)` and `if (y[n] > top)` are, so that a twin needs its own head."""
        head = getattr(node, "over", None) or getattr(node, "condition", None)
        return head is not None and bool(values_read(head) & self.derived)

    def live_copy(self, node: s.Node, written: set[str]) -> s.Node:
        """Summaries have a frozen twin only, so the copy works on locals in their place."""
        local = {name: f"{self.roles.prefix}live_{name}" for name in written & self.whole}
        copies = (
            s.Declare(self.declared[name].type.unconstrained(), local[name], s.Name(name))
            for name in sorted(local)
        )
        return s.Block((*copies, _renamed(self.live(node, self.all_data - written), local)))


def _renamed(node: s.Node, names: Mapping[str, str]) -> s.Node:
    if isinstance(node, s.Name | s.Declare) and node.name in names:
        node = replace(node, name=names[node.name])
    return s.map_children(node, lambda child: _renamed(child, names))


def freeze_summaries(program: s.Program, roles: Roles) -> s.Program:
    """The program with a frozen twin of the response and of all data made from it.

    It is returned as it is if it holds no summary of the response.
    """
    freezer = _Freezer(program, roles)
    later = replace(program, functions=(), data=(), transformed_data=())
    changed = freezer.live(later, freezer.declared)
    in_data = any(
        freezer.is_summary(node, freezer.all_data) for node in s.walk(*program.transformed_data)
    )
    if changed == later and not in_data and not freezer.whole:
        return program
    assert isinstance(changed, s.Program)
    changed = replace(changed, transformed_data=freezer.twins(program.transformed_data))
    changed = s.map_children(changed, lambda node: freezer.frozen(node, freezer.whole))
    copies = tuple(freezer.frozen(freezer.declared[name], [name]) for name in roles.response)
    return replace(changed, functions=program.functions, data=program.data + copies)
