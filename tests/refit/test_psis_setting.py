import numpy as np
from scipy.signal import lfilter
from scipy.special import logsumexp

from heldout.criteria.psis import pointwise_psis
from heldout.fit.likelihood import FullLikelihood
from heldout.refit.samples import Samples
from synthetic_draws import scheme_for


def test_the_weights_that_stand_in_for_refits_are_those_of_elpd_psis():
    """Slow chains have a longer tail than independent draws, which another r_eff would show."""
    noise = np.random.default_rng(1).normal(size=(3, 4, 500))
    log_lik = -(lfilter([0.3], [1, -0.9], noise) ** 2) / 2
    samples = Samples(FullLikelihood(scheme_for(3, {}), log_lik, None))
    ratios = samples.log_ratios([(0, 1), (1, 2), (2, 3)], 2000)
    elpd = [logsumexp(smoothed - raw) for raw, smoothed, _ in ratios]
    np.testing.assert_allclose(elpd, pointwise_psis(log_lik).elpd, rtol=1e-12)
    assert np.abs(elpd - pointwise_psis(log_lik, r_eff=1).elpd).min() > 1e-6
