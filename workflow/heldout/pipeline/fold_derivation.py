"""Derive a fold program that stanc accepts, with the model's own terms in it where it can be."""

from dataclasses import dataclass

from heldout.audit.early import check_left_out
from heldout.audit.naming import Naming
from heldout.audit.own_terms import with_own_terms
from heldout.audit.reading import Reading
from heldout.audit.scored import HoldingOut, ScoredProgram
from heldout.cmdstan.stanc import ProgramText, rejection
from heldout.cmdstan.toolchain import Toolchain
from heldout.config.settings import CrossValidation
from heldout.core.errors import HeldoutError
from heldout.language.account import Itemisation
from heldout.language.fold_program import derive_fold_program


@dataclass(frozen=True)
class DerivedFold:
    text: str
    divides: bool  # whether log_lik could be moved into the model block
    scored: ScoredProgram  # what it was derived from
    terms: Itemisation | None
    notes: list[str]  # sentences on what could not be done


class _Rejected(HeldoutError):
    def __init__(self, message: str, by_stanc: str) -> None:
        super().__init__(message)
        self.by_stanc = by_stanc.splitlines()[-1]


def derive_fold(
    scored: ScoredProgram,
    naming: Naming,
    held: HoldingOut,
    source: ProgramText,
    cv: CrossValidation,
    toolchain: Toolchain,
) -> DerivedFold:
    def derived(chosen: ScoredProgram) -> tuple[str, bool]:
        return _fold_program(Reading(chosen.program, chosen.roles), source, cv, toolchain)

    itemised, terms = with_own_terms(scored, naming, held)
    if terms and not scored.account:
        check_left_out(Reading(scored.program, scored.roles), terms)
    try:
        return DerivedFold(*derived(itemised), itemised, terms, [])
    except _Rejected as rejected:
        # If the terms were not the cause, this is rejected too.
        without_terms = derived(scored)
        note = (
            f"{scored.roles.log_lik} is not compared with the model block's terms one by one, "
            f"since stanc rejects them in generated quantities: {rejected.by_stanc}"
        )
        return DerivedFold(*without_terms, scored, None, [note])


def _fold_program(
    reading: Reading, source: ProgramText, cv: CrossValidation, toolchain: Toolchain
) -> tuple[str, bool]:
    """The fold program, and whether it can divide log_lik out."""
    roles, error = reading.roles, ""
    for divides in (False,) if reading.is_random else (True, False):
        text = str(derive_fold_program(reading.original, roles, source.distributions, divides))
        if refused := rejection(toolchain.stanc, text):
            error = refused
        elif divides or roles.weights or not cv.refits:
            return text, divides
        else:
            raise _Rejected(
                f"`{roles.log_lik}` cannot be computed in the model block, which refits need; it "
                "may pass a parameter to a `data` argument. stanc says: "
                f"{error.splitlines()[-1]}\nHave the program weight its likelihood and set "
                "`weights: NAME`, or set `cv: {refit: none}`.",
                error,
            )
    raise _Rejected(
        f"no fold program could be derived, which is a fault in heldout:\n{error}", error
    )
