"""Bayesian model comparison by exact cross-validation of unmodified Stan programs."""

import os

from heldout.core.errors import HeldoutError

TYPE_CHECKING = False  # every refit job imports this, and `typing` would double its start
if TYPE_CHECKING:
    from heldout.api.comparison import compare
    from heldout.api.cross_validation import cross_validate
    from heldout.api.estimates import lppd, mse, psis_loo, waic
    from heldout.api.results import load
    from heldout.criteria.information import (
        cross_entropy,
        entropy,
        expected_log_score,
        kl_divergence,
        log_score,
    )
    from heldout.criteria.penalised import aic, bic

__all__ = [
    "RULES",
    "HeldoutError",
    "aic",
    "bic",
    "compare",
    "cross_entropy",
    "cross_validate",
    "entropy",
    "expected_log_score",
    "kl_divergence",
    "load",
    "log_score",
    "lppd",
    "mse",
    "psis_loo",
    "waic",
]

RULES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "pipeline", "rules", "Snakefile")

# Every job of the workflow imports this package, so nothing heavy loads until it is used.
_MODULES = {
    "api.comparison": ("compare",),
    "api.cross_validation": ("cross_validate",),
    "api.estimates": ("lppd", "mse", "psis_loo", "waic"),
    "api.results": ("load",),
    "criteria.information": (
        "cross_entropy",
        "entropy",
        "expected_log_score",
        "kl_divergence",
        "log_score",
    ),
    "criteria.penalised": ("aic", "bic"),
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _MODULES.items():
        if name in names:
            if module in ("api.cross_validation", "api.results"):  # the others work on arrays
                import_module(f"{__name__}.core.platforms").require_posix()
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
