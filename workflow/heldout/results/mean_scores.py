"""The held-out scores of predictions, and each model's difference from the best by each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heldout.criteria.mean_scores import MeanScore, hits, mean_score, r_squared


@dataclass(frozen=True)
class Criterion:
    column: str  # of criteria.csv
    label: str
    higher_is_better: bool = False


MSE, MAE = Criterion("mse_cv", "MSE"), Criterion("mae_cv", "MAE")
CRPS, R2 = Criterion("crps_cv", "CRPS"), Criterion("r2_cv", "R²", higher_is_better=True)
BRIER = Criterion("brier_cv", "Brier score")
ACCURACY = Criterion("accuracy_cv", "Accuracy", higher_is_better=True)
OF_ANY_RESPONSE, OF_BINARY_RESPONSE = (CRPS, MAE, MSE, R2), (BRIER, ACCURACY)


@dataclass(frozen=True)
class PredictionScores:
    scale: str
    values: tuple[int, ...]  # how many each unit has; only models that agree can be paired
    scores: dict[Criterion, MeanScore]


def prediction_scores(
    predictions: pd.DataFrame, unit: np.ndarray, scale: str, binary: bool
) -> PredictionScores:
    """From one model's rows of predictions.csv. `unit` is each row's place among the units."""
    observed, mean, squared, crps = (
        predictions[column].to_numpy(float)
        for column in ("observed", "mean_cv", "squared_error_cv", "crps_cv")
    )
    scores = {
        CRPS: mean_score(crps, unit),
        MAE: mean_score(np.abs(observed - mean), unit),
        MSE: mean_score(squared, unit),
        R2: r_squared(squared, observed, unit),
    }
    if binary:
        scores |= {BRIER: scores[MSE], ACCURACY: mean_score(hits(mean, observed), unit)}
    known = {criterion: score for criterion, score in scores.items() if not np.isnan(score.value)}
    return PredictionScores(scale, tuple(np.bincount(unit).tolist()), known)


def differences_table(models: Mapping[str, PredictionScores], lags: int | None) -> pd.DataFrame:
    """The rows of differences.csv."""
    rows = []
    for criterion in (*OF_ANY_RESPONSE, *OF_BINARY_RESPONSE):
        rivals: dict[tuple, dict[str, MeanScore]] = {}
        for name, own in models.items():
            if criterion in own.scores:
                rivals.setdefault((own.scale, own.values), {})[name] = own.scores[criterion]
        for (scale, _), scores in rivals.items():
            sign = -1 if criterion.higher_is_better else 1
            order = sorted(scores, key=lambda name: sign * scores[name].value)
            for name in order:
                difference = scores[name].minus(scores[order[0]])
                rows.append(
                    {
                        "criterion": criterion.column,
                        "scale": scale,
                        "model": name,
                        "value": reported(criterion, scores[name]),
                        "se": scores[name].error(lags),
                        "best": order[0],
                        "diff": difference.value,
                        "se_diff": difference.error(lags),
                    }
                )
    return pd.DataFrame(rows)


def reported(criterion: Criterion, score: MeanScore) -> float:
    """An unbiased estimate of a loss can fall below zero, though the loss cannot."""
    return score.value if criterion.higher_is_better else max(score.value, 0.0)
