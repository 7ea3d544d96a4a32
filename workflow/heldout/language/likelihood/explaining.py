"""What was taken from the model block, in words and in Stan, for `heldout check` and the report."""

from heldout.language.account import Account, ExplainedTerm
from heldout.language.likelihood.derive import Likelihood, Term
from heldout.language.likelihood.terms import Role


def explain(likelihood: Likelihood, notes: list[str], stan: str) -> Account:
    counted = likelihood.of_role(Role.LIKELIHOOD)
    # The likelihood comes first, as it is what the reader has to confirm.
    terms = sorted(likelihood.terms, key=lambda term: term.role is not Role.LIKELIHOOD)
    return Account(
        [ExplainedTerm(term.line, term.text, _taken_as(term, likelihood)) for term in terms],
        notes,
        stan,
        sorted({term.line for term in counted if term.free}),
    )


def _taken_as(term: Term, likelihood: Likelihood) -> str:
    about = " and ".join(term.about or likelihood.response)
    if term.role is Role.LIKELIHOOD:
        given = ", each value given all the others" * term.conditional
        return f"likelihood of {about}{given}{', with a Jacobian added' * term.jacobian}"
    if term.role is Role.OTHER_DATA:
        return f"density of {about}, which stays in every fit"
    return "constant" if term.role is Role.CONSTANT else "prior"
