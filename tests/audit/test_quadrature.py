"""The integrator finds a mass of one where there is one, wherever the density sits."""

import numpy as np
import pytest
from scipy import stats

from heldout.audit.quadrature import TOLERANCE, Axis, integrate

DENSITIES = {
    "normal": stats.norm(1e4, 0.01),
    "cauchy": stats.cauchy(-3, 50),
    "laplace": stats.laplace(2, 1),
    "lognormal": stats.lognorm(2.5),
    "gamma with a pole": stats.gamma(0.5, scale=100),
    "beta": stats.beta(0.7, 5),
    "poisson": stats.poisson(3),
    "large counts": stats.poisson(1e5),
    "negative binomial": stats.nbinom(0.4, 0.01),
    "binomial": stats.binom(40, 0.9),
}


@pytest.mark.parametrize("mass", [1.0, 0.97, 1.05])
@pytest.mark.parametrize("distribution", DENSITIES.values(), ids=DENSITIES)
def test_mass(distribution, mass):
    whole = hasattr(distribution, "logpmf")
    log_density = distribution.logpmf if whole else distribution.logpdf
    y = distribution.ppf([0.02, 0.3, 0.5, 0.8, 0.99])
    low, high = (np.full(len(y), limit) for limit in distribution.support())
    found = integrate(lambda at: log_density(at) + np.log(mass), Axis.around(y, low, high, whole))
    np.testing.assert_allclose(found.mass, mass, atol=TOLERANCE if mass == 1 else 0.01)
