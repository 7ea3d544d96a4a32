"""Test all that can be tested of a log_lik. What cannot be tested hides no other fault."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heldout.audit.agreement import Agreement, compare
from heldout.audit.choices import NotJointlyNormalised
from heldout.audit.density import Measure
from heldout.audit.findings import Findings, scheme_of
from heldout.audit.normalisation import Normalisation
from heldout.audit.probe import Probe, Untestable
from heldout.audit.reading import Reading
from heldout.audit.separation import MAX_SETS, Mismatch, Separation
from heldout.cmdstan.draws import Draws
from heldout.core.errors import HeldoutError, listing
from heldout.design.plan import Plan
from heldout.design.schemes import Scheme
from heldout.language.fold_program import outputs

_QUADRATURE_SLACK = 0.05  # of the mass, where the program itself integrates a latent value out
_AGREEMENTS = {
    Agreement.EXACT: "it equals the model's own terms",
    Agreement.UP_TO_CONSTANTS: "it equals the model's own terms, up to constants,",
    Agreement.IN_TOTAL: "its sum equals that of the model's own terms, up to a constant,",
}


@dataclass
class Evidence:
    findings: Findings = field(default_factory=Findings)
    measure: Measure | None = None
    shown: list[str] = field(default_factory=list)  # clauses
    untested: list[str] = field(default_factory=list)  # sentences
    integrated_out: list[str] = field(default_factory=list)  # parameters, by the look of it
    not_joint: bool = False  # log_lik is no density of a measurement and a choice together

    @contextmanager
    def if_testable(self) -> Iterator[None]:
        try:
            yield
        except Untestable as reason:
            self.untested.append(str(reason))
            self.not_joint |= isinstance(reason, NotJointlyNormalised)


@dataclass(frozen=True)
class Conditions:
    plan: Plan
    reading: Reading
    data: Mapping[str, Any]
    draws: Draws
    probe: Probe
    weighted: bool

    def test(self) -> Evidence:
        if self.reading.is_random:
            return Evidence(untested=[f"`{self.plan.roles.log_lik}` depends on an `_rng` call."])
        try:
            evidence = self._test_once()
        except HeldoutError:
            if passed := self._with_summaries_following():
                return passed
            raise
        return (self._with_summaries_following() if evidence.untested else None) or evidence

    def _with_summaries_following(self) -> Evidence | None:
        """The summaries may be the likelihood itself, as sufficient statistics are."""
        if not self.reading.has_summaries:
            return None
        self.probe.summaries_follow = True
        with suppress(HeldoutError):
            if not (evidence := self._test_once()).untested:
                return evidence
        self.probe.summaries_follow = False
        return None

    def _test_once(self) -> Evidence:
        evidence = Evidence(Findings(weighted=self.weighted))
        findings, separation = evidence.findings, None
        with evidence.if_testable():
            separation = Separation(self.probe, self.reading)
        if not separation:
            return evidence
        findings.point = separation.ownership.point.tolist()
        findings.entangled = separation.ownership.entangled
        scheme, agreement = scheme_of(self.plan, self.probe.points, findings), Agreement.UNTESTED
        with evidence.if_testable():
            self._separate(separation, scheme, evidence)
        if findings.factorises:
            agreement = self._compare(separation, scheme)
            if agreement in _AGREEMENTS and not self.plan.account:
                draws = len(separation.target)
                evidence.shown.append(f"{_AGREEMENTS[agreement]} at {draws} posterior draws")
        censored = np.asarray(self.plan.rows.censored or [False] * len(self.plan.rows))
        slack = _QUADRATURE_SLACK * bool(evidence.integrated_out)
        with evidence.if_testable():
            evidence.measure = Normalisation(
                separation, self.plan.terms, agreement, self.data, censored, slack
            ).check()
            evidence.shown += filter(None, [evidence.measure.shown])
        return evidence

    def _separate(self, separation: Separation, scheme: Scheme, evidence: Evidence) -> None:
        name, entangled = separation.name, separation.ownership.entangled
        try:
            evidence.findings.factorises = separation.check(scheme)
        except Mismatch as mismatch:
            # A parameter that entries share cannot be integrated out of each on its own.
            unread, count = self.reading.integrated_out, len(separation.scored)
            evidence.integrated_out = [x for x in unread if len(self.draws[x]) >= count]
            if not evidence.integrated_out or entangled:
                raise
            raise Untestable(
                f"`{name}` is not the term that the model adds for points {mismatch.listed}: "
                f"the model's likelihood reads `{listing(evidence.integrated_out)}` and `{name}` "
                "does not. That is right only if it integrates them out, and each belongs to one "
                "held-out unit."
            ) from None
        # Derived entries share their statements, so most points can speak for the rest.
        changed = separation.count_changed(at_least=0.5 if self.plan.account else 1)
        sampled = entangled and len(scheme.folds) > MAX_SETS
        where = f" in the {MAX_SETS} folds that were tried" * sampled
        where += f" at the {changed} points that allow another value" * (
            changed < len(separation.scored)
        )
        evidence.shown.append(f"a held-out point has no influence on its refit{where}")

    def _compare(self, separation: Separation, scheme: Scheme) -> Agreement:
        terms, roles = self.plan.terms, self.plan.roles
        if terms and self.plan.account and roles.own_terms not in outputs(self.reading.original):
            return Agreement.EXACT
        if not terms:  # a derived log_lik is still the model's, though its parts are not known
            return Agreement.IN_TOTAL if self.plan.account else Agreement.UNTESTED
        held = np.concatenate([scheme.entries(unit.scored) for unit in scheme.units])
        try:
            return compare(separation, terms, held)
        except HeldoutError:
            if not self.plan.account:
                raise
            return Agreement.IN_TOTAL  # split more finely, its terms may be shared out otherwise
