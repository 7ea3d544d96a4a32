"""Checks of the draws."""

from collections.abc import Iterator

import pandas as pd

from heldout.fit.convergence import MAX_DIVERGENT_SHARE, MAX_RHAT, MIN_ESS
from heldout.refit.health import FINAL_LIMITS, FIRST_LIMITS
from heldout.report import points
from heldout.report.checks.check import Check
from heldout.report.text import counted, integer, named, number, small
from heldout.report.view import RunView


def full_fits(results: RunView) -> Iterator[Check]:
    limit = (
        f"R-hat up to {MAX_RHAT}, an effective sample size (ESS) of at least {MIN_ESS}, and up to "
        f"{MAX_DIVERGENT_SHARE:.1%} of the transitions divergent."
    )
    problems = {name: r.fit.problems for name, r in results.records.items() if r.fit.problems}
    unconverged = results.with_status("unconverged")
    findings = [f"{named(name)}: {'; '.join(phrases)}." for name, phrases in problems.items()] + [
        f"{named(name)}: the chains disagree on {results.unit_names(units)}."
        for name, units in unconverged.items()
    ]
    if not findings:
        stray = sum(record.fit.divergences for record in results.records.values())
        few = f" The {counted(stray, 'divergent transition')} cannot move an elpd." * bool(stray)
        yield Check(
            "passed", "Full fits", [f"Every fit passed its convergence checks.{few}"], limit
        )
        return
    whom = results.whom([n for n in results.models if n in problems or n in unconverged])
    yield Check(
        "problem",
        "Full fits",
        findings,
        limit,
        affects=f"The elpd, the parameters and the predictions of {whom} may be wrong.",
        advice="Where transitions diverged, raise adapt_delta, or write the parameter that is "
        "named in another form, such as a non-centred one for a scale. Otherwise raise "
        "iter_warmup and iter_sampling.",
        admission=f"The full fit did not pass its convergence checks for {whom}.",
    )


def refits(results: RunView) -> Iterator[Check]:
    (rhat, log_lik_rhat), (ess, log_lik_ess), _ = FIRST_LIMITS
    final_rhat, final_ess, divergent = FINAL_LIMITS
    limit = (
        f"A short run needs R-hat up to {log_lik_rhat} and an ESS of {log_lik_ess} for the "
        f"held-out log likelihood ({rhat} and {ess} for lp__, which mixes more slowly), or is "
        "repeated with more tuning. One too short to judge lp__ may pass by those wider limits on "
        f"the log likelihood. After a whole warm-up a run needs {max(final_rhat)} and "
        f"{min(final_ess)}, with up to {divergent:.0%} of the transitions divergent. The most "
        "influential folds, and any with signs of a second mode, must also agree with runs from "
        "dispersed starts."
    )
    if failed := results.with_status("failed"):
        whom = results.whom(list(failed))
        yield Check(
            "problem",
            "Refits",
            [_failure(results, name, units) for name, units in failed.items()],
            limit,
            affects=f"There is no refit total for {whom}, and so no place in the ranking.",
            advice=f"Mend any problem of the full fit first. Then examine these {results.unit}s: "
            "without them the posterior may be improper or have several modes, which a firmer "
            "prior can cure.",
            admission=f"Some refits failed for {whom}, leaving no refit estimate of the total.",
        )
    elif results.criteria["n_refit"].sum():
        yield Check("passed", "Refits", [" ".join(_sufficiency(results))], limit)
    summaries = {name: record.refits for name, record in results.records.items() if record.refits}
    if unchecked := [n for n, s in summaries.items() if s.cold_unstarted and not s.cold_checks]:
        yield Check(
            "caution",
            "Dispersed starts",
            [
                f"{named(name)}: no run could start from random values and reach the posterior."
                for name in unchecked
            ],
            "At least one fold is run again from dispersed starts.",
            affects=f"The elpd of {results.whom(unchecked)} would miss a fold's second mode.",
            advice="Declare each parameter's bounds, and scale the data to be near one.",
            admission=f"No fold of {results.whom(unchecked)} could be run from dispersed starts.",
        )


def _failure(results: RunView, model: str, units: list[str]) -> str:
    rows = results.pointwise[model].loc[units]
    worst = {
        "R-hat {}": (rows["rhat"].max(), 2),
        "ESS {}": (rows["ess"].min(), 0),
        "{} divergent": (rows["divergences"].max(), 0),
    }
    known = [form.format(number(*value)) for form, value in worst.items() if pd.notna(value[0])]
    figures = f" ({'at worst, ' * (len(units) > 1)}{', '.join(known)})" if known else ""
    rhat, ess, _ = FINAL_LIMITS
    healthy = (rows["rhat"] <= min(rhat)) & (rows["ess"] >= max(ess)) & (rows["divergences"] == 0)
    why = (
        " These figures are within their limits, so another check failed: a run from dispersed "
        "starts did not agree, or the draws never reached where the held-out data are likely."
    ) * bool(healthy.all())
    return f"{named(model)}: the refit failed for {results.unit_names(units)}{figures}.{why}"


def _sufficiency(results: RunView) -> Iterator[str]:
    refitted = {name: points.refitted(results, name) for name in results.pointwise}
    count = counted(results.criteria["n_refit"].sum(), f"held-out {results.unit}")
    if any(record.unfinished for record in results.records.values()):
        yield f"Only the refits that have passed so far are shown ({count} in all)."
    else:
        yield f"No refit failed ({count}, counted over all models)."
    if pd.notna(largest := pd.concat(refitted.values())["mcse_exact"].max()):
        yield (
            "Single runs are short, and their R-hat and ESS only screen for failure. That they "
            "suffice is shown by the Monte Carlo error, which allows for a low ESS: it is at most "
            f"{small(largest)} nats for any {results.unit}."
        )
    if cold := sum(r.refits.cold_checks for r in results.records.values() if r.refits):
        yield f"All {counted(cold, 'repeat')} from dispersed starting values agreed."
    gaps = []
    for name, table in refitted.items():
        sound = table.drop(points.high_k(results, name).index, errors="ignore")
        gaps.append((sound["elpd_psis"] - sound["elpd_exact"]).abs())
    if pd.notna(gap := pd.concat(gaps).max()):
        yield f"Where Pareto k is low, PSIS is within {small(gap)} nats of each refit."


def divergences(results: RunView) -> Iterator[Check]:
    """Of the refits that passed. A failed one has no draws that count."""
    findings, many = [], []
    for name in results.pointwise:
        table = points.refitted(results, name)
        if results.scheme.shares_refits and not results.scheme.forecasts:
            table = table[~table["fold"].duplicated() | table["fold"].isna()]
        if (count := table["divergences"].sum()) > 0:
            draws = table["draws"].sum()
            where = points.refitted(results, name).query("divergences > 0").index
            findings.append(
                f"{named(name)}: {integer(count)} of {integer(draws)} transitions diverged "
                f"({small(100 * count / draws)}%), in the refits of "
                f"{results.unit_names(list(where))}."
            )
            many += [name] * bool(count > MAX_DIVERGENT_SHARE * draws)
    limit = f"{MAX_DIVERGENT_SHARE:.1%} of a model's transitions."
    if many:
        whom = results.whom(many)
        yield Check(
            "caution",
            "Divergences",
            findings,
            limit,
            affects=f"The elpd of {whom} may be biased at these {results.unit}s, by an amount "
            "that the Monte Carlo error leaves out.",
            advice="Raise adapt_delta, and see that the elpd stays within its Monte Carlo error.",
            admission=f"Some refits had divergent transitions for {whom}.",
        )
    elif findings:
        affects = "Nothing. So few cannot move a mean, and the elpd holds."
        yield Check("passed", "Divergences", findings, limit, affects)


def monte_carlo(results: RunView) -> Iterator[Check]:
    errors = results.criteria["mcse_exact"].dropna()
    summaries = {n: r.refits for n, r in results.records.items() if r.refits and n in errors}
    if not summaries:
        return
    targets = sorted({small(summary.wanted_mcse) for summary in summaries.values()})
    limit = f"{' to '.join(dict.fromkeys([targets[0], targets[-1]]))} nats in a total (cv.mcse)."
    findings = [
        f"{named(name)}: the budget of draws ended at an error of {errors[name]:.2g}, before "
        f"the wanted {summary.wanted_mcse:.2g} was reached."
        for name, summary in summaries.items()
        if not summary.met
    ]
    if findings:
        yield Check(
            "caution",
            "Monte Carlo error",
            findings,
            limit,
            affects="Another seed would move the elpd by about that error. A verdict says so if "
            "the error is large beside its difference.",
            advice="If it is, raise cv.budget.",
        )
    else:
        finding = f"No more than {small(errors.max())} nats in any total."
        yield Check("passed", "Monte Carlo error", [finding], limit)
