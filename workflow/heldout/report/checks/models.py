"""Checks of the models and their data."""

from collections.abc import Iterator

from heldout.criteria.verdicts import NOTABLE_LEAK
from heldout.report.calibration import miscalibrated
from heldout.report.checks.check import Check
from heldout.report.text import counted, integer, listing, named, number
from heldout.report.view import RunView

_MAX_ROWS_NAMED = 12  # keeps a finding to a line or two


def misfit(results: RunView) -> Iterator[Check]:
    """Signs that a model describes the data badly. They leave its elpd right, so they are notes."""
    findings, limits, places = [], [], []
    if results.scheme.single_rows:
        effective = results.criteria["p_exact" if results.method.refits else "p_psis"]
        count = results.criteria["n_parameters"]
        # The two are about equal in a sound model; the margin allows for chance in small ones.
        if names := list(count.index[effective > 2 * count + 2]):
            worst = (effective / count)[names].idxmax()
            findings.append(
                f"The effective number of parameters is far above the count for "
                f"{results.whom(names)} ({number(effective[worst])} against "
                f"{integer(count[worst])}{f' for {named(worst)}' if names[1:] else ''}), which "
                "points to outliers or a misspecified model."
            )
            limits.append("Twice the count, plus 2.")
    if names := miscalibrated(results):
        findings.append(
            f"Held-out predictions look miscalibrated for {results.whom(names)}: the PIT "
            "curve leaves its band."
        )
        limits.append("The band holds the curves of 95 in 100 calibrated models.")
        places.append(" The calibration curves below show in which way.")
    if findings:
        yield Check(
            "note",
            "Model fit",
            findings,
            " ".join(limits),
            affects="Not the elpd or the ranking, which hold: they measure this misfit. The "
            "model's intervals, also those of its parameters, may mislead.",
            advice="Before you use such a model, try one with another spread, heavier tails or "
            f"further predictors.{''.join(places)}",
        )


def audit(results: RunView) -> Iterator[Check]:
    if trusted := [name for name, record in results.records.items() if record.trusted]:
        whom = results.whom(trusted)
        yield Check(
            "caution",
            "Trusted log_lik",
            [f"For {whom}, part of the audit was replaced by the author's word."],
            "log_lik must be the whole, normalised likelihood term.",
            affects=f"If it is not, every log density of {whom} is wrong.",
            advice="Check by hand that log_lik matches the model block.",
            admission="The pointwise log likelihood was assumed, not fully tested, to be right "
            f"for {whom}.",
        )
    models_of: dict[str, list[str]] = {}
    for name, record in results.records.items():
        for sentence in record.audit:
            models_of.setdefault(sentence, []).append(name)
    findings = [
        sentence if names == results.models else f"{results.whom(names)}: {sentence}"
        for sentence, names in models_of.items()
    ]
    if findings:
        yield Check("note", "Audit", findings)


def leaks(results: RunView) -> Iterator[Check]:
    findings = [
        f"{named(name)}: summaries of the response keep the held-out values, and move its elpd by "
        f"about {number(results.records[name].leak, 2, signed=True)}."
        for name in results.leaking
    ]
    if findings:
        yield Check(
            "caution",
            "Leak",
            findings,
            f"{NOTABLE_LEAK} nats.",
            affects="The elpd includes the leak. A verdict says so if it would change without it.",
            advice="Put fixed numbers in place of the summaries of the response.",
            admission=f"For {results.whom(results.leaking)}, priors or scaling were computed from "
            "all the responses, held-out ones included.",
        )


def scale(results: RunView) -> Iterator[Check]:
    findings = [
        f"{named(name)} predicts {record.response_expression}. A log Jacobian of "
        f"{number(record.jacobian, signed=True)} puts its log densities on the scale of "
        f"{record.outcome}."
        for name, record in results.records.items()
        if record.jacobian is not None
    ]
    if findings:
        yield Check("note", "Scale", findings)


def rows(results: RunView) -> Iterator[Check]:
    if rows := results.dropped_rows:
        finding = (
            f"{counted(len(rows), 'row')} with missing values left out of every model: "
            f"{listing(rows, _MAX_ROWS_NAMED)}."
        )
        yield Check("note", "Dropped rows", [finding])
