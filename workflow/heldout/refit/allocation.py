"""Which further runs bring the Monte Carlo error down at least cost."""

import heapq
from collections.abc import Mapping

from heldout.design.schemes import FULL, Posterior
from heldout.refit.runs import Request
from heldout.refit.supply import Supply

_MAX_GROWTH = 8  # in one round, since the bridges' weights shift as the samples grow
_CONTROLLED_POWER = 1.5  # a fold's variance falls faster, since more draws allow more terms
_AIM = 0.96  # of the wanted error: a little low, so that one round is usually enough
_ABOVE_FLOOR = 1.3  # of the variance that no run can remove; closing in on it would be waste
MAX_EXTRA_FULL_VALUES = 60_000_000  # half a gigabyte


def more_draws(
    supply: Supply, squared_errors: Mapping[Posterior, float], wanted: float, fits: float
) -> list[Request]:
    """Runs for at most so many `fits`. A posterior's part falls as one over its draws."""
    samples = supply.samples
    counts = {posterior: samples.count(posterior) for posterior in squared_errors}
    most = {posterior: _MAX_GROWTH * count for posterior, count in counts.items()}
    aim = (_AIM * wanted) ** 2
    if FULL in most:
        cap = samples.values[0].size + MAX_EXTRA_FULL_VALUES // len(samples.scheme.order)
        most[FULL] = min(most[FULL], cap)
        floor = squared_errors[FULL] * (1 if FULL in supply.failed else counts[FULL] / cap)
        aim = max(aim, _ABOVE_FLOOR * floor)
    offers: list[tuple[float, Request, float, int]] = []

    def offer(posterior: Posterior, last: Request | None, part: float, count: int) -> None:
        request = supply.next_request(posterior, last)
        size = supply.refitter.size(request)
        grown = count + size.chains * size.draws
        first = posterior != FULL and count == counts[posterior]
        if posterior not in supply.failed and (first or grown <= most[posterior]):
            learns = samples.controlled and posterior != FULL and supply.refitter.gradients(request)
            gain = part * (1 - (count / grown) ** (_CONTROLLED_POWER if learns else 1))
            heapq.heappush(offers, (-gain / supply.cost(request), request, part - gain, grown))

    for posterior, part in squared_errors.items():
        offer(posterior, None, part, counts[posterior])
    excess = sum(squared_errors.values()) - aim
    chosen, best = [], -offers[0][0] if offers else 0
    while offers and excess > 0:
        rate, request, left, grown = heapq.heappop(offers)
        if -rate < best / _MAX_GROWTH**2:
            break  # what would help is capped for this round; the rest would be waste
        if (cost := supply.cost(request)) <= fits:
            chosen.append(request)
            fits, excess = fits - cost, excess + rate * cost
            offer(request.posterior, request, left, grown)
    return chosen
