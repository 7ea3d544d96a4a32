"""Predictive densities of the conjugate test models, without any sampling."""

import numpy as np
from scipy import stats


def regression_predictive(X, y, train, test, sigma=1.0, prior_scale=5.0):
    """The distribution of y[test] given y[train] under programs/regression.stan."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    precision = X[train].T @ X[train] / sigma**2 + np.eye(X.shape[1]) / prior_scale**2
    covariance = np.linalg.inv(precision)
    mean = covariance @ X[train].T @ y[train] / sigma**2
    spread = X[test] @ covariance @ X[test].T + sigma**2 * np.eye(len(test))
    return stats.multivariate_normal(X[test] @ mean, spread)


def regression_score(X, y, train, test, **settings):
    return regression_predictive(X, y, train, test, **settings).logpdf(np.asarray(y)[test])


def regression_loo(X, y, **settings):
    rows = np.arange(len(y))
    return np.array([regression_score(X, y, rows[rows != i], [i], **settings) for i in rows])


def normal_crps(y, mean, sd):
    """Gneiting and Raftery (2007), as a loss."""
    z = (y - mean) / sd
    return sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))


def regression_posterior(X, y, sigma=1.0, prior_scale=5.0):
    """The coefficients' means and standard deviations."""
    covariance = np.linalg.inv(X.T @ X / sigma**2 + np.eye(X.shape[1]) / prior_scale**2)
    return covariance @ X.T @ y / sigma**2, np.sqrt(np.diag(covariance))
