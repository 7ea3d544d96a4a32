"""The report's tables."""

from heldout.report.tables.criteria import (
    deviances,
    effective_parameters,
    log_scores,
    prediction_scores,
)
from heldout.report.tables.diagnostics import (
    approximation_errors,
    calibration,
    folds,
    full_fits,
    model_terms,
    pareto_k,
)
from heldout.report.tables.parameters import shifts, summaries
from heldout.report.tables.ranking import comparison, other_comparisons, pairwise
from heldout.report.tables.units import decisive, influential, wins

__all__ = [
    "approximation_errors",
    "calibration",
    "comparison",
    "decisive",
    "deviances",
    "effective_parameters",
    "folds",
    "full_fits",
    "influential",
    "log_scores",
    "model_terms",
    "other_comparisons",
    "pairwise",
    "pareto_k",
    "prediction_scores",
    "shifts",
    "summaries",
    "wins",
]
