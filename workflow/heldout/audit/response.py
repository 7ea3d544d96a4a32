"""Find the data that a program predicts."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from heldout.audit.model_terms import check_split, quoted
from heldout.core.errors import HeldoutError, listing
from heldout.language import syntax as s
from heldout.language.flow import (
    Dependencies,
    is_density,
    log_lik_statements,
    needed_for,
    simple_statements,
)
from heldout.language.lifting import lifted, lifted_values
from heldout.language.likelihood import Role, derive_likelihood, find_candidates

_SCALINGS = ("mean", "sd", "variance")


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


def choose_response(program: s.Program, has_units: bool) -> list[str]:
    """The one array that the model block gives a distribution."""
    found = find_candidates(program)
    if not found:
        raise HeldoutError(
            "the model block gives no data a distribution, so there is nothing to hold out."
        )
    declared = s.declarations(program.data + program.transformed_data)
    if not declared[found[0].name].type.shape:
        raise HeldoutError(
            f"{quoted(found[0].origin.line, found[0].origin.text)} gives a distribution to the "
            f"single number `{found[0].name}`, and no array has one, so the likelihood does not "
            "split into points. Give the model an array with a value for each observation."
        )
    if len(found) == 1:
        return [found[0].name]
    names = [x.name for x in found]
    if not has_units and all(derive_likelihood(program, [x]).of_role(Role.UNSPLIT) for x in names):
        check_split(derive_likelihood(program, names))  # as no answer would help
    lines = "".join(f"\n  {x.name}: {quoted(x.origin.line, x.origin.text)[:-1]}" for x in found)
    if not found[0].is_variate:
        raise HeldoutError(
            "it is not clear which data the model block predicts. Add `response: NAME` to the "
            f"model, one of:{lines}"
        )
    # `y - x ~ normal(...)` is a density of either given the other, and not of both.
    jointly = not any(term.untraced for term in derive_likelihood(program, names).terms)
    raise HeldoutError(
        f"the model block gives a distribution to several variables:{lines}\nAdd `response: NAME` "
        "to the model to score one and keep the others in every fit"
        + f", or `response: [{', '.join(names)}]` to score them together" * jointly
        + "."
    )


def built_values(
    program: s.Program, response: Collection[str], data: Mapping[str, Any]
) -> dict[str, Any]:
    """The values of any response that transformed data builds, and of its sizes."""
    declared = s.declarations(program.transformed_data)
    built = [name for name in response if name in declared and declared[name].type.shape]
    if not built:
        return {}
    arrays = {name for name, node in s.declarations(program.data).items() if node.type.shape}
    fitted = program.transformed_parameters + program.model
    still_read = Dependencies(lifted(program, built).transformed_data).of(*fitted)
    for name in built:
        statements = needed_for(program.transformed_data, [name])
        sources = sorted(Dependencies(statements).of(s.Name(name)) & arrays)
        if sources and still_read.issuperset(sources):
            # An array that only ends loops, as the groups' lengths do, is the last to suggest.
            ranges = s.names(*(x.over for x in s.walk(*statements) if isinstance(x, s.For)))
            likeliest = min(sources, key=ranges.__contains__)
            raise HeldoutError(
                f"`{name}` is built from `{listing(sources)}`, which the model reads as well, so a "
                f"held-out value would stay in the fit. Set `response: {likeliest}`, and "
                "use a `log_lik` that sums the terms of each of its values."
            )
        if any(call.function in _SCALINGS for call in s.calls(*statements)):
            raise HeldoutError(
                f"`{name}` is centred or scaled by all its rows, held-out ones included. Name as "
                "`response` a variable that holds it before that step, and the Jacobian is added."
            )
    values = lifted_values(program, built, data)
    if values is None:
        raise HeldoutError(
            f"the response `{listing(built)}` is built in transformed data by steps that heldout "
            "cannot repeat. Declare it in the data block instead, and fill it through `inputs`."
        )
    return values
