"""One model's scores from a finished run."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from heldout.api.estimates import Estimate
from heldout.core.errors import HeldoutError, listing
from heldout.criteria.compare import Candidate
from heldout.criteria.totals import standard_error
from heldout.results.comparison import METHODS, PSIS, PSIS_AND_REFITS, candidates
from heldout.results.folder import ResultsFolder
from heldout.results.predictand import difference
from heldout.results.schema import CRITERIA, POINTWISE


@dataclass(frozen=True, eq=False, repr=False)
class RunScores(Estimate):
    """`total` is the elpd, `mcse` its Monte Carlo error, and `p` its shortfall from the LPPD."""

    _shown = ("total", "se", "mcse")
    model: str
    method: str  # type: ignore[misc]
    units: np.ndarray  # the label of each score
    p: float
    candidate: Candidate
    source: ResultsFolder

    @property
    def se(self) -> float:
        return standard_error(self.pointwise, self.source.run.task.lags)

    @property
    def mcse(self) -> float:
        return self.candidate.mcse

    @property
    def doubts(self) -> list[str]:
        return list(self.candidate.doubts)


def run_scores(source: ResultsFolder, model: str, method: str | None = None) -> RunScores:
    """By default, by the method on which the run's verdict rests."""
    run = source.run
    if not isinstance(model, str) or model not in run.models:
        raise HeldoutError(f"There is no model {model}. The models are {listing(run.models)}.")
    chosen = METHODS.get(method or run.main_method)
    if chosen is None:
        raise HeldoutError(
            f"A run's models cannot be compared by {method}. Use {listing(METHODS)}."
        )
    criteria, pointwise = (source.table(schema) for schema in (CRITERIA, POINTWISE))
    rows = pointwise[pointwise["model"] == model]
    if (chosen := chosen.of(record := run.models[model])).refits:
        # A model whose full fit is too poor has no refits either, and is entered without a score.
        if not record.refits and record.method in ("", PSIS.name):
            raise HeldoutError(
                f'Model {model} was not refitted. Compare with method="psis", or run it without '
                "`refit: none`."
            )
        refitted = criteria.set_index("model").loc[model, "method"]
        chosen = METHODS.get(refitted, PSIS_AND_REFITS)
    candidate = candidates(chosen, criteria, rows, run.models)[model]
    p = float(rows["lppd"].sum()) - float(candidate.scores.sum())
    return RunScores(
        pointwise=candidate.scores,
        model=model,
        method=chosen.name,
        units=rows["unit"].to_numpy(),
        p=p,
        candidate=candidate,
        source=source,
    )


def require_same_task(scores: Mapping[str, RunScores]) -> None:
    """A run has tested this for its own models."""
    for (name, first), (other_name, other) in combinations(scores.items(), 2):
        runs = first.source.run, other.source.run
        if runs[0].inputs_digest == runs[1].inputs_digest:
            continue
        pair, (ours, theirs) = f"Models {name} and {other_name}", (run.task for run in runs)
        if (ours.scheme, ours.lags) != (theirs.scheme, theirs.lags):
            raise HeldoutError(
                f"{pair} were scored on different tasks: {ours.description}, and "
                f"{theirs.description}. Give both runs the same `cv`."
            )
        predictands = []
        for each in (first, other):
            if not (found := each.source.run.models[each.model].predictand):
                raise HeldoutError(
                    f"The results in {each.source.path} come from an earlier heldout, and do not "
                    "record all that is needed to compare them with another run's. Run that "
                    "project again, which reuses its draws."
                )
            predictands.append(found)
        if reason := difference(*predictands):
            raise HeldoutError(f"{pair} {reason}.")
