"""How far the result can be trusted, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from heldout.report.calibration import pit_curve
from heldout.report.points import high_k_sentence
from heldout.report.text import counted, integer, listing, number, small
from heldout.report.view import RunView
from heldout.results.comparison import MIXED, PSIS, PSIS_AND_REFITS

Level = Literal["problem", "caution", "passed", "note"]
# These keep a finding to a line or two. The tables hold the rest.
_MAX_UNITS_NAMED = 12


@dataclass(frozen=True)
class Check:
    level: Level
    topic: str
    findings: list[str]
    advice: str = ""
    admission: str = ""  # what a paper's methods must say of it

    @property
    def serious(self) -> bool:
        return self.level in ("problem", "caution")


def checks(results: RunView) -> list[Check]:
    """All that bears on trust, the worst first."""
    sampling = (_full_fits, _folds, _fold_divergences, _monte_carlo, _psis)
    makers = (*sampling, _misfit, _audit, _leaks, _scale, _rows)
    found = [check for make in makers for check in make(results)]
    return sorted(found, key=lambda check: get_args(Level).index(check.level))


def next_steps(results: RunView, found: list[Check]) -> list[str]:
    if results.run.partial:
        return ["Let the run finish, or start it again with the same command."]
    steps = [check.advice for check in found if check.advice]
    if any(check.level == "problem" for check in found):
        return [*steps, "Then run again, before you rely on these figures."]
    if len(results.models) == 1:
        steps.append("Add a second model: an elpd says little until it is set against another.")
    elif len(results.ranked) > 1:
        steps += _choice(results)
    steps.append(
        f"Look at the influential {results.unit}s"
        f"{' and the predictive checks' if results.predictions else ''} below: "
        "even a model that predicts well may describe the data badly."
    )
    return steps


def _choice(results: RunView) -> Iterator[str]:
    best, judged = results.ranked[0], results.judged(results.method)
    if close := [row.model for row in judged.close]:
        yield (
            f"Do not present the lead of {best} over {listing(close)} as established. Give "
            "the difference with its standard error, and choose on other grounds or combine "
            "the predictions with the stacking weights."
        )
    elif all(judged.verdict(row).clear for row in judged.ranked[1:]):
        yield f"Of these models, prefer {best} for this prediction task."
    else:
        yield (
            f"The evidence favours {best} for this prediction task. Give its lead with the "
            "standard error, and with the caution in the verdict."
        )


def _named(results: RunView, units: list[str]) -> str:
    return f"{results.unit}{'s' if len(units) > 1 else ''} {listing(units, _MAX_UNITS_NAMED)}"


def _full_fits(results: RunView) -> Iterator[Check]:
    problems = {name: r.fit.problems for name, r in results.records.items() if r.fit.problems}
    unconverged = results.with_status("unconverged")
    findings = [f"{name}: {'; '.join(phrases)}." for name, phrases in problems.items()] + [
        f"{name}: the chains disagree on {_named(results, units)}."
        for name, units in unconverged.items()
    ]
    if findings:
        advice = (
            "Mend the fits that failed their checks, with more draws, a higher adapt_delta or "
            "another parameterisation."
        )
        whom = results.whom([n for n in results.models if n in problems or n in unconverged])
        admission = f"The full fit did not pass its convergence checks for {whom}."
        yield Check("problem", "Full fits", findings, advice, admission)
    else:
        yield Check("passed", "Full fits", ["Every fit passed its convergence checks."])


def _folds(results: RunView) -> Iterator[Check]:
    refitted = results.criteria["n_refit"].sum()
    if failed := results.with_status("failed"):
        findings = [
            f"{name}: the refit failed for {_named(results, units)}, so there is no refit total."
            for name, units in failed.items()
        ]
        advice = (
            f"Examine the {results.unit}s whose refits failed. Without them the posterior may be "
            "improper or have several modes, which a firmer prior can cure."
        )
        whom = results.whom(list(failed))
        admission = f"Some refits failed for {whom}, leaving no refit estimate of the total."
        yield Check("problem", "Refits", findings, advice, admission)
    elif refitted:
        finding = f"No refit failed ({counted(refitted, f'held-out {results.unit}')} in all)."
        yield Check("passed", "Refits", [finding])


def _fold_divergences(results: RunView) -> Iterator[Check]:
    findings = {}
    for name, table in results.pointwise.items():
        diverged = table[table["divergences"] > 0]
        if diverged.empty:
            continue
        counts = diverged["divergences"]
        total = "divergent transitions"
        if not results.scheme.shares_refits:
            total = counted(counts.sum(), "divergent transition")
        finding = f"{name}: {total} in the refits of {_named(results, list(diverged.index))}"
        if (share := (counts / diverged["draws"]).max()) > 0:
            finding += f" (at worst, {small(100 * share)}% of a {results.unit}'s draws)"
        findings[name] = f"{finding}."
    if findings:
        advice = "Raise adapt_delta where refits diverged, and see that the result holds."
        admission = f"Some refits had divergent transitions for {results.whom(list(findings))}."
        yield Check("caution", "Divergences", list(findings.values()), advice, admission)


def _monte_carlo(results: RunView) -> Iterator[Check]:
    errors = results.criteria["mcse_exact"].dropna()
    findings = [
        f"{name}: the budget of draws ended before the wanted error of "
        f"{small(refits.wanted_mcse)} was reached"
        + (f"; the error is {small(errors[name])}." if name in errors else ".")
        for name, record in results.records.items()
        if (refits := record.refits) and not refits.met
    ]
    if findings:
        advice = "If the Monte Carlo error is large beside a difference, raise iter_sampling."
        yield Check("caution", "Monte Carlo error", findings, advice)
    elif len(errors):
        finding = f"Within its target: no more than {small(errors.max())} nats in any total."
        yield Check("passed", "Monte Carlo error", [finding])


def _psis(results: RunView) -> Iterator[Check]:
    high = results.criteria["n_high_k"]
    relied_on = {name: len(units) for name, units in results.with_status("high_k").items()}
    if not results.method.refits:
        relied_on |= high[high > 0].to_dict()
    if relied_on:
        findings = [
            f"{name}: PSIS is unreliable for {integer(count)} of "
            f"{counted(results.n, results.unit)} (high Pareto k), and the figure rests on it."
            for name, count in relied_on.items()
        ]
        advice = "Set cv.refit to unreliable or all, so that refits replace PSIS where it fails."
        whom = results.whom([name for name in results.models if name in relied_on])
        admission = f"High Pareto k values make the estimate unreliable for {whom}."
        yield Check(
            "problem",
            "PSIS",
            findings,
            advice * (results.method in (PSIS, MIXED)),
            admission,
        )
    elif results.method is MIXED:
        finding = f"The figures are by different methods: {results.by_method}."
        yield Check("note", "PSIS", [f"{finding} No Monte Carlo error covers any bias of PSIS."])
    elif not results.method.refits:
        finding = "The verdict rests on PSIS, an approximation. No Pareto k is above its threshold."
        yield Check("note", "PSIS", [finding])
    elif results.method is PSIS_AND_REFITS:
        finding = (
            f"PSIS stands in for a refit at each {results.unit} whose Pareto k allows it, and the "
            f"Monte Carlo error leaves out any bias that it has. {high_k_sentence(results)}"
        )
        yield Check("note", "PSIS", [finding])
    elif high.sum():
        yield Check("note", "PSIS", [f"{high_k_sentence(results)} The verdict does not use PSIS."])


def _misfit(results: RunView) -> Iterator[Check]:
    """Signs that a model describes the data badly. They leave its elpd right, so they are notes."""
    findings = []
    if results.scheme.single_rows:
        effective = results.criteria["p_exact" if results.method.refits else "p_psis"]
        count = results.criteria["n_parameters"]
        # The two are about equal in a sound model; the margin allows for chance in small ones.
        if names := list(count.index[effective > 2 * count + 2]):
            worst = (effective / count)[names].idxmax()
            findings.append(
                f"The effective number of parameters is far above the count for "
                f"{results.whom(names)} ({number(effective[worst])} against "
                f"{integer(count[worst])}{f' for {worst}' if names[1:] else ''}), which points to "
                "outliers or a misspecified model."
            )
    if not results.scheme.whole_groups:  # there the band is too narrow
        curves = {name: pit_curve(table["pit"]) for name, table in results.predictions.items()}
        if names := [name for name, curve in curves.items() if curve and not curve.inside]:
            findings.append(
                f"Held-out predictions look miscalibrated for {results.whom(names)}: the PIT "
                "curve leaves its 95% band."
            )
    if findings:
        yield Check("note", "Model fit", findings)


def _audit(results: RunView) -> Iterator[Check]:
    if trusted := [name for name, record in results.records.items() if record.trusted]:
        whom = results.whom(trusted)
        finding = (
            f"For {whom}, part of the audit was replaced by the author's word. "
            "If log_lik is not the whole, normalised likelihood term, the figures are wrong."
        )
        advice = f"Check by hand that log_lik matches the model block of {whom}."
        admission = (
            f"The pointwise log likelihood was assumed, not fully tested, to be right for {whom}."
        )
        yield Check("caution", "Trusted log_lik", [finding], advice, admission)
    models_of: dict[str, list[str]] = {}
    for name, record in results.records.items():
        for sentence in record.audit:
            models_of.setdefault(sentence, []).append(name)
    findings = [
        sentence if names == results.models else f"{listing(names)}: {sentence}"
        for sentence, names in models_of.items()
    ]
    if findings:
        yield Check("note", "Audit", findings)


def _leaks(results: RunView) -> Iterator[Check]:
    findings = [
        f"{name}: summaries of the response keep the held-out values, and move its elpd by about "
        f"{number(results.records[name].leak, 2, signed=True)}."
        for name in results.leaking
    ]
    if findings:
        advice = "Put fixed numbers in place of the summaries of the response, to end their leak."
        admission = (
            f"For {results.whom(results.leaking)}, priors or scaling were computed from all the "
            "responses, held-out ones included."
        )
        yield Check("caution", "Leak", findings, advice, admission)


def _scale(results: RunView) -> Iterator[Check]:
    findings = [
        f"{name} predicts {record.response_expression}. A log Jacobian of "
        f"{number(record.jacobian, signed=True)} puts its log densities on the scale of "
        f"{record.outcome}."
        for name, record in results.records.items()
        if record.jacobian is not None
    ]
    if findings:
        yield Check("note", "Scale", findings)


def _rows(results: RunView) -> Iterator[Check]:
    if rows := results.dropped_rows:
        finding = (
            f"{counted(len(rows), 'row')} with missing values left out of every model: "
            f"{listing(rows, _MAX_UNITS_NAMED)}."
        )
        yield Check("note", "Dropped rows", [finding])
