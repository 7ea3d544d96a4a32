"""Schemes without a table, and a refitter without Stan: it draws a normal mean exactly."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import stats

from heldout.cmdstan.draws import Draws
from heldout.config.settings import CrossValidation, Sampler
from heldout.design.plan import Rows
from heldout.design.schemes import FULL, ScoredPoints
from heldout.design.splitting import build_scheme
from heldout.fit.likelihood import FullLikelihood
from heldout.refit.budget import Prices
from heldout.refit.runs import Refitter, Run
from heldout.refit.samples import Samples
from heldout.refit.supply import Supply
from heldout.refit.warm_start import WarmStart


def scheme_for(count, cv, seed=1, scored=None, anchored=True, **rows):
    scored = range(count) if scored is None else scored
    points = ScoredPoints([[r] for r in scored], [r + 1 for r in scored], scored)
    return build_scheme(
        CrossValidation(**cv), seed, Rows([*range(1, count + 1)], **rows), points, anchored
    )


class NormalMean:
    """y ~ normal(mu, 1) with a flat prior, so every posterior and every score is normal."""

    def __init__(self, y, cv=None, seed=0):
        self.y, self.seed = np.asarray(y, float), seed
        self.scheme = scheme_for(len(y), cv or {})
        mu = self.draw(FULL, (4, 1000), "the full fit")
        columns = ["mu", *(f"log_lik.{i + 1}" for i in range(len(y)))]
        log_lik = stats.norm.logpdf(self.y[:, None, None], mu)
        self.draws = Draws(columns, np.concatenate([mu[None], log_lik]), 0.0)
        pool = log_lik[self.scheme.order, 0, :256]
        self.warm = WarmStart(
            starts=[f'{{"mu": {value}}}' for value in mu[0, :256]],
            running_log_lik=np.vstack([np.zeros(256), np.cumsum(pool, axis=0)]),
            inverse_metric=np.array([1 / len(y)]),
            coordinates=None,
            suits_controls=False,
            levers=None,
            delta=0.8,
        )

    def moments(self, posterior):
        weights = np.ones(len(self.y))
        weights[self.scheme.entries(posterior.out)] = 0
        weights[self.scheme.entries(posterior.part)] = 1 - posterior.weight
        return weights @ self.y / weights.sum(), weights.sum() ** -0.5

    def draw(self, posterior, shape, name):
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        return rng.normal(*self.moments(posterior), shape)

    def run(self, posterior, shape, name, watched=None):
        mu, watched = self.draw(posterior, shape, name), watched or self.scheme.watched(posterior)
        lp, ones = stats.norm.logpdf(mu, *self.moments(posterior)), np.ones(shape)
        log_lik = stats.norm.logpdf(self.y[self.scheme.entries(watched)], mu[..., None])
        return Run(watched, np.dstack([lp, ones, ones, 0 * ones, log_lik]), kept=mu[..., None])

    def samples(self):
        return Samples(FullLikelihood(self.scheme, self.draws["log_lik"], None))

    def refitter(self, spoil=lambda request, run: run):
        model = self

        class Exact(Refitter):
            def run_all(self, requests, threads):
                pass

            def is_inherited(self, request):
                return False

            def load(self, request):
                size = self.size(request)
                run = model.run(
                    request.posterior,
                    (size.chains, size.draws),
                    str(request),
                    self.watched(request),
                )
                return spoil(request, replace(run))

        return Exact(None, self.scheme, None, self.warm, Sampler(), self.seed, None)

    def supply(self, **faults):
        """A fit costs as much as 10,000 iterations."""
        return Supply(self.refitter(**faults), self.samples(), Prices(1e-4, 0, 0, 1), threads=1)

    def scores(self):
        """Of units that score one point."""
        found = []
        for unit in self.scheme.units:
            rest = np.delete(self.y, self.scheme.entries(unit.out))
            (own,) = self.y[self.scheme.entries(unit.scored)]
            found.append(stats.norm.logpdf(own, rest.mean(), np.sqrt(1 + 1 / len(rest))))
        return np.array(found)
