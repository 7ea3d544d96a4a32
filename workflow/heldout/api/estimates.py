"""LPPD, WAIC, PSIS-LOO and mean squared error from posterior draws.

Draws are an array (draws × points, or chains × draws × points), a cmdstanpy fit, or an ArviZ
object. `var_name` names the variable in the last two.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from heldout.api.draws import numbers, points_first, require
from heldout.core.errors import HeldoutError
from heldout.criteria.blocks import Floats
from heldout.criteria.doubts import psis_doubts, waic_doubts
from heldout.criteria.lppd import pointwise_lppd
from heldout.criteria.predictive import means_and_squared_errors
from heldout.criteria.psis import is_high_k, k_threshold, pointwise_psis
from heldout.criteria.totals import standard_error
from heldout.criteria.waic import pointwise_waic


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A score for each point. Everything else is derived from them."""

    method: ClassVar[str]
    _shown: ClassVar[tuple[str, ...]] = ("total", "se")
    _digits: ClassVar[str] = ".2f"
    pointwise: Floats

    @property
    def n(self) -> int:
        return self.pointwise.size

    @property
    def total(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return standard_error(self.pointwise)

    @property
    def doubts(self) -> list[str]:
        """Reasons not to trust the total as an estimate of accuracy on new data."""
        return []

    def __float__(self) -> float:
        return self.total

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={getattr(self, name):{self._digits}}" for name in self._shown)
        doubts = f", doubts={self.doubts}" if self.doubts else ""
        return f"{type(self).__name__}({figures}, n={self.n}{doubts})"


class Lppd(Estimate):
    method = "lppd"

    @property
    def doubts(self) -> list[str]:
        return ["LPPD is in sample and rewards overfitting"]


@dataclass(frozen=True, eq=False, repr=False)
class _Penalised(Estimate):
    """An elpd that falls short of the LPPD by `p`, the effective number of parameters."""

    pointwise_p: Floats

    @property
    def p(self) -> float:
        return float(self.pointwise_p.sum())


class Waic(_Penalised):
    """`total` is elpd_waic, and `waic` is the same on the deviance scale."""

    method = "waic"
    _shown = ("total", "se", "p", "waic")

    @property
    def waic(self) -> float:
        return -2 * self.total

    @property
    def doubts(self) -> list[str]:
        return waic_doubts(self.pointwise_p)


@dataclass(frozen=True, eq=False, repr=False)
class PsisLoo(_Penalised):
    """`total` is elpd_psis."""

    method = "psis"
    _shown = ("total", "se", "p")
    pareto_k: Floats
    k_threshold: float

    @property
    def n_high_k(self) -> int:
        return int(is_high_k(self.pareto_k, self.k_threshold).sum())

    @property
    def doubts(self) -> list[str]:
        return psis_doubts(self.pareto_k, self.k_threshold)


@dataclass(frozen=True, eq=False, repr=False)
class Mse(Estimate):
    """`pointwise` holds squared errors, and `total` is their mean."""

    method = "mse"
    _digits = ".4g"  # unlike nats, squared errors have no natural scale
    prediction: Floats

    @property
    def total(self) -> float:
        return super().total / self.n

    @property
    def se(self) -> float:
        return super().se / self.n


def lppd(draws: Any, *, var_name: str = "log_lik") -> Lppd:
    """The log pointwise predictive density, Σᵢ log meanₛ p(yᵢ | θₛ), of the data that were fitted.

    >>> log_lik = np.log([[0.7, 0.5, 0.6], [0.9, 0.7, 0.8]])  # 2 draws × 3 points
    >>> round(float(lppd(log_lik)), 4)
    -1.0906
    """
    return Lppd(pointwise_lppd(_log_lik(draws, var_name)))


def waic(draws: Any, *, var_name: str = "log_lik") -> Waic:
    """WAIC: elpd_waic = LPPD − Σᵢ varₛ log p(yᵢ | θₛ).

    >>> waic(np.log([[0.7, 0.5, 0.6], [0.9, 0.7, 0.8]]))
    Waic(total=-1.22, se=0.27, p=0.13, waic=2.44, n=3)
    """
    return Waic(*pointwise_waic(_log_lik(draws, var_name)))


def psis_loo(draws: Any, *, var_name: str = "log_lik", r_eff: ArrayLike | None = None) -> PsisLoo:
    """Leave-one-out elpd by Pareto smoothed importance sampling.

    `r_eff` is the draws' relative efficiency, one value or one per point. By default it is
    estimated for each point.

    Six heads in ten tosses, under a flat prior, have an exact value of −7.69:

    >>> from scipy.stats import bernoulli
    >>> theta = np.random.default_rng(1).beta(7, 5, size=(4, 10_000, 1))
    >>> loo = psis_loo(bernoulli.logpmf([1] * 6 + [0] * 4, theta))
    >>> round(loo.total, 1), loo.n_high_k
    (-7.7, 0)
    """
    log_lik = _log_lik(draws, var_name)
    points, chains, length = log_lik.shape
    if r_eff is not None:
        r_eff = numbers(r_eff, "r_eff")
        if r_eff.shape not in ((), (points,)) or not (np.isfinite(r_eff) & (r_eff > 0)).all():
            raise HeldoutError(f"r_eff must be a positive number, or {points} of them.")
    result = pointwise_psis(log_lik, r_eff=r_eff)
    with np.errstate(invalid="ignore"):
        penalty = result.lppd - result.elpd
    return PsisLoo(result.elpd, penalty, result.pareto_k, k_threshold(chains * length))


def mse(draws: Any, observed: ArrayLike, *, var_name: str = "y_rep") -> Mse:
    """The mean squared error of the predictive mean, from replicates of the response.

    The replicates' own noise is taken out. A vector is taken as one prediction for each point.

    >>> mse([1.0, 2.0, 5.0], observed=[1.0, 3.0, 3.0])
    Mse(total=1.667, se=1.202, n=3)
    """
    labelled = any(hasattr(draws, name) for name in ("stan_variable", "groups", "dims"))
    if not labelled and numbers(draws, var_name).ndim == 1:
        replicates = numbers(draws, var_name)[:, None, None]
    else:
        replicates = points_first(draws, var_name, "y_rep")
    y = numbers(observed, "observed").ravel()
    if y.size != len(replicates) or not y.size:
        raise HeldoutError(
            f"observed has {y.size} values and {var_name} has {len(replicates)} points. "
            "Give one value for each point."
        )
    require(replicates, np.isfinite, f"{var_name} is not finite", "Check how it is drawn.")
    require(y, np.isfinite, "observed is not finite", "Leave those points out of both.")
    means, squared_errors = means_and_squared_errors(replicates.reshape(y.size, -1), y)
    return Mse(squared_errors, means)


def _log_lik(draws: Any, var_name: str) -> Floats:
    values = points_first(draws, var_name, "log_lik")
    require(
        values.max(axis=(1, 2)),
        lambda largest: largest < np.inf,
        f"{var_name} is NaN or +inf",
        "Check that the program sets every entry, and that generated quantities raise no error.",
    )
    return values
