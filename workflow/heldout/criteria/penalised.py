"""AIC and BIC: the maximised likelihood, penalised for its parameters. Lower is better."""

import math

from heldout.core.errors import HeldoutError


def aic(max_log_lik: float, k: int) -> float:
    """−2 log L + 2k, for k free parameters at the maximum L of the likelihood.

    >>> aic(-100.0, 3)
    206.0
    """
    return _deviance(max_log_lik) + 2 * _count("k", k, least=0)


def bic(max_log_lik: float, k: int, n: int) -> float:
    """k ln n − 2 log L, for k free parameters and n observations.

    >>> round(bic(-100.0, 3, 50), 3)
    211.736
    """
    return _deviance(max_log_lik) + _count("k", k, least=0) * math.log(_count("n", n, least=1))


def _deviance(max_log_lik: float) -> float:
    try:
        value = float(max_log_lik)
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise HeldoutError(
            "max_log_lik must be one finite number: the log-likelihood of all the data at its "
            "maximum."
        )
    return -2 * value


def _count(name: str, value: int, least: int) -> int:
    try:
        if value >= least and value == int(value):
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise HeldoutError(f"{name} must be a whole number of at least {least}, not {value!r}.")
