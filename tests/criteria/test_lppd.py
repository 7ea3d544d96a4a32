import numpy as np

from heldout.criteria.lppd import pointwise_lppd


def test_the_log_of_the_mean_likelihood_whatever_the_layout():
    likelihood = np.random.default_rng(1).random((4, 500, 70))
    likelihood[0, 0, 0] = likelihood[:, :, 1] = 0
    with np.errstate(divide="ignore"):
        log_lik, expected = np.log(likelihood), np.log(likelihood.mean(axis=(0, 1)))
    np.testing.assert_allclose(pointwise_lppd(np.moveaxis(log_lik, 2, 0) - 1e4), expected - 1e4)
