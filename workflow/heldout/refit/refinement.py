"""Add refits where PSIS is in doubt, posteriors where two barely overlap, and further draws.

The course taken depends on the draws alone, never on time or on the order in which runs finish.
So a repeated refinement asks for the same runs again, and finds them in the store.
"""

from collections.abc import Callable, Collection, Iterable

from heldout.criteria.bridge import MIN_OVERLAP, MIN_SHARED_DRAWS, rungs
from heldout.criteria.importance import tolerable_bias
from heldout.design.schemes import FULL, Posterior
from heldout.refit.allocation import more_draws
from heldout.refit.budget import Budget
from heldout.refit.estimate import CvEstimate, Link, estimate
from heldout.refit.health import Health
from heldout.refit.pooling import Pool
from heldout.refit.reweighting import Reweighting
from heldout.refit.runs import Request
from heldout.refit.samples import Slopes
from heldout.refit.supply import Supply

_MIN_FULL_SHARE = 0.025  # so that the full fit's draws still anchor every bridge
_MAX_COHERENCE = 2  # of the full posterior's errors, before its draws are given less weight
_MIN_SHARE_CHANGE = 1.5  # a smaller change of that weight is not worth estimating again
_MAX_RUNGS = 60  # a longer ladder means that the fold's posterior is probably improper
_MAX_ROUNDS = 12  # room for a ladder to be built and then grow several times


class Refinement:
    def __init__(
        self,
        supply: Supply,
        by_psis: Collection[int],
        bridged: bool,
        partial: bool,
        pool: Pool | None = None,
        slopes: Callable[[], Slopes | None] = lambda: None,
    ) -> None:
        """Without `bridged`, log_lik is not the ratio of two posteriors, and only folds are run.

        Without `partial`, the program cannot hold a point out in part. `slopes` gives what
        control variates need of the full fit, and is called only if they are wanted.
        """
        self.supply, self.samples, self.scheme = supply, supply.samples, supply.refitter.scheme
        self.bridged, self.partial, self.pool = bridged, partial, pool
        self.by_psis, self.refitted = Reweighting(self.samples, by_psis), set[int]()
        self.ladders: dict[int, list[float]] = {}
        self.full_share = 1.0
        self._slopes = slopes

    def refit(self, units: Iterable[int]) -> None:
        units = sorted(set(units) - self.refitted)
        self.by_psis.units -= set(units)
        self.refitted |= set(units)
        paths = (p for u in units for p in self.scheme.units[u].paths if p not in self.ladders)
        self.ladders |= {p: [0.0, 1.0] for p in paths}
        first = self.supply.refitter.first_requests(units)
        self.supply.add([r for r in first if r.posterior not in self.supply.health])

    def _posteriors(self, index: int) -> list[Posterior]:
        path = self.scheme.paths[index]
        return [self.scheme.posterior(path, weight) for weight in self.ladders[index]]

    def is_broken(self, index: int) -> bool:
        # If further draws of the full posterior fail, those of the full fit still stand.
        return not self.supply.failed.isdisjoint(set(self._posteriors(index)) - {FULL})

    def estimate(self) -> CvEstimate:
        sound = {u for u in self.refitted if not self.is_broken(self.scheme.units[u].paths[0])}
        pooled = self.pool.score(self.samples, sound) if self.pool else None
        return estimate(
            self.samples, self.ladders, self.by_psis, self.full_share, self.bridged, pooled
        )

    def _closer_posteriors(self, current: CvEstimate, affordable: bool) -> list[Request]:
        """Extend the ladders, and ask for the posteriors that this adds.

        Unless `affordable`, only those without which a unit would have no score.
        """
        wanted: list[Posterior] = []
        for index, links in current.links.items():
            path, ladder = self.scheme.paths[index], self.ladders[index]
            if not self.bridged or self.is_broken(index):
                continue
            for link in links:
                if link.overlap >= MIN_OVERLAP or not (affordable or not _meets(link)):
                    continue
                if link.one_sided:
                    wanted.append(self.scheme.posterior(path, 0))
                elif self.partial and len(ladder) < _MAX_RUNGS:
                    low, high = (
                        self.samples.log_lik(self.scheme.posterior(path, w), path.scored)
                        for w in link.weights
                    )
                    new = set(rungs(link.weights, (low, high))) - set(ladder)
                    ladder[:] = sorted({*ladder, *new})
                    wanted += [self.scheme.posterior(path, weight) for weight in sorted(new)]
        return list(map(self.supply.refitter.first_request, dict.fromkeys(wanted)))

    def _economise(self, current: CvEstimate, wanted: float) -> CvEstimate:
        """Get more from the draws at hand before paying for new ones."""
        samples = self.samples
        if self.supply.refitter.warm.suits_controls and not samples.controlled:
            plain = current.variance.get(FULL, 0)
            samples.controlled, samples.slopes = True, self._slopes()
            current = self.estimate()
            if current.variance.get(FULL, 0) > plain:  # as in a funnel, where they mix slowly
                samples.slopes = None
                current = self.estimate()
        # Where the full posterior's errors add up over the folds, lean less on its draws.
        share = max(1 / current.coherence, _MIN_FULL_SHARE)
        change = max(share / self.full_share, self.full_share / share)
        helps = current.coherence > _MAX_COHERENCE and change >= _MIN_SHARE_CHANGE
        if helps and current.total_mcse > wanted:
            self.full_share = share
            current = self.estimate()
        return current

    def _unmet(self, current: CvEstimate) -> list[Request]:
        """More draws at both ends of each bridge that shares too few to be believed."""
        ends = (
            self.scheme.posterior(self.scheme.paths[index], weight)
            for index, links in current.links.items()
            for link in links
            if not (_meets(link) or self.is_broken(index)) and link.overlap > 0
            for weight in link.weights
        )
        sampled = (p for p in dict.fromkeys(ends) if p != FULL and self.samples.runs[p])
        return list(map(self.supply.next_request, sampled))

    def run(self, budget: Budget) -> CvEstimate:
        supply, wanted = self.supply, budget.wanted_mcse
        current = self._with_all_at_hand()
        for _ in range(_MAX_ROUNDS):
            affordable = supply.spent < budget.fits
            limit = tolerable_bias(wanted)
            doubtful = [u for u in self.by_psis.units if not current.bias[u] <= limit]
            requests = self._closer_posteriors(current, affordable) or self._unmet(current)
            if doubtful and affordable:
                self.refit(doubtful)
            elif not requests and current.total_mcse > wanted:
                current = self._economise(current, wanted)
                requests = self._closer_posteriors(current, affordable)
                # With a failed fold there is no total whose error could be lowered.
                if not requests and current.total_mcse > wanted and not supply.failed - {FULL}:
                    left = budget.fits - supply.spent
                    requests = more_draws(supply, current.squared_errors, wanted, left)
            if not requests and not (doubtful and affordable):
                break
            supply.add(requests)
            current = self._with_all_at_hand()
        return current

    def _with_all_at_hand(self) -> CvEstimate:
        while inherited := self.supply.inherited():
            self.supply.add(inherited)
        return self.estimate()

    def is_sound(self, unit: int, current: CvEstimate) -> bool:
        paths = self.scheme.units[unit].paths
        meet = all(_meets(link) for index in paths for link in current.links[index])
        return meet and not any(map(self.is_broken, paths))

    def _own_posteriors(self, unit: int) -> list[Posterior]:
        posteriors = (p for index in self.scheme.units[unit].paths for p in self._posteriors(index))
        return [posterior for posterior in dict.fromkeys(posteriors) if posterior != FULL]

    def health_of(self, unit: int) -> list[Health]:
        return [h for p in self._own_posteriors(unit) for h in self.supply.health.get(p, [])]

    def draws_of(self, unit: int) -> int:
        return sum(map(self.samples.count, self._own_posteriors(unit)))


def _meets(link: Link) -> bool:
    return link.shared_draws >= MIN_SHARED_DRAWS
