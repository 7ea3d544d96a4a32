"""Audited models are compared only if they score the same units by the same measure."""

from collections.abc import Sequence

from heldout.audit.audited import AuditedModel
from heldout.core.errors import HeldoutError, listing
from heldout.design.outcome import require_same_outcome
from heldout.design.points import sorted_labels


def _labelled_rows(model: AuditedModel) -> list[tuple[str, tuple[int, ...]]]:
    return list(
        zip((str(unit.label) for unit in model.scheme.units), model.scored_rows, strict=True)
    )


def require_same_units(models: Sequence[AuditedModel]) -> None:
    require_same_outcome([model.plan for model in models])
    first, *others = models
    ours = _labelled_rows(first)
    for other in others:
        pair = f"Models '{first.plan.name}' and '{other.plan.name}'"
        if first.findings.discrete != other.findings.discrete:
            raise HeldoutError(
                f"{pair} cannot be compared: one is discrete and gives probabilities, the other is "
                "continuous and gives densities. Give the continuous model the probability of "
                "the interval that rounds to each whole number."
            )
        theirs = _labelled_rows(other)
        if ours != theirs:
            odd = sorted_labels([label for label, _ in set(ours) ^ set(theirs)])
            raise HeldoutError(
                f"{pair} do not score the same points: they have {len(ours)} and {len(theirs)}, "
                f"and differ at {listing(odd)}. Give each `log_lik` one entry for every row, or "
                "hold out the same groups with `scheme: group`."
            )
        tested = not (first.findings.trusted or other.findings.trusted or first.findings.discrete)
        whole_rows = not (first.plan.rows.units or other.plan.rows.units)
        if tested and whole_rows and (rows := first.censored_rows ^ other.censored_rows):
            numbers = listing(first.plan.rows.numbers[row] for row in sorted(rows))
            raise HeldoutError(
                f"{pair} cannot be compared: at rows {numbers} one gives a probability (of "
                "censoring, or of a point mass) and the other a density. Treat these rows alike "
                "in both."
            )
