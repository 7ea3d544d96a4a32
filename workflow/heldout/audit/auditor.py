"""Put a fitted model through the three conditions, and record what the refits need to know."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from heldout.audit import leak
from heldout.audit.completion import check_sum, with_derived
from heldout.audit.density import DensityCheck, Measure, is_discrete
from heldout.audit.derivation import check_derivation, check_values
from heldout.audit.findings import Findings, points_of, scheme_of
from heldout.audit.probe import Probe, Untestable
from heldout.audit.reading import Reading
from heldout.audit.separation import Mismatch, Separation
from heldout.audit.weights import check_weights
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError, listing
from heldout.core.scratch import Scratch
from heldout.data.expressions import evaluate
from heldout.data.table import Table
from heldout.design.plan import Plan
from heldout.design.schemes import Scheme
from heldout.language.parser import parse_program

_DRAWS = 12
_LEAK_DRAWS = (200, 1000)  # the fewest and the most
_LEAK_DRAWS_TIMES_POINTS = 200_000


def complete(plan: Plan, data: Mapping[str, Any], draws: Draws, executable: str) -> Draws:
    """The full fit, with the log_lik and y_rep that are taken from the model block."""
    reading = Reading(parse_program(plan.scored_program), plan.roles)
    with Scratch() as scratch:
        evaluator = Evaluator(executable, data, plan.roles, plan.request.seed, scratch)
        return with_derived(draws, reading, data, evaluator)


def audit(plan: Plan, data: Mapping[str, Any], draws: Draws, executable: str) -> Findings:
    """`executable` is the fold program's."""
    reading = Reading(parse_program(plan.scored_program), plan.roles)
    with Scratch() as scratch:
        evaluator = Evaluator(executable, data, plan.roles, plan.request.seed, scratch)
        return Auditor(plan, reading, data, draws, evaluator).run()


class Auditor:
    def __init__(
        self,
        plan: Plan,
        reading: Reading,
        data: Mapping[str, Any],
        draws: Draws,
        evaluator: Evaluator,
    ) -> None:
        self.plan, self.reading, self.data = plan, reading, data
        self.draws, self.evaluator = draws, evaluator
        self.censored_rows = np.asarray(plan.rows.censored or [False] * len(plan.rows))
        self.roles, self.name = plan.roles, plan.roles.log_lik
        self.entries = len(draws[self.name])
        self.response = {name: np.asarray(data[name]) for name in self.roles.response}
        self.findings = Findings()
        self.unit_weights: dict[str, Any] = {}

    def run(self) -> Findings:
        if not self.entries or not self.draws.spans.keys() & self.reading.parameters.keys():
            raise HeldoutError(
                f"the full fit lacks `{self.name}` or the parameters. Check their sizes, and any "
                "files under `fit`."
            )
        self.points = points_of(self.plan, self.data, self.entries)
        check_values(self.draws, self.name, self.points, self.draws.messages)
        if weights := self.roles.weights:
            given = np.asarray(self.data[weights])
            if given.shape != (self.entries,):
                raise HeldoutError(
                    f"`weights`: `{weights}` needs one value for each of the {self.entries} "
                    f"entries of `{self.name}`."
                )
            self.findings.weighted = bool((given != 1).any())
            self.unit_weights = {self.roles.given_weights: np.ones_like(given)}
        same_lp = all(node.type.base != "unit_vector" for node in self.reading.parameters.values())
        chosen = self._move_to(_DRAWS)
        check_derivation(
            self.evaluator,
            self.draws,
            chosen,
            supplied=bool(self.plan.fit_files),
            random=self.reading.is_random,
            divides=self.plan.divides,
            same_lp=same_lp,
            solver=self.reading.has_solver,
            refits=self.plan.request.cv.refit != "none" and not self.roles.weights,
        )
        if check_sum(self.evaluator, self.reading, self.entries, self.unit_weights):
            self.findings.notes.append(
                "The likelihood was taken from the model block. Its entries and the priors add up "
                "to the model's target."
            )
        probe = Probe(
            self.evaluator,
            self.response,
            self.points,
            self.entries,
            self.unit_weights,
            self.plan.divides,
        )
        self._record(self._test(probe))
        if self.roles.weights:
            check_weights(probe, self._scheme(), self.findings)
        if (self.reading.has_summaries and not probe.summaries_follow) or self.plan.summary_inputs:
            self._measure_leak(frozen=not probe.summaries_follow)
        return self.findings

    def _scheme(self) -> Scheme:
        return scheme_of(self.plan, self.points, self.findings)

    def _move_to(self, count: int) -> np.ndarray:
        chosen = self.draws.spread(count)
        self.evaluator.at(*self.draws.take(self.reading.parameters, chosen))
        return chosen

    def _test(self, probe: Probe) -> Measure:
        censored = np.array([self.censored_rows[rows].any() for rows in self.points.rows])
        try:
            if self.reading.is_random:
                raise Untestable(f"`{self.name}` depends on an `_rng` call.")
            separation = self._separate(probe)
            measure = DensityCheck(separation, self.data, censored[self.findings.point]).run()
        except Untestable as reason:
            # With these two, the refusal of refits has already sent the user here.
            excused = self.reading.is_random or (self.roles.weights and self.reading.integrated_out)
            if not (self.plan.request.model.trust_log_lik or excused):
                raise HeldoutError(
                    f"{reason} So `{self.name}` cannot be tested. If you are sure that each entry "
                    "is the normalised log density of its point, set `trust_log_lik: true`."
                ) from None
            self.findings.trusted, self.findings.factorises = True, False
            self.findings.notes.append(f"{self.name} is taken on trust: {reason}".replace("`", ""))
            if not self.findings.point:
                if self.entries != len(self.points):
                    raise HeldoutError(
                        f"`{self.name}` has {self.entries} entries for {len(self.points)} rows: "
                        "add `units: COLUMN`."
                    ) from None
                self.findings.point = list(range(self.entries))
            return Measure(
                is_discrete(self.response, self.reading.has_density_for_integers),
                censored[self.findings.point],
            )
        self.findings.notes.append(
            f"{self.name} passed its checks: a held-out point has no influence on its refit, and "
            "each entry is a proper, normalised density."
        )
        return measure

    def _separate(self, probe: Probe) -> Separation:
        try:
            return self._separate_once(probe)
        except HeldoutError as first:
            if not self.reading.has_summaries:
                raise
            # The summaries may be the likelihood itself, as sufficient statistics are.
            probe.summaries_follow, kept = True, (self.findings.point, self.findings.entangled)
            try:
                return self._separate_once(probe)
            except HeldoutError:
                probe.summaries_follow, (self.findings.point, self.findings.entangled) = False, kept
                raise first from None

    def _separate_once(self, probe: Probe) -> Separation:
        separation = Separation(probe, self.reading)
        self.findings.point = separation.ownership.point.tolist()
        self.findings.entangled = separation.ownership.entangled
        scheme = self._scheme()
        try:
            self.findings.factorises = separation.check(scheme)
        except Mismatch as mismatch:
            # A parameter that entries share cannot be integrated out of each on its own.
            latent = [
                name
                for name in self.reading.integrated_out
                if len(self.draws[name]) >= len(separation.scored)
            ]
            if not latent or separation.ownership.entangled:
                raise
            raise Untestable(
                f"`{self.name}` is not the term that the model adds for points {mismatch.listed}: "
                f"the model's likelihood reads `{listing(latent)}` and `{self.name}` does not. "
                "That is right only if it integrates them out, and each belongs to one held-out "
                "unit."
            ) from None
        return separation

    def _record(self, measure: Measure) -> None:
        findings, point = self.findings, np.array(self.findings.point)
        findings.discrete = measure.discrete
        findings.probabilities = sorted(point[measure.probabilities & (point >= 0)].tolist())
        single = self.points.sizes == 1
        slopes = {}
        for name, ids in self.points.of_value.items():
            exempt = self.censored_rows[self.points.row_of_value[name]] | (
                np.isin(ids, findings.probabilities) & single[ids]
            )
            given = self.plan.outcome.log_jacobian.get(name, 0.0)
            slopes[name] = np.where(exempt | measure.discrete, 0.0, given)
        by_entry = np.where(point >= 0, self.points.total(slopes)[point], 0.0)
        if not np.isfinite(by_entry).all():
            listed = listing(self.points.labels[c] for c in point[~np.isfinite(by_entry)])
            raise HeldoutError(
                f"`{self.plan.outcome.expression}` has no finite, non-zero slope at points "
                f"{listed}, so the density cannot be put on the column's scale. Shift the "
                "response, or mark these rows `censored`."
            )
        findings.log_jacobian = by_entry.tolist()
        if findings.probabilities:
            findings.notes.append(
                f"{len(findings.probabilities)} points are censored or sit on a point mass; they "
                "are scored by a probability."
            )
        if (point < 0).any():
            findings.notes.append(
                f"Entries {listing(np.flatnonzero(point < 0) + 1)} of {self.name} are always 0 and "
                "predict nothing, so they are left out."
            )

    def _substitute(self, frozen: bool) -> Callable[[np.ndarray, np.ndarray], dict[str, Any]]:
        def changes(rows: np.ndarray, donors: np.ndarray) -> dict[str, Any]:
            found = {
                self.roles.frozen(name): leak.with_rows_replaced(
                    y, self.points.row_axis[name], rows, donors
                )
                for name, y in self.response.items()
                if frozen
            }
            if self.plan.summary_inputs:
                columns = {
                    name: np.array(values, object if isinstance(values[0], str) else float)
                    for name, values in self.plan.observations.items()
                }
                for name in columns.keys() & self.plan.outcome.values.keys():
                    columns[name] = leak.with_rows_replaced(columns[name], 0, rows, donors)
                table = Table(Path(), columns, np.array(self.plan.rows.numbers), None)
                for name, text in self.plan.summary_inputs.items():
                    found[name] = np.ravel(evaluate(text, table))[0].astype(type(self.data[name]))
            return found

        return changes

    def _measure_leak(self, frozen: bool) -> None:
        chosen = self._move_to(int(np.clip(_LEAK_DRAWS_TIMES_POINTS / self.entries, *_LEAK_DRAWS)))
        scheme, point = self._scheme(), np.array(self.findings.point)
        scored: dict[tuple[int, int], list[int]] = {}
        for path in scheme.paths:
            scored.setdefault(path.out, []).extend(scheme.entries(path.scored))

        def rows_of(fold: int) -> np.ndarray:
            points = point[scheme.entries(scheme.folds[fold])]
            return np.unique(np.concatenate([self.points.rows[c] for c in points]))

        entries = [np.array(scored[fold]) for fold in scheme.folds]
        log_lik = self.draws.take([self.name], chosen)[1]
        total = leak.total_leak(
            self.evaluator,
            self._substitute(frozen),
            self.response,
            self.points,
            rows_of,
            entries,
            log_lik,
        )
        if total > leak.MAX_NATS:
            raise HeldoutError(
                f"a prior built on the response leaks about {total:.1f} nats: summaries such as "
                f"`mean({self.roles.response[0]})` keep the held-out values in every fold, and "
                f"raise the elpd of all points by more than {leak.MAX_NATS:g}. Widen that prior, "
                "or give it fixed numbers."
            )
        amount = f"about {total:+.2f}" if abs(total) >= 0.005 else "less than 0.01"
        self.findings.notes.append(
            "Priors, centring and scaling computed from the response stay as in the full fit. They "
            f"move the elpd by {amount}."
        )
