"""Shifted lognormal times, whose exact held-out scores come from quadrature."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

# Rows 3 and 8 are their subjects' fastest, and row 3 is far faster than any other.
TIMES = np.array([0.93, 1.21, 0.31, 0.86, 1.05, 0.98, 1.42, 0.74, 0.90, 1.13])
SUBJECTS = np.array([1, 1, 1, 1, 1, 2, 2, 2, 2, 2])
EVERYONE = np.ones(len(TIMES), int)

_MU = np.linspace(-4, 2, 241)[:, None]
_SHARES = (np.arange(2000) + 0.5) / 2000


def _log_evidence(rows, training, subjects, log_prior, margin):
    """Each shift lies below its subject's fastest training time, less a margin."""
    total = stats.norm.logpdf(_MU[:, 0], -1, 0.5)
    for subject in np.unique(subjects):
        own = subjects == subject
        shifts = _SHARES * (TIMES[own & training].min() - margin)
        times = TIMES[own & rows][:, None, None]
        terms = stats.lognorm.logpdf(times - shifts, 0.5, scale=np.exp(_MU)).sum(axis=0)
        total = total + logsumexp(terms + log_prior(_SHARES), axis=1)
    return logsumexp(total)


def exact_scores(scheme, subjects=EVERYONE, log_prior=np.zeros_like, margin=0.0):
    """By unit. `log_prior` is that of a shift as a share of its bound."""
    scores = []
    for unit in scheme.units:
        training, scored = (
            np.isin(range(len(TIMES)), scheme.entries(s)) for s in (unit.out, unit.scored)
        )
        training = ~training
        seen, unseen = (
            _log_evidence(rows, training, subjects, log_prior, margin)
            for rows in (training | scored, training)
        )
        scores.append(seen - unseen)
    return np.array(scores)
