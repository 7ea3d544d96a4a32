"""Redo bad runs, add posteriors where two barely overlap, and add draws where they help most.

The course taken depends on the draws alone, never on time or on the order in which runs finish.
So a repeated refinement asks for the same runs again, and finds them in the store.
"""

import heapq
from collections.abc import Collection

import numpy as np

from heldout.criteria.bridge import rungs
from heldout.design.schemes import FULL, NOTHING, Posterior
from heldout.refit.budget import Budget
from heldout.refit.estimate import CvEstimate, Link, estimate
from heldout.refit.health import Health, agree, diagnose
from heldout.refit.runs import Effort, Refitter, Request, Run
from heldout.refit.samples import Samples

COLD_CHECKS = 5  # folds; each costs a warm-up, as much as dozens of warm refits
MIN_OVERLAP = 0.3  # below it, a posterior in between is cheaper than more draws
MIN_SHARED_DRAWS = 10  # with fewer, a bridge's own error estimate cannot be believed
_MIN_FULL_SHARE = 0.025  # so that the full fit's draws still anchor every bridge
_MAX_COHERENCE = 2  # of the full posterior's errors, before its draws are given less weight
_MIN_SHARE_CHANGE = 1.5  # a smaller change of that weight is not worth estimating again
_MAX_RUNGS = 60  # a longer ladder means that the fold's posterior is probably improper
_MAX_ROUNDS = 12  # room for a ladder to be built and then grow several times
_MAX_GROWTH = 8  # in one round, since the bridges' weights shift as the samples grow
_AIM = 0.96  # of the wanted error: a little low, so that one round is usually enough
_MAX_EXTRA_FULL_VALUES = 60_000_000  # half a gigabyte
_FULL_COST = 5  # writing every entry's log_lik costs about four times what drawing does


class Refinement:
    def __init__(
        self,
        refitter: Refitter,
        samples: Samples,
        refitted: Collection[int],
        bridged: bool,
        partial: bool,
        threads: int,
        by_psis: Collection[int] = (),
    ) -> None:
        """Without `bridged`, log_lik is not the ratio of two posteriors, and only folds are run.

        Without `partial`, the program cannot hold a point out in part.
        """
        self.partial = partial
        self.refitter, self.samples, self.scheme = refitter, samples, refitter.scheme
        self.refitted, self.bridged, self.threads = sorted(refitted), bridged, threads
        self.by_psis = set(by_psis)
        self.ladders = {p: [0.0, 1.0] for u in self.refitted for p in self.scheme.units[u].paths}
        self.latest: dict[Posterior, Request] = {}
        self.health: dict[Posterior, list[Health]] = {}
        self.failed: set[Posterior] = set()
        self.used: list[Request] = []
        self.cold_checks = 0
        self.spent = 0
        self.full_share = 1.0

    def _obtain(self, requests: list[Request]) -> dict[Request, Run]:
        self.refitter.run_all(sorted(requests, key=self._cost, reverse=True), self.threads)
        self.used += requests
        self.spent += sum(map(self._cost, requests))
        runs = {request: self.refitter.load(request) for request in requests}
        # An `_rng` that overflows spoils the draw's log_lik too. The score matters more.
        spoiled = [
            r for r in requests if runs[r].has_nan and self.refitter.replicates(r) != NOTHING
        ]
        for request in spoiled:
            del runs[request]
        return runs | (self._obtain([r._replace(bare=True) for r in spoiled]) if spoiled else {})

    def _cost(self, request: Request) -> int:
        return self.refitter.size(request).iterations * (
            _FULL_COST if request.posterior == FULL else 1
        )

    def add(self, requests: list[Request]) -> None:
        """Run, and redo with more effort until each posterior's runs pass or no effort is left."""
        while requests:
            runs = self._obtain(requests)
            retry: dict[Posterior, Request] = {}
            for request, health in diagnose(runs).items():
                posterior = request.posterior
                if posterior in retry or posterior in self.failed:
                    continue
                if health.passed:
                    self.samples.runs[posterior].append(runs[request])
                    self.health.setdefault(posterior, []).append(health)
                    self.latest[posterior] = request
                    continue
                # Earlier runs with this tuning passed, but are no longer to be believed.
                self.samples.runs[posterior], self.health[posterior] = [], []
                if request.effort == Effort.ADAPTED:
                    self.failed.add(posterior)
                    self.health[posterior] = [health]
                else:
                    retry[posterior] = Request(
                        posterior, Effort(request.effort + 1), bare=request.bare
                    )
            requests = list(retry.values())

    def _posteriors(self, index: int) -> list[Posterior]:
        return [
            self.scheme.posterior(self.scheme.paths[index], weight)
            for weight in self.ladders[index]
        ]

    def is_broken(self, index: int) -> bool:
        # If further draws of the full posterior fail, those of the full fit still stand.
        return any(
            posterior in self.failed for posterior in self._posteriors(index) if posterior != FULL
        )

    def estimate(self) -> CvEstimate:
        return estimate(self.samples, self.ladders, self.by_psis, self.full_share, self.bridged)

    def check_cold(self, influence: np.ndarray) -> None:
        """Run the most influential folds, or all of a few, again from dispersed starts."""
        ranked = sorted(self.refitted, key=lambda u: -influence[u])
        if self.scheme.forecasts:  # the first forecast has the least data
            ranked = self.refitted[:1] + ranked
        posteriors = list(dict.fromkeys(Posterior(self.scheme.units[u].out) for u in ranked))
        pending = [posterior for posterior in posteriors if posterior not in self.failed]
        self.compare_with_cold(
            pending if len(pending) <= 2 * COLD_CHECKS else pending[:COLD_CHECKS]
        )

    def compare_with_cold(self, pending: list[Posterior]) -> None:
        for effort in (Effort.COLD, Effort.COLD_ADAPTED):
            runs = self._obtain([Request(posterior, effort, bare=True) for posterior in pending])
            if effort == Effort.COLD:  # a run that could not start has shown nothing either way
                runs = {request: run for request, run in runs.items() if run.started}
                self.cold_checks = len(runs)
            pending = [
                request.posterior
                for request, run in runs.items()
                if not (run.count and agree(self.samples.runs[request.posterior][-1], run))
            ]
        self.failed.update(pending)

    def _closer_posteriors(self, current: CvEstimate) -> list[Request]:
        """Extend the ladders, and ask for the posteriors that this adds."""
        wanted: list[Posterior] = []
        for index, links in current.links.items():
            path, ladder = self.scheme.paths[index], self.ladders[index]
            if not self.bridged or self.is_broken(index):
                continue
            for link in links:
                if link.one_sided and link.overlap < MIN_OVERLAP:
                    wanted.append(self.scheme.posterior(path, 0))
                elif link.overlap < MIN_OVERLAP and self.partial and len(ladder) < _MAX_RUNGS:
                    low, high = (
                        self.samples.log_lik(self.scheme.posterior(path, w), path.scored)
                        for w in link.weights
                    )
                    new = set(rungs(link.weights, (low, high))) - set(ladder)
                    ladder[:] = sorted({*ladder, *new})
                    wanted += [self.scheme.posterior(path, weight) for weight in sorted(new)]
        return [self.refitter.first_request(posterior) for posterior in dict.fromkeys(wanted)]

    def _next_request(self, posterior: Posterior, last: Request | None) -> Request:
        return last._replace(number=last.number + 1) if last else Request(posterior, Effort.NEAR)

    def _more_draws(self, current: CvEstimate, wanted: float, budget: float) -> list[Request]:
        """The runs that should bring the error to `wanted` at least cost."""
        counts = {posterior: self.samples.count(posterior) for posterior in current.variance}
        most = {posterior: _MAX_GROWTH * count for posterior, count in counts.items()}
        if FULL in most:
            extra = _MAX_EXTRA_FULL_VALUES // len(self.scheme.order)
            most[FULL] = min(most[FULL], self.samples.values[0].size + extra)
        offers: list[tuple[float, Request, float, int]] = []

        def offer(posterior: Posterior, last: Request | None, variance: float, count: int) -> None:
            request = self._next_request(posterior, last)
            size = self.refitter.size(request)
            grown = count + size.chains * size.draws
            first = posterior != FULL and count == counts[posterior]
            if posterior not in self.failed and (first or grown <= most[posterior]):
                gain = variance * (1 - count / grown)
                heapq.heappush(offers, (-gain / self._cost(request), request, variance, count))

        for posterior, variance in current.variance.items():
            offer(posterior, self.latest.get(posterior), variance, counts[posterior])
        excess = current.total_mcse**2 - (_AIM * wanted) ** 2
        chosen, best = [], -offers[0][0] if offers else 0
        while offers and excess > 0:
            rate, request, variance, count = heapq.heappop(offers)
            if -rate < best / _MAX_GROWTH**2:
                break  # what would help is capped for this round; the rest would be waste
            if self._cost(request) > budget:
                continue
            chosen.append(request)
            budget -= self._cost(request)
            gain = -rate * self._cost(request)
            excess -= gain
            size = self.refitter.size(request)
            offer(request.posterior, request, variance - gain, count + size.chains * size.draws)
        return chosen

    def _economise(self, current: CvEstimate) -> CvEstimate:
        """Get more from the draws at hand before paying for new ones."""
        warm = self.refitter.warm
        if warm.gradients_kept and not self.samples.controlled:
            self.samples.use_controls(warm.gradients, warm.positions)
            current = self.estimate()
        # Where the full posterior's errors add up over the folds, lean less on its draws.
        share = max(1 / current.coherence, _MIN_FULL_SHARE)
        change = max(share / self.full_share, self.full_share / share)
        if current.coherence > _MAX_COHERENCE and change >= _MIN_SHARE_CHANGE:
            self.full_share = share
            current = self.estimate()
        return current

    def run(self, influence: np.ndarray, budget: Budget) -> CvEstimate:
        self.add(self.refitter.first_requests(self.refitted))
        self.check_cold(influence)
        wanted, limit = budget.wanted_mcse, budget.iterations + self.spent
        current = self.estimate()
        for _ in range(_MAX_ROUNDS):
            requests = self._closer_posteriors(current)
            if not requests and current.total_mcse > wanted:
                current = self._economise(current)
                requests = self._closer_posteriors(current)
            # With a failed fold there is no total whose error could be lowered.
            if not requests and current.total_mcse > wanted and not self.failed - {FULL}:
                requests = self._more_draws(current, wanted, limit - self.spent)
            if not requests:
                break
            self.add(requests)
            current = self.estimate()
        return current

    def is_sound(self, unit: int, current: CvEstimate) -> bool:
        paths = self.scheme.units[unit].paths
        links: list[Link] = [link for index in paths for link in current.links[index]]
        meet = all(link.shared_draws >= MIN_SHARED_DRAWS for link in links)
        return meet and not any(map(self.is_broken, paths))

    def health_of(self, unit: int) -> list[Health]:
        posteriors = dict.fromkeys(
            s for index in self.scheme.units[unit].paths for s in self._posteriors(index)
        )
        return [
            health
            for posterior in posteriors
            if posterior != FULL
            for health in self.health.get(posterior, [])
        ]

    def draws_of(self, unit: int) -> int:
        posteriors = {s for index in self.scheme.units[unit].paths for s in self._posteriors(index)}
        return sum(self.samples.count(posterior) for posterior in posteriors - {FULL})
