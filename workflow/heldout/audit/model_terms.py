"""Refuse, from the text alone, a model block whose terms cannot be scored point by point."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError, listing
from heldout.language import syntax as s
from heldout.language.account import excerpt
from heldout.language.likelihood import DerivationSettings, Likelihood, Role, Term
from heldout.language.likelihood.derive import TALLY
from heldout.language.values import declared_size, stan_value, values_after


def quoted(line: int, text: str) -> str:
    return f"line {line}, `{excerpt(text)}`,"


def check_terms(
    likelihood: Likelihood, settings: DerivationSettings, scheme: str, data: Mapping[str, Any]
) -> None:
    _check_settled_lines(likelihood, settings)
    counted = likelihood.of_role(Role.LIKELIHOOD)
    check_split(likelihood)
    if not any(term.about for term in counted):
        others = {name for term in likelihood.of_role(Role.OTHER_DATA) for name in term.about}
        raise HeldoutError(
            f"no statement of the model block is a likelihood of `{listing(likelihood.response)}`. "
            + f"It gives a distribution to `{listing(sorted(others))}`. " * bool(others)
            + "Name the data that the model predicts with `response: NAME`."
        )
    for name in sorted(set(likelihood.response) - {n for term in counted for n in term.about}):
        raise HeldoutError(f"`response`: the model block has no likelihood of `{name}`.")
    for term in counted:
        if reason := _why_no_density(term, likelihood, data) or _why_not_under(term, scheme):
            raise _refusal(term, reason)
    for term in likelihood.of_role(Role.AMBIGUOUS):
        raise _refusal(term, _question(term, likelihood))
    _check_scored_once(likelihood, data)
    for condition in likelihood.conditions:
        if stan_value(condition, data) == 0:
            raise HeldoutError(
                f"the model adds its likelihood only `if ({condition})`, which is false for these "
                "data, so it would be fitted to none of them. Change that input."
            )


def check_split(likelihood: Likelihood) -> None:
    for term in likelihood.of_role(Role.UNSPLIT, Role.SUMMARY, Role.PREDICTS_OTHER):
        raise _refusal(term, _why_unscored(term, likelihood))


def _check_scored_once(likelihood: Likelihood, data: Mapping[str, Any]) -> None:
    """The audit integrates an entry of one value, but takes a multivariate density as written."""
    for name, tally in () if likelihood.itemisation.once else likelihood.tallies.items():
        counts = np.asarray((values_after(tally, data, [TALLY]) or {}).get(TALLY, 0))
        if (counts > 1).any():
            first = ", ".join(str(index + 1) for index in np.argwhere(counts > 1)[0])
            raise HeldoutError(
                f"the model block gives `{name}[{first}]` a density more than once, and their "
                "product is no density of it. Remove the repeated statement or index. To count a "
                "row several times, multiply its term by a data vector and set `weights: NAME`."
            )


def _refusal(term: Term, reason: str) -> HeldoutError:
    return HeldoutError(f"{quoted(term.line, term.text)} {reason}")


def _check_settled_lines(likelihood: Likelihood, settings: DerivationSettings) -> None:
    """A line that has moved since the config was written must not pass unnoticed."""
    free = sorted({term.line for term in likelihood.terms if term.free})
    for line in sorted(settings.prior_lines & settings.likelihood_lines):
        raise HeldoutError(f"line {line} is in both `prior_lines` and `likelihood_lines`.")
    for key in ("prior_lines", "likelihood_lines"):
        for line in sorted(getattr(settings, key) - set(free)):
            advice = f"The lines that do are {listing(free)}." if free else "Remove the key."
            raise HeldoutError(f"`{key}`: line {line} starts no term whose role is open. {advice}")


def _why_unscored(term: Term, likelihood: Likelihood) -> str:
    response = listing(likelihood.response)
    if term.role is Role.PREDICTS_OTHER:
        leak = f"so a held-out value of `{response}` would stay in the fit."
        if not term.about:
            return (
                f"is a prior that reads single values of the response, {leak} Give that prior "
                "fixed numbers."
            )
        both = listing((*likelihood.response, *term.about))
        return (
            f"ties `{listing(term.about)}` to the response, {leak} Score them together with "
            f"`response: [{both}]`."
        )
    if term.role is Role.SUMMARY:
        return (
            f"reads `{response}` only through totals over its rows (sufficient statistics), so the "
            "likelihood does not split into points. Write that line as a term for each row."
            + f" If it is a prior, set `prior_lines: [{term.line}]`."
            * term.free
        )
    if term.free:
        return (
            "is listed in `likelihood_lines`, but it is not a term for each row. Write it in a "
            "loop over the rows, or move it to `prior_lines` to keep it in every fit."
        )
    if term.line in likelihood.built_from:
        name = likelihood.built_from[term.line].name
        return (
            f"scores `{name}`, whose values cannot be matched one to one with those of "
            f"`{response}`. To predict `{name}` itself, set `response: {name}`."
        )
    by_unit = (
        "If each such term covers one subject or series, name the column that tells them apart "
        "with `units: COLUMN`. Otherwise save"
    )
    return (
        f"adds one term for many values of `{response}`, as a forward algorithm or a sum over a "
        "shared latent value does, so the likelihood does not split into points. "
        f"{by_unit if term.looped and not likelihood.by_unit else 'Save'} a `log_lik` in generated "
        "quantities that holds each point's density given all the others, or given the earlier "
        "ones under `cv: {scheme: future, min_train: N}`."
    )


def _why_no_density(term: Term, likelihood: Likelihood, data: Mapping[str, Any]) -> str:
    built = likelihood.built_from.get(term.line)
    name = built and built.name
    if term.untraced:
        return (
            f"is a distribution of `{term.untraced}`, from which `{listing(likelihood.response)}` "
            "cannot be recovered value by value, so it gives no density of the response. "
            + (
                f"To predict `{name}` itself, set `response: {name}`."
                if name
                else "Compute that quantity in transformed data, and name it as `response`."
            )
        )
    if built and _repeats(built, likelihood, data):
        return (
            f"scores `{name}`, which repeats the values of `{listing(likelihood.response)}`, as "
            f"from a table of frequencies. To predict `{name}` itself, set `response: {name}`."
        )
    if term.tempered:
        return (
            "multiplies the density by a number, so it is no density of the response. Remove the "
            "factor, or put it in a data vector with a value for each row and set `weights: NAME`."
        )
    # A factor of 0 or 1 only chooses among terms, as an indicator of censoring does.
    if term.factor and not np.isin(data[term.factor], (0, 1)).all():
        return (
            f"weights each point's density by `{term.factor}`. Set `weights: {term.factor}`, and "
            "points are held out through those weights."
        )
    return ""


def _repeats(built: s.Declare, likelihood: Likelihood, data: Mapping[str, Any]) -> bool:
    """Whether an array that is built from the response has more values than it, to be scored."""
    size = declared_size(built, data) or 0
    given = sum(np.size(data[name]) for name in likelihood.response)
    return size > given and not (likelihood.by_value or likelihood.by_unit)


def _why_not_under(term: Term, scheme: str) -> str:
    if term.conditional and scheme != "loo":
        return (
            "is one distribution of many rows. It is scored by each value's density given all the "
            "others, which is right for one held-out point only. Use `cv: {scheme: loo}`."
            + " If each turn of its loop is one subject or series, set `units: COLUMN` to hold "
            "those out whole." * term.looped
        )
    if term.lagged and scheme in ("loo", "kfold", "holdout"):
        return (
            "predicts each response from other rows' responses, so a held-out value comes back as "
            "a lagged predictor. Score forecasts with `cv: {scheme: future, min_train: N}`, or "
            "hold out whole series with `cv: {scheme: group, by: COLUMN}`. If it reads later rows "
            "too, as a spatial model does, the likelihood does not split into points: save a "
            "`log_lik` in generated quantities that holds each one's density given all the others."
        )
    return ""


def _question(term: Term, likelihood: Likelihood) -> str:
    as_likelihood = (
        f"set `likelihood_lines: [{term.line}]`"
        if term.by_row
        else "write it as a term for each row, in the loop that scores that row"
    )
    return (
        f"does not read `{listing(likelihood.response)}`, and could be a prior or a part of the "
        "likelihood. If it is a prior, or otherwise belongs in every fit, set "
        f"`prior_lines: [{term.line}]`. If each row has a share in it, as in a truncation or a "
        f"delayed entry, {as_likelihood}."
    )
