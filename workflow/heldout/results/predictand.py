"""What a model's scores are scores of, in a form that can be set beside another run's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from heldout.core.files import digest

if TYPE_CHECKING:
    from heldout.audit.audited import AuditedModel

_DIGITS = 9  # so that a copy of the table which another program has saved still agrees


@dataclass(frozen=True)
class Predictand:
    outcome: list[str]  # a digest of each of its columns, whatever their names and order
    units: str  # a digest of each unit's label and rows, and of the rows held out with it
    discrete: bool
    probability_rows: list[int] | None  # censored or at a point mass; None if that is not known
    columns: dict[str, tuple[str, str]]  # digests of the table's, as they stand and sorted


def predictand_of(model: "AuditedModel") -> Predictand:
    plan, findings, units = model.plan, model.findings, model.scheme.units
    tested = not (findings.trusted or findings.discrete or plan.rows.units)
    # By their first unit, so that the same folds agree however they are numbered.
    folds = {span: number for number, span in enumerate(dict.fromkeys(u.out for u in units))}
    return Predictand(
        outcome=sorted(digest([*map(_text, column)]) for column in plan.outcome.values.values()),
        units=digest(
            plan.rows.numbers,
            [(str(unit.label), folds[unit.out]) for unit in units],
            model.scored_rows,
        ),
        discrete=findings.discrete,
        probability_rows=sorted(model.censored_rows) if tested else None,
        columns=plan.column_digests,
    )


def _text(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if float(value).is_integer() else f"{value:.{_DIGITS}g}"


def difference(first: Predictand, other: Predictand) -> str:
    """Why scores of the two cannot be compared; empty if they can."""
    if first.outcome != other.outcome:
        return (
            "do not predict the same outcome on the same rows. Give them one table, in one order. "
            "To compare scales, derive each response from one column, as in `y: log(weight)`"
        )
    if first.units != other.units:
        return "do not hold out the same rows together. Give both runs the same `cv` and `seed`"
    if first.discrete != other.discrete:
        return "cannot be compared: one is discrete and gives probabilities, the other densities"
    rows = (first.probability_rows, other.probability_rows)
    if None not in rows and rows[0] != rows[1]:
        return (
            "cannot be compared: at some rows one gives a probability (of censoring, or of a point "
            "mass) and the other a density"
        )
    # Equal outcomes can hide rows that trade places, as in two tables sorted by a 0/1 response.
    for name in sorted(first.columns.keys() & other.columns.keys()):
        (ours, our_set), (theirs, their_set) = first.columns[name], other.columns[name]
        if our_set == their_set and ours != theirs:
            return f"do not have the same rows: their tables hold '{name}' in different orders"
    return ""
