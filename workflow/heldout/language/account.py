"""What is known of a model block's terms. Every step reads these records, so they import little."""

from collections.abc import Iterable
from dataclasses import dataclass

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


def excerpt(statement: str) -> str:
    fits = len(statement) <= _LONGEST_QUOTE
    return statement if fits else f"{statement[: _LONGEST_QUOTE - 4]} ..."


def by_role(terms: Iterable[ExplainedTerm]) -> dict[str, list[ExplainedTerm]]:
    found: dict[str, list[ExplainedTerm]] = {}
    for term in terms:
        found.setdefault(term.taken_as, []).append(term)
    return found


@dataclass(frozen=True)
class Subtotal:
    """All that one statement adds, where a log_lik may hold it or not."""

    line: int
    text: str
    in_entries: bool  # it is counted in the entries too
    of_response: bool  # it reads the response, but belongs to no one entry
    may_normalise: bool  # a log_lik that leaves it out may be missing a truncation


@dataclass(frozen=True)
class Itemisation:
    axes: dict[str, list[int]] | None  # those of each response that tell the entries apart
    in_turn: bool  # each response has entries of its own
    subtotals: list[Subtotal]
    built_in: bool  # each term that reads the response is a built-in density of it, or a mixture
    once: bool  # each entry has one term
    reads_others: bool  # some term reads the response other than as its variate

    @property
    def only_densities(self) -> bool:
        return self.built_in and not any(subtotal.in_entries for subtotal in self.subtotals)

    @property
    def is_normalised_as_written(self) -> bool:
        return self.only_densities and self.once and not self.reads_others
