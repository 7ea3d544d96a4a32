"""How far the result can be trusted, and what to do about it."""

from collections.abc import Iterator
from typing import get_args

from heldout.report.checks import approximations, models, sampling
from heldout.report.checks.check import Check, Level
from heldout.report.nesting import nested_series
from heldout.report.text import listing, named
from heldout.report.view import RunView

_MAKERS = (
    *(sampling.full_fits, sampling.refits, sampling.divergences, sampling.monte_carlo),
    *(approximations.psis, approximations.waic),
    *(models.misfit, models.audit, models.leaks, models.scale, models.rows),
)
_MIN_USEFUL_WEIGHT = 0.1  # a smaller share hardly changes a mixture's predictions


def checks(results: RunView) -> list[Check]:
    """All that bears on trust, the worst first."""
    found = [check for make in _MAKERS for check in make(results)]
    return sorted(found, key=lambda check: get_args(Level).index(check.level))


def next_steps(results: RunView, found: list[Check]) -> list[str]:
    if results.run.partial:
        return ["Let the run finish, or start it again with the same command."]
    if any(check.level == "problem" for check in found):
        return ["Mend the problems above and run again, before you rely on these figures."]
    steps: list[str] = []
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
    best, judged = named(results.ranked[0]), results.judged(results.method)
    if close := [row.model for row in judged.close]:
        mixed = (results.main["weight"] >= _MIN_USEFUL_WEIGHT).sum() > 1
        yield (
            f"Do not present the lead of {best} over {listing(close)} as established. Give "
            "the difference with its standard error, and choose on other grounds"
            f"{', or combine the predictions with the stacking weights' if mixed else ''}."
        )
        if (series := nested_series(results)) and series.simplest != results.ranked[0]:
            yield (
                f"Of the nested models, {named(series.simplest)} is the simplest that cannot be "
                f"told apart from {best}."
            )
    elif all(judged.verdict(row).clear for row in judged.ranked[1:]):
        yield f"Of these models, prefer {best} for this prediction task."
    else:
        yield (
            f"The evidence favours {best} for this prediction task. Give its lead with the "
            "standard error, and with the caution in the verdict."
        )
