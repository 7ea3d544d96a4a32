"""Which of a program's variables play which role."""

from dataclasses import dataclass

from heldout.audit.response import detect_response
from heldout.core.errors import HeldoutError
from heldout.data.names import suggestion
from heldout.language import syntax
from heldout.language.fold_program import outputs
from heldout.language.roles import Roles

FROM_MODEL = "model"  # as `log_lik`; Stan reserves the word, so it names no variable


@dataclass(frozen=True)
class Naming:
    """The keys of a model's config that name parts of its program."""

    response: list[str]
    log_lik: str
    predictive: str | None
    weights: str | None
    prior_lines: list[int]
    likelihood_lines: list[int]


def has_own_log_lik(naming: Naming, program: syntax.Program) -> bool:
    """False if the likelihood is to be taken from the model block."""
    written, name = outputs(program), naming.log_lik
    if not program.parameters:
        raise HeldoutError("the program has no parameters, so there is nothing to refit.")
    if name in written and written[name].type.shape and not written[name].type.members:
        return True
    if name not in ("log_lik", FROM_MODEL):
        fault = f"`{name}` is one number, not an entry per point."
        if name not in written:
            fault = f"the program saves no `{name}`. {suggestion(name, written, 'variables')}"
        raise HeldoutError(
            f"`log_lik`: {fault} Without the key, the likelihood is taken from the model block."
        )
    return False


def find_predictive(naming: Naming, program: syntax.Program) -> str | None:
    written, name = outputs(program), naming.predictive or "y_rep"
    if name in written and written[name].type.shape:
        return name
    if naming.predictive:
        raise HeldoutError(
            f"`predictive`: the program generates no array `{name}`. "
            f"{suggestion(name, written, 'variables')}"
        )
    return None


def require_arrays(key: str, names: list[str], program: syntax.Program) -> None:
    data = syntax.declarations(program.data)
    for name in names:
        if name not in data or not data[name].type.shape or data[name].type.members:
            raise HeldoutError(
                f"`{key}`: the data block has no array `{name}`. "
                f"{suggestion(name, data, 'variables')}"
            )


def find_roles(naming: Naming, program: syntax.Program, prefix: str) -> Roles:
    predictive = find_predictive(naming, program)
    require_arrays("response", naming.response, program)
    require_arrays("weights", [naming.weights] if naming.weights else [], program)
    response = naming.response or detect_response(program, naming.log_lik)
    return Roles(response, naming.log_lik, predictive, naming.weights, prefix)
