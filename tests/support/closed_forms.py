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
