"""What was taken from the model block, in words and in Stan, for `heldout check` and the report."""

from collections.abc import Iterable
from dataclasses import dataclass

from heldout.language.likelihood.derive import Likelihood, Term
from heldout.language.likelihood.terms import Role

_LONGEST_QUOTE = 120  # characters of a statement: a line of a terminal


@dataclass(frozen=True)
class ExplainedTerm:
    line: int
    text: str
    taken_as: str  # such as "likelihood of y"


@dataclass(frozen=True)
class Account:
    terms: list[ExplainedTerm]
    notes: list[str]  # sentences
    stan: str  # a generated quantities block that the user could paste
    free_lines: list[int]  # taken as likelihood, though they do not read the response
    censors: bool  # some responses are only limits, which replicates cannot be set against


def excerpt(statement: str) -> str:
    fits = len(statement) <= _LONGEST_QUOTE
    return statement if fits else f"{statement[: _LONGEST_QUOTE - 4]} ..."


def by_role(terms: Iterable[ExplainedTerm]) -> dict[str, list[ExplainedTerm]]:
    found: dict[str, list[ExplainedTerm]] = {}
    for term in terms:
        found.setdefault(term.taken_as, []).append(term)
    return found


def explain(likelihood: Likelihood, notes: list[str], stan: str) -> Account:
    counted = likelihood.of_role(Role.LIKELIHOOD)
    # The likelihood comes first, as it is what the reader has to confirm.
    terms = sorted(likelihood.terms, key=lambda term: term.role is not Role.LIKELIHOOD)
    return Account(
        [ExplainedTerm(term.line, term.text, _taken_as(term, likelihood)) for term in terms],
        notes,
        stan,
        sorted({term.line for term in counted if term.free}),
        likelihood.censors,
    )


def _taken_as(term: Term, likelihood: Likelihood) -> str:
    about = " and ".join(term.about or likelihood.response)
    if term.role is Role.LIKELIHOOD:
        given = ", each value given all the others" * term.conditional
        return f"likelihood of {about}{given}{', with a Jacobian added' * term.jacobian}"
    if term.role is Role.OTHER_DATA:
        return f"density of {about}, which stays in every fit"
    return "constant" if term.role is Role.CONSTANT else "prior"
