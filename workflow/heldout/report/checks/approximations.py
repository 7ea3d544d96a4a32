"""Checks of PSIS and WAIC."""

from collections.abc import Iterator

from heldout.criteria.doubts import P_WAIC_THRESHOLD
from heldout.report import doubts
from heldout.report.checks.check import Check
from heldout.report.points import high_k_sentence
from heldout.report.text import counted, integer, listing, named, number
from heldout.report.view import RunView
from heldout.results.comparison import MIXED, PSIS, PSIS_AND_REFITS, WAIC, Method


def _gaps(results: RunView, method: Method) -> list[str]:
    gaps = {name: doubts.gap_from_refits(results, method, name) for name in results.models}
    off = [f"{number(gap, signed=True)} for {named(name)}" for name, gap in gaps.items() if gap]
    return [f"The {method.label} total misses the refit estimate by {listing(off)}."] * bool(off)


def psis(results: RunView) -> Iterator[Check]:
    thresholds = sorted({number(record.k_threshold, 2) for record in results.records.values()})
    limit = f"Pareto k up to {' or '.join(thresholds)}."
    high = results.criteria["n_high_k"]
    relied_on = {name: len(units) for name, units in results.with_status("high_k").items()}
    if not results.method.refits:
        relied_on |= high[high > 0].to_dict()
    if relied_on:
        findings = [
            f"{named(name)}: PSIS is unreliable for {integer(count)} of "
            f"{counted(results.n, results.unit)} (high Pareto k), and the figure rests on it."
            for name, count in relied_on.items()
        ]
        whom = results.whom([name for name in results.models if name in relied_on])
        yield Check(
            "problem",
            "PSIS",
            findings,
            limit,
            affects=f"The elpd of {whom} is probably too high, and the ranking may be wrong.",
            advice="Let the run finish."
            if all(results.records[name].unfinished for name in relied_on)
            else "Set refit to unreliable or all, so that refits replace PSIS where it fails.",
            admission=f"High Pareto k values make the estimate unreliable for {whom}.",
        )
    elif results.method is MIXED:
        finding = f"The figures are by different methods: {results.by_method}."
        affects = "No Monte Carlo error covers any bias of PSIS."
        yield Check("note", "PSIS", [finding, *_gaps(results, PSIS)], limit, affects)
    elif not results.method.refits:
        finding = "The verdict rests on PSIS, an approximation. No Pareto k is above its threshold."
        yield Check("note", "PSIS", [finding], limit)
    elif results.method is PSIS_AND_REFITS:
        yield Check(
            "note",
            "PSIS",
            [high_k_sentence(results), *_gaps(results, PSIS)],
            limit,
            affects=f"PSIS stands in for a refit at each {results.unit} where it can be trusted, "
            "and the Monte Carlo error includes its likely bias there.",
            advice=f"Quote {results.method.label}, not PSIS. Set refit to all to refit the rest.",
        )
    elif (gaps := _gaps(results, PSIS)) or high.sum():
        yield Check(
            "note", "PSIS", [high_k_sentence(results), *gaps], limit, *_aside(results, PSIS)
        )


def _aside(results: RunView, method: Method) -> tuple[str, str]:
    """What a doubtful approximation affects, and what to do, if the verdict does not use it."""
    return (
        f"Only the {method.label} figures marked †. The verdict does not use {method.label}.",
        "Quote the elpd of the verdict in its place.",
    )


def waic(results: RunView) -> Iterator[Check]:
    counts = {name: doubts.high_p_waic(results, name) for name in results.pointwise}
    places = [f"{counted(n, results.unit)} of {named(name)}" for name, n in counts.items() if n]
    findings = [f"p_waic is too high at {listing(places)}."] * bool(places) + _gaps(results, WAIC)
    if findings:
        limit = f"p_waic up to {P_WAIC_THRESHOLD} at each {results.unit}."
        yield Check("note", "WAIC", findings, limit, *_aside(results, WAIC))
