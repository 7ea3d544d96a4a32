"""Give the scored program the model's own terms, split as finely as they go."""

from dataclasses import replace

from heldout.audit.model_terms import quoted
from heldout.audit.naming import Naming
from heldout.audit.scored import HoldingOut, ScoredProgram, derivation_settings, with_units
from heldout.core.errors import HeldoutError
from heldout.language import syntax as s
from heldout.language.account import Itemisation, Subtotal
from heldout.language.likelihood import Role, derive_likelihood


def with_own_terms(
    scored: ScoredProgram, naming: Naming, held: HoldingOut
) -> tuple[ScoredProgram, Itemisation | None]:
    """The terms are None if they do not add up to the target, as conditional densities do not."""
    program, roles, data = scored.program, scored.roles, scored.data
    by_row = derivation_settings(program, replace(naming, response=roles.response), held, data)
    by_value = replace(by_row, by_row=False, same_rows=False, forecast=True)
    choices = [(program, data, by_value), (program, data, replace(by_row, forecast=True))]
    if held.units:
        choices.append(with_units(program, roles, held, data, by_row))
    for program, data, settings in choices:  # noqa: B007, the last one stands if none splits
        likelihood = derive_likelihood(program, roles.response, settings)
        conditional = any(term.conditional for term in likelihood.terms)
        if not (conditional or likelihood.of_role(Role.UNSPLIT)):
            break
    if likelihood.subtotals is None:
        return scored, None
    terms = likelihood.itemisation
    shapes = s.declarations(program.generated_quantities)
    if scored.account and (
        terms.is_normalised_as_written or shapes[roles.log_lik].type.shape == likelihood.shape
    ):
        return scored, terms  # a derived log_lik serves as its own terms
    added = likelihood.statements(roles.own_terms) + likelihood.subtotals_in(roles.subtotals)
    program = replace(program, generated_quantities=program.generated_quantities + added)
    return replace(scored, program=program, data=data), terms


def left_out(subtotal: Subtotal, log_lik: str) -> HeldoutError:
    where = quoted(subtotal.line, subtotal.text)
    if subtotal.in_entries:
        return HeldoutError(
            f"`{log_lik}` misses a truncation or another part of each point's density: {where} "
            f"adds a term beside it that `{log_lik}` leaves out. Add the same term to `{log_lik}`, "
            f"or set `log_lik: model`. If it is a prior, set `prior_lines: [{subtotal.line}]`."
        )
    return HeldoutError(
        f"`{log_lik}` leaves out {where} which could be a prior or a part of the likelihood. If it "
        f"is a prior, or otherwise belongs in every fit, set `prior_lines: [{subtotal.line}]`. If "
        f"each row has a share in it, as in a truncation or a delayed entry, add that share to "
        f"`{log_lik}`."
    )
