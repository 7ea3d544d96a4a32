"""Entropy, KL divergence and log scores, in nats.

A distribution is a vector of probabilities or a univariate SciPy distribution. Beside a discrete
SciPy distribution, a vector gives the probabilities of 0, 1, 2 and so on.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heldout.core.errors import HeldoutError
from heldout.criteria.distributions import as_distribution, as_probabilities, moved_to_zero
from heldout.criteria.expectation import ScoringRule, expectation


def entropy(p: Any) -> float:
    """−E_p[log p]; the differential entropy if p is continuous.

    >>> round(entropy([0.5, 0.5, 0.0]), 4)
    0.6931
    """
    return cross_entropy(p, p)


def cross_entropy(p: Any, q: Any) -> float:
    """−E_p[log q], which is the entropy of p plus the KL divergence.

    >>> cross_entropy([0.5, 0.5], [1.0, 0.0])
    inf
    """
    return _mean(p, q, lambda log_p, log_q: -log_q) + 0.0


def kl_divergence(p: Any, q: Any) -> float:
    """KL(p ‖ q) = E_p[log p − log q]: what is lost by predicting with q when the truth is p.

    >>> round(kl_divergence([0.5, 0.3, 0.2], [0.4, 0.4, 0.2]), 6)
    0.025267
    >>> round(kl_divergence([0.4, 0.4, 0.2], [0.5, 0.3, 0.2]), 6)
    0.025815
    """
    return max(0.0, _mean(p, q, lambda log_p, log_q: log_p - log_q))


def expected_log_score(p: Any, q: Any) -> float:
    """E_p[log q]. It is highest for q = p, and falls short of that by the KL divergence.

    >>> from scipy.stats import binom
    >>> truth, fair = binom(10, 0.6), binom(10, 0.5)
    >>> round(expected_log_score(truth, fair), 4), round(expected_log_score(truth, truth), 4)
    (-2.0549, -1.8536)
    >>> round(kl_divergence(truth, fair), 4)
    0.2014
    """
    return 0.0 - cross_entropy(p, q)


def log_score(probabilities: ArrayLike) -> float:
    """Σ log qᵢ, where qᵢ is the probability that was given to what then happened.

    >>> round(log_score([0.8, 0.6, 0.7]), 4), round(log_score([0.6, 0.7, 0.5]), 4)
    (-1.0906, -1.5606)
    """
    with np.errstate(divide="ignore"):
        return float(np.log(as_probabilities(probabilities, "probabilities")).sum())


def _mean(p: Any, q: Any, score: ScoringRule) -> float:
    # The far tails are probed on purpose, and the result is checked.
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        truth = as_distribution(p, "p")
        model = truth if q is p else as_distribution(q, "q")
        if truth.discrete != model.discrete:
            raise HeldoutError(
                "One of p and q is discrete and the other continuous. A probability and a density "
                "cannot be compared: give two of one kind."
            )
        if truth.vector and model.vector and truth.high != model.high:
            raise HeldoutError(
                f"p has {truth.high + 1} probabilities and q has {model.high + 1}. "
                "Give both one for each outcome."
            )
        if not truth.discrete:
            truth, model = map(as_distribution, moved_to_zero(p, q), "pq")
        return expectation(truth, model, score)
