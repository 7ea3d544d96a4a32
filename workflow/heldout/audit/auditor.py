"""Put a fitted model through the three conditions, and record what the refits need to know."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.audit.completion import check_sum, with_derived
from heldout.audit.conditions import Conditions
from heldout.audit.density import Measure, is_discrete
from heldout.audit.derivation import check_derivation, check_values, unusable_entries
from heldout.audit.findings import Findings, points_of, scheme_of
from heldout.audit.leak import MAX_LEAK, LeakMeter
from heldout.audit.moved_folds import check_bounds_suffice, find_moved_folds
from heldout.audit.other_responses import check_other_responses
from heldout.audit.padding import check_padding
from heldout.audit.probe import Probe
from heldout.audit.reading import Reading
from heldout.audit.stand_ins import FoldData
from heldout.audit.training import TrainingData
from heldout.audit.weights import check_weights
from heldout.cmdstan.draws import Draws
from heldout.cmdstan.evaluator import Evaluator
from heldout.core.errors import HeldoutError, listing
from heldout.core.scratch import Scratch
from heldout.data.arrangement import PADDING
from heldout.design.plan import Plan
from heldout.design.points import Response
from heldout.design.schemes import Scheme, ScoredPoints
from heldout.design.splitting import build_scheme
from heldout.language.parser import parse_program

_DRAWS = 12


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
        self.findings = Findings(notes=list(plan.notes))
        self.unit_weights: dict[str, Any] = {}
        self.takes_jacobian: Response = {}

    def run(self) -> Findings:
        if not self.entries or not self.draws.spans.keys() & self.reading.parameters.keys():
            raise HeldoutError(
                f"the full fit lacks `{self.name}` or the parameters. Check their sizes, and any "
                "files under `fit`."
            )
        self.points = points_of(self.plan, self.data, self.entries)
        self.early = self._before_forecasts()
        padding = np.flatnonzero(self.points.of_entry == PADDING).tolist()
        self.placeholders = sorted(self.early + padding)
        check_values(self.draws, self.name, self.points, self.placeholders)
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
            self.placeholders,
            supplied=bool(self.plan.fit_files),
            random=self.reading.is_random,
            divides=self.plan.divides,
            same_lp=same_lp,
            solver=self.reading.has_solver,
            refits=self.plan.request.cv.refits and not self.roles.weights,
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
        probe.placeholders = self.placeholders
        check_padding(probe, self.reading, self.plan.rows.arrangement)
        self._record(self._test(probe))
        if self.roles.weights:
            check_weights(probe, self._scheme(), self.findings)
        self._find_moved_folds()
        in_program = self.reading.has_summaries and not probe.summaries_follow
        if in_program or self.plan.summary_inputs:
            self._measure_leak(in_program)
        return self.findings

    def _find_moved_folds(self) -> None:
        if not self.plan.bounds:
            return
        point, scheme = np.array(self.findings.point), self._scheme()
        data = FoldData(self.plan, self.plan.bounds, self.data, self.points, point)
        self.findings.moved = find_moved_folds(self.evaluator, data, scheme)
        check_bounds_suffice(self.evaluator, data)
        self.findings.notes.append(
            f"The response bounds {listing(self.roles.bounded)}. That bound moves in "
            f"{len(self.findings.moved)} of the {len(scheme.folds)} folds, which take it from "
            "their training rows. PSIS cannot score those folds, so their Pareto k is infinite."
        )

    def _scheme(self) -> Scheme:
        return scheme_of(self.plan, self.points, self.findings)

    def _move_to(self, count: int) -> np.ndarray:
        chosen = self.draws.spread(count)
        self.evaluator.at(*self.draws.take(self.reading.parameters, chosen))
        return chosen

    def _before_forecasts(self) -> list[int]:
        """Unusable entries of the points before the first forecast, which nothing reads."""
        points, request = self.points, self.plan.request
        if request.cv.scheme != "future" or (
            points.of_entry is None and self.entries > len(points)
        ):
            return []
        point = points.in_order(self.entries)
        entries = np.flatnonzero(point != PADDING).tolist()
        own = point[entries]
        every = ScoredPoints(
            [points.rows[p] for p in own], [points.labels[p] for p in own], entries
        )
        scheme = build_scheme(request.cv, request.seed, self.plan.rows, every)
        early = scheme.entries((0, scheme.folds[0][0]))
        return np.intersect1d(unusable_entries(self.draws[self.name]), early).tolist()

    def _test(self, probe: Probe) -> Measure:
        conditions = Conditions(
            self.plan, self.reading, self.data, self.draws, probe, self.findings.weighted
        )
        evidence = conditions.test()
        self.findings = replace(evidence.findings, notes=self.findings.notes)
        shown = "; ".join(evidence.shown)
        if evidence.untested:
            check_other_responses(conditions, evidence.not_joint)
            self._take_on_trust(evidence.untested)
        if shown:
            which = "other " * bool(evidence.untested)
            self.findings.notes.append(f"{self.name} passed its {which}checks: {shown}.")
        self._check_replicates(evidence.integrated_out)
        if evidence.measure:
            return evidence.measure
        censored = np.array([self.censored_rows[rows].any() for rows in self.points.rows])
        discrete = is_discrete(self.response, self.reading.has_density_for_integers)
        return Measure(discrete, censored[self.findings.point], {})

    def _take_on_trust(self, reasons: list[str]) -> None:
        # With these two, the refusal of refits has already sent the user here.
        excused = self.reading.is_random or (self.roles.weights and self.reading.integrated_out)
        if not (self.plan.request.model.trust_log_lik or excused):
            raise HeldoutError(
                f"{reasons[0]} So `{self.name}` cannot be tested. If you are sure that each entry "
                "is the normalised log density of its point, set `trust_log_lik: true`."
            )
        self.findings.trusted, self.findings.factorises = True, False
        note = f"{self.name} is taken on trust: {' Also, '.join(reasons)}"
        self.findings.notes.append(note.replace("`", ""))
        if not self.findings.point:
            if self.entries != len(self.points) and self.points.of_entry is None:
                raise HeldoutError(
                    f"`{self.name}` has {self.entries} entries for {len(self.points)} rows: "
                    "add `units: COLUMN`."
                )
            self.findings.point = self.points.in_order(self.entries).tolist()
            for entry in self.placeholders:
                self.findings.point[entry] = -1

    def _check_replicates(self, integrated_out: list[str]) -> None:
        """Dividing by a log_lik that integrates an effect out leaves it fitted to its own point."""
        if self.roles.weights and self.plan.request.cv.refit == "all":
            return  # a weight of 0 frees the effect
        if self.reading.is_random:  # it may draw the effects afresh, and nothing can be tested
            integrated_out = self.reading.integrated_out
        if read := sorted(self.reading.replicates_read.intersection(integrated_out)):
            self.findings.why_no_predictions = (
                f"{self.roles.predictive} reads {listing(read)}, which {self.name} integrates out, "
                "so a held-out point would still shape its own replicates. Draw new values of "
                f"{listing(read)} for {self.roles.predictive} in generated quantities."
            )
            self.findings.notes.append(
                f"There are no predictions: {self.findings.why_no_predictions}"
            )

    def _record(self, measure: Measure) -> None:
        findings, point = self.findings, np.array(self.findings.point)
        findings.discrete = measure.discrete
        findings.probabilities = sorted(point[measure.probabilities & (point >= 0)].tolist())
        slopes = {}
        for name, rows in self.points.row_of_value.items():
            exempt = self.censored_rows[rows] | measure.probability_values.get(name, False)
            self.takes_jacobian[name] = ~(exempt | measure.discrete)
            given = self.plan.outcome.log_jacobian.get(name, 0.0)
            slopes[name] = np.where(self.takes_jacobian[name], given, 0.0)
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
        if padding := sorted({*np.flatnonzero(point < 0)} - {*self.placeholders}):
            findings.notes.append(
                f"Entries {listing(x + 1 for x in padding)} of {self.name} are always 0 and "
                "predict nothing, so they are left out."
            )
        if self.early:
            findings.notes.append(
                f"Entries {listing(x + 1 for x in self.early)} of {self.name} are not "
                "finite, but come before the first forecast, so they are left out."
            )

    def _measure_leak(self, in_program: bool) -> None:
        findings, point = self.findings, np.array(self.findings.point)
        kept = "Priors, centring and scaling computed from the response stay as in the full fit."
        if not (self.plan.divides or self.roles.weights):
            findings.notes.append(f"{kept} What they leak could not be measured.")
            return
        training = TrainingData(
            self.plan, self.data, self.points, point, self.takes_jacobian, in_program
        )
        parameters = list(self.reading.parameters)
        meter = LeakMeter(self.evaluator, self.draws, parameters, self._scheme(), training)
        findings.leak = meter.total()
        if findings.leak > MAX_LEAK:
            inputs = (text for texts in self.plan.summary_inputs.values() for text in texts)
            example = next(inputs, f"mean({self.roles.response[0]})")
            raise HeldoutError(
                f"a prior, centring or scaling built on the response leaks about "
                f"{findings.leak:.1f} nats: summaries such as `{example}` keep the held-out values "
                f"in every fold, and raise the elpd by more than {MAX_LEAK:g}. Put fixed numbers "
                "in their place, chosen without these data, or widen the priors that they set."
            )
        amount = f"about {findings.leak:+.2f}" if abs(findings.leak) >= 0.005 else "less than 0.01"
        note = f"{kept} They move the elpd by {amount}."
        if meter.unmeasured:
            labels = listing(self.points.labels[p] for p in sorted({*point[meter.unmeasured]}))
            note += f" That leaves out points {labels}, where it could not be measured."
        findings.notes.append(note)
