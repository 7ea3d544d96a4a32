"""Which of a program's variables play which role."""

from heldout.audit.response import detect_response
from heldout.cmdstan.stanc import ProgramText
from heldout.config.settings import Model
from heldout.core.errors import HeldoutError
from heldout.data.names import suggestion
from heldout.language import syntax
from heldout.language.flow import needed_for
from heldout.language.fold_program import free_prefix, outputs
from heldout.language.roles import Roles


def find_roles(model: Model, program: syntax.Program, source: ProgramText) -> Roles:
    written, data = outputs(program), syntax.declarations(program.data)
    log_lik = model.log_lik
    if log_lik not in written:
        raise HeldoutError(_no_log_lik(model, program))
    if not written[log_lik].type.shape or written[log_lik].type.members:
        raise HeldoutError(
            f"`{log_lik}` is one number; it needs an entry per point: `vector[N] {log_lik};`."
        )
    if not program.parameters:
        raise HeldoutError(f"{model.stan} has no parameters, so there is nothing to refit.")
    predictive = model.predictive
    if predictive and not (predictive in written and written[predictive].type.shape):
        raise HeldoutError(
            f"`predictive`: the program generates no array `{predictive}`. "
            f"{suggestion(predictive, written, 'variables')}"
        )
    if not predictive and "y_rep" in written and written["y_rep"].type.shape:
        predictive = "y_rep"
    for key, names in (("response", model.response), ("weights", [model.weights])):
        for name in filter(None, names or []):
            if name not in data or not data[name].type.shape or data[name].type.members:
                raise HeldoutError(
                    f"`{key}`: the data block has no array `{name}`. "
                    f"{suggestion(name, data, 'variables')}"
                )
    response = model.response or detect_response(program, log_lik)
    return Roles(response, log_lik, predictive, model.weights, free_prefix(source.text))


def _no_log_lik(model: Model, program: syntax.Program) -> str:
    name = model.log_lik
    local = [
        n
        for n in syntax.walk(*program.model, *program.generated_quantities)
        if isinstance(n, syntax.Declare) and n.name == name
    ]
    if local:
        lines = needed_for(program.model, [name]) or (local[0],)
        return (
            f"`{name}` is a local variable in {model.stan}, so Stan does not save it. Add these "
            f"lines:\ngenerated quantities {syntax.braces(lines)}".replace("_lup", "_lp")
        )
    others = [
        other for other in outputs(program) if "lik" in other.lower() or other.lower() == "ll"
    ]
    rename = f" If `{others[0]}` is it, set `log_lik: {others[0]}`." if others else ""
    return (
        f"{model.stan} has no `{name}`.{rename} Give it each point's log density, as in\n"
        f"generated quantities {{\n  vector[N] {name};\n"
        f"  for (n in 1 : N) {name}[n] = normal_lpdf(y[n] | mu[n], sigma);\n}}"
    )
