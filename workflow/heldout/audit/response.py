"""Find the data that `log_lik` predicts."""

from collections.abc import Iterator

from heldout.core.errors import HeldoutError, listing
from heldout.language import syntax as s
from heldout.language.flow import Dependencies, is_density, log_lik_statements, simple_statements


def _without_indices(node: s.Node) -> s.Node:
    return (
        _without_indices(node.base)
        if isinstance(node, s.Index)
        else s.map_children(node, _without_indices)
    )


def _variates(program: s.Program, body: s.Body, depth: int = 0) -> Iterator[s.Node]:
    """What is given a density in `body`, looking into the user's functions."""
    for node in s.walk(*body):
        if isinstance(node, s.Tilde):
            yield node.variate
        elif isinstance(node, s.Call) and is_density(node):
            yield node.arguments[0]
        elif isinstance(node, s.Call) and depth < 4:
            for own in program.functions:
                if isinstance(own, s.Function) and own.name == node.function and own.body:
                    inside = Dependencies(own.body).of(
                        *map(_without_indices, _variates(program, own.body, depth + 1))
                    )
                    yield from (
                        a
                        for f, a in zip(own.arguments, node.arguments, strict=False)
                        if f in inside
                    )


def detect_response(program: s.Program, log_lik: str) -> list[str]:
    data = {name for name, node in s.declarations(program.data).items() if node.type.shape}
    statements = log_lik_statements(program, log_lik)
    reach = Dependencies(program.transformed_data, statements).of(s.Name(log_lik)) & data
    candidates = reach
    for body in (statements, program.transformed_parameters + program.model):
        plain = tuple(map(_without_indices, program.transformed_data + body))
        # Conditions and loop ranges choose a branch; they are not what is predicted.
        flat = tuple(statement for statement, _ in simple_statements(plain))
        sources = [
            Dependencies(flat).of(_without_indices(v)) & reach for v in _variates(program, body)
        ]
        found = set().union(*sources)
        if (
            found
            and all(len(source) <= 1 for source in sources)
            and (body is statements or len(found) == 1)
        ):
            return sorted(found)
        if found:
            candidates = found
            break
    if len(candidates) == 1:
        return sorted(candidates)
    choices = f", one of {listing(sorted(candidates))}" if candidates else ""
    raise HeldoutError(
        f"it is not clear which data `{log_lik}` predicts. Add `response: NAME` to the "
        f"model{choices}."
    )
