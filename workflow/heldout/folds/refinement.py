"""Redo bad runs, add posteriors where two barely overlap, and add draws where they help most.

The course taken depends on the draws alone, never on time or on the order in which runs finish.
So a repeated refinement asks for the same runs again, and finds them in the store.
"""

import heapq
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heldout.criteria.bridge import rungs
from heldout.folds.estimate import Estimate, Link, estimate
from heldout.folds.health import Health, agree, diagnose
from heldout.folds.runs import Effort, Refitter, Request, Run
from heldout.folds.samples import Samples
from heldout.folds.schemes import FULL, NOTHING, Scheme, State

COLD_CHECKS = 5
_LEAST_OVERLAP = 0.3
_LEAST_SHARED_DRAWS = 10
_LEAST_FULL_SHARE = 0.025
_MOST_RUNGS = 60
_MOST_ROUNDS = 12
_MOST_GROWTH = 8  # in one round, since the bridges' weights shift as the samples grow
_MOST_EXTRA_FULL_VALUES = 60_000_000


def first_states(scheme: Scheme, refitted: Iterable[int]) -> list[State]:
    """The posteriors that these units need whatever their draws turn out to be."""
    paths = [scheme.paths[p] for u in refitted for p in scheme.units[u].paths]
    weights = (1, 0) if scheme.name == "future" else (1,)
    states = dict.fromkeys(scheme.state(path, weight) for path in paths for weight in weights)
    return [state for state in states if state != FULL]


class Refinement:
    def __init__(
        self,
        refitter: Refitter,
        samples: Samples,
        refitted: Collection[int],
        bridged: bool,
        partial: bool,
        threads: int,
    ) -> None:
        """Without `bridged`, log_lik is not the ratio of two posteriors, and only folds are run.

        Without `partial`, the program cannot hold a point out in part.
        """
        self.partial = partial
        self.refitter, self.samples, self.scheme = refitter, samples, refitter.scheme
        self.refitted, self.bridged, self.threads = sorted(refitted), bridged, threads
        self.by_psis = set(range(len(self.scheme.units))) - set(refitted)
        self.ladders = {p: [0.0, 1.0] for u in self.refitted for p in self.scheme.units[u].paths}
        self.latest: dict[State, Request] = {}
        self.health: dict[State, list[Health]] = {}
        self.failed: set[State] = set()
        self.used: list[Request] = []
        self.cold_checks = 0
        self.spent = 0
        self.full_share = 1.0

    def _obtain(self, requests: list[Request]) -> dict[Request, Run]:
        missing = [request for request in requests if not self.refitter.is_finished(request)]
        missing.sort(key=lambda request: -self._cost(request))
        pool = ThreadPoolExecutor(self.threads)
        try:
            list(pool.map(self.refitter.setup.run, map(self.refitter.task, missing)))
        finally:
            pool.shutdown(cancel_futures=True)
        self.used += requests
        self.spent += sum(map(self._cost, requests))
        runs = {request: self.refitter.obtain(request) for request in requests}
        # An `_rng` that overflows spoils the draw's log_lik too. The score matters more.
        spoiled = [
            r for r in requests if runs[r].has_nan and self.refitter.replicates(r) != NOTHING
        ]
        for request in spoiled:
            del runs[request]
        return runs | (self._obtain([r._replace(bare=True) for r in spoiled]) if spoiled else {})

    def _cost(self, request: Request) -> int:
        # Writing every entry's log_lik costs about four times what drawing does.
        return self.refitter.size(request).iterations * (5 if request.state == FULL else 1)

    def add(self, requests: list[Request]) -> None:
        """Run, and redo with more effort until each posterior's runs pass or no effort is left."""
        while requests:
            runs = self._obtain(requests)
            retry: dict[State, Request] = {}
            for request, health in diagnose(runs).items():
                state = request.state
                if state in retry or state in self.failed:
                    continue
                if health.passed:
                    self.samples.runs[state].append(runs[request])
                    self.health.setdefault(state, []).append(health)
                    self.latest[state] = request
                    continue
                # Earlier runs with this tuning passed, but are no longer to be believed.
                self.samples.runs[state], self.health[state] = [], []
                if request.effort == Effort.ADAPTED:
                    self.failed.add(state)
                    self.health[state] = [health]
                else:
                    retry[state] = Request(state, Effort(request.effort + 1), bare=request.bare)
            requests = list(retry.values())

    def _states(self, index: int) -> list[State]:
        return [
            self.scheme.state(self.scheme.paths[index], weight) for weight in self.ladders[index]
        ]

    def is_broken(self, index: int) -> bool:
        # If further draws of the full posterior fail, those of the full fit still stand.
        return any(state in self.failed for state in self._states(index) if state != FULL)

    def estimate(self) -> Estimate:
        return estimate(self.samples, self.ladders, self.by_psis, self.full_share, self.bridged)

    def check_cold(self, influence: np.ndarray) -> None:
        """Run the most influential folds, or all of a few, again from dispersed starts."""
        ranked = sorted(self.refitted, key=lambda u: -influence[u])
        if self.scheme.name == "future":  # the first forecast has the least data
            ranked = self.refitted[:1] + ranked
        states = list(dict.fromkeys(State(self.scheme.units[u].out) for u in ranked))
        pending = [state for state in states if state not in self.failed]
        pending = pending if len(pending) <= 2 * COLD_CHECKS else pending[:COLD_CHECKS]
        for effort in (Effort.COLD, Effort.COLD_ADAPTED):
            runs = self._obtain([Request(state, effort, bare=True) for state in pending])
            if effort == Effort.COLD:  # a run that could not start has shown nothing either way
                runs = {request: run for request, run in runs.items() if run.started}
                self.cold_checks = len(runs)
            pending = [
                request.state
                for request, run in runs.items()
                if not (run.count and agree(self.samples.runs[request.state][-1], run))
            ]
        self.failed.update(pending)

    def _closer_states(self, current: Estimate) -> list[Request]:
        """Extend the ladders, and ask for the posteriors that this adds."""
        wanted: list[State] = []
        for index, links in current.links.items():
            path, ladder = self.scheme.paths[index], self.ladders[index]
            if not self.bridged or self.is_broken(index):
                continue
            for link in links:
                if link.one_sided and link.overlap < _LEAST_OVERLAP:
                    wanted.append(self.scheme.state(path, 0))
                elif link.overlap < _LEAST_OVERLAP and self.partial and len(ladder) < _MOST_RUNGS:
                    low, high = (
                        self.samples.log_lik(self.scheme.state(path, w), path.scored)
                        for w in link.weights
                    )
                    new = set(rungs(link.weights, (low, high))) - set(ladder)
                    ladder[:] = sorted({*ladder, *new})
                    wanted += [self.scheme.state(path, weight) for weight in sorted(new)]
        return [self.refitter.first_request(state) for state in dict.fromkeys(wanted)]

    def _next_request(self, state: State, last: Request | None) -> Request:
        return last._replace(number=last.number + 1) if last else Request(state, Effort.NEAR)

    def _more_draws(self, current: Estimate, wanted: float, budget: float) -> list[Request]:
        """The runs that should bring the error to `wanted` at least cost."""
        counts = {state: self.samples.count(state) for state in current.variance}
        most = {state: _MOST_GROWTH * count for state, count in counts.items()}
        if FULL in most:
            extra = _MOST_EXTRA_FULL_VALUES // len(self.scheme.order)
            most[FULL] = min(most[FULL], self.samples.full_log_lik[0].size + extra)
        offers: list[tuple[float, Request, float, int]] = []

        def offer(state: State, last: Request | None, variance: float, count: int) -> None:
            request = self._next_request(state, last)
            size = self.refitter.size(request)
            grown = count + size.chains * size.draws
            first = state != FULL and count == counts[state]
            if state not in self.failed and (first or grown <= most[state]):
                gain = variance * (1 - count / grown)
                heapq.heappush(offers, (-gain / self._cost(request), request, variance, count))

        for state, variance in current.variance.items():
            offer(state, self.latest.get(state), variance, counts[state])
        # Aim a little low, so that one round is usually enough.
        excess = current.total_mcse**2 - (0.96 * wanted) ** 2
        chosen, best = [], -offers[0][0] if offers else 0
        while offers and excess > 0:
            rate, request, variance, count = heapq.heappop(offers)
            if -rate < best / _MOST_GROWTH**2:
                break  # what would help is capped for this round; the rest would be waste
            if self._cost(request) > budget:
                continue
            chosen.append(request)
            budget -= self._cost(request)
            gain = -rate * self._cost(request)
            excess -= gain
            size = self.refitter.size(request)
            offer(request.state, request, variance - gain, count + size.chains * size.draws)
        return chosen

    def _economise(self, current: Estimate) -> Estimate:
        """Get more from the draws at hand before paying for new ones."""
        warm = self.refitter.warm
        if warm.gradients_kept and not self.samples.controlled:
            self.samples.use_controls(warm.gradients, warm.positions)
            current = self.estimate()
        # Where the full posterior's errors add up over the folds, lean less on its draws.
        share = max(1 / current.coherence, _LEAST_FULL_SHARE)
        if current.coherence > 2 and not 2 / 3 < share / self.full_share < 3 / 2:
            self.full_share = share
            current = self.estimate()
        return current

    def run(self, influence: np.ndarray, wanted: float, budget: float) -> Estimate:
        """`budget` is in sampler iterations, beyond those of the first runs and their checks."""
        self.add([self.refitter.first_request(s) for s in first_states(self.scheme, self.refitted)])
        self.check_cold(influence)
        budget += self.spent
        current = self.estimate()
        for _ in range(_MOST_ROUNDS):
            requests = self._closer_states(current)
            if not requests and current.total_mcse > wanted:
                current = self._economise(current)
                requests = self._closer_states(current)
            # With a failed fold there is no total whose error could be lowered.
            if not requests and current.total_mcse > wanted and not self.failed - {FULL}:
                requests = self._more_draws(current, wanted, budget - self.spent)
            if not requests:
                break
            self.add(requests)
            current = self.estimate()
        return current

    def is_sound(self, unit: int, current: Estimate) -> bool:
        paths = self.scheme.units[unit].paths
        links: list[Link] = [link for index in paths for link in current.links[index]]
        meet = all(link.shared_draws >= _LEAST_SHARED_DRAWS for link in links)
        return meet and not any(map(self.is_broken, paths))

    def health_of(self, unit: int) -> list[Health]:
        states = dict.fromkeys(
            s for index in self.scheme.units[unit].paths for s in self._states(index)
        )
        return [
            health for state in states if state != FULL for health in self.health.get(state, [])
        ]

    def draws_of(self, unit: int) -> int:
        states = {s for index in self.scheme.units[unit].paths for s in self._states(index)}
        return sum(self.samples.count(state) for state in states - {FULL})
