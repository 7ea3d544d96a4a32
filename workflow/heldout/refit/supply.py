"""Obtain runs that can be believed: one that fails its diagnostics is redone with more effort."""

from collections import defaultdict

from heldout.design.schemes import FULL, NOTHING, Posterior
from heldout.refit.budget import Prices
from heldout.refit.health import Health, Verdict, diagnose
from heldout.refit.runs import Effort, Refitter, Request, Run
from heldout.refit.samples import Samples


class Supply:
    def __init__(self, refitter: Refitter, samples: Samples, prices: Prices, threads: int) -> None:
        self.refitter, self.samples, self.prices, self.threads = refitter, samples, prices, threads
        self.latest: dict[Posterior, Request] = {}
        self.health: dict[Posterior, list[Health]] = defaultdict(list)
        self.failed: set[Posterior] = set()
        self.used: list[Request] = []
        self.spent = 0.0  # full fits

    def cost(self, request: Request) -> float:
        return self.prices.of_run(self.refitter, request)

    def obtain(self, requests: list[Request]) -> dict[Request, Run]:
        self.refitter.run_all(sorted(requests, key=self.cost, reverse=True), self.threads)
        self.used += requests
        self.spent += sum(map(self.cost, requests))
        runs = {request: self.refitter.load(request) for request in requests}
        # An `_rng` that overflows spoils the draw's log_lik too. The score matters more.
        spoiled = [
            r for r in requests if runs[r].has_nan and self.refitter.replicates(r) != NOTHING
        ]
        for request in spoiled:
            del runs[request]
        return runs | (self.obtain([r._replace(bare=True) for r in spoiled]) if spoiled else {})

    def add(self, requests: list[Request]) -> None:
        """Run, and redo with more effort until each posterior's runs pass or no effort is left."""
        while requests:
            runs = self.obtain(requests)
            in_balance = {r for r in runs if self.refitter.is_near(r.posterior)}
            retry: dict[Posterior, Request] = {}
            for request, health in diagnose(runs, self.refitter.warm, in_balance).items():
                posterior = request.posterior
                if posterior in retry or posterior in self.failed:
                    continue
                if health.verdict == Verdict.PASSED:
                    self.samples.runs[posterior].append(runs[request])
                    self.health[posterior].append(health)
                    self.latest[posterior] = request
                    continue
                # Earlier runs with this tuning passed, but are no longer to be believed.
                self.samples.runs[posterior], self.health[posterior] = [], []
                last = Effort.PATIENT if health.verdict == Verdict.SLOW else Effort.ADAPTED
                if request.effort >= last:
                    self.failed.add(posterior)
                    self.health[posterior] = [health]
                else:
                    effort = Effort(request.effort + 1)
                    whole = Request(posterior, Effort.ADAPTED, bare=request.bare)
                    is_stored = effort == Effort.LONG and self.refitter.is_inherited(whole)
                    retry[posterior] = whole if is_stored else whole._replace(effort=effort)
            requests = list(retry.values())

    def inherited(self) -> list[Request]:
        """The further runs that an earlier release has left, which cost nothing."""
        posteriors = [p for p in dict.fromkeys([FULL, *self.latest]) if p not in self.failed]
        return list(filter(self.refitter.is_inherited, map(self.next_request, posteriors)))

    def next_request(self, posterior: Posterior, last: Request | None = None) -> Request:
        """The run that follows `last`, or else the posterior's latest."""
        last = last or self.latest.get(posterior)
        return last._replace(number=last.number + 1) if last else Request(posterior, Effort.NEAR)
