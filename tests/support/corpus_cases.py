"""What each program of tests/corpus is given, and what should be found in it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

CORPUS = Path(__file__).parents[1] / "corpus"
N = 20


def _table():
    rng = np.random.default_rng(7)
    x = rng.normal(size=N).round(3)
    count = rng.poisson(np.exp(0.6 + 0.4 * x))
    return {
        "x": x,
        "y": (0.5 + 0.8 * x + rng.normal(size=N)).round(3),
        "y2": rng.normal(size=N).round(3),
        "count": count,
        "trials": count + rng.integers(0, 4, N),
        "positive": rng.uniform(0.2, 3, N).round(3),
        "time": np.arange(1, N + 1) / 2,
        "grade": rng.permutation(np.arange(N) % 3 + 1),
        "subject": np.repeat(list("abcde"), N // 5),
        "cens": (np.arange(N) % 4 == 1).astype(int),
        "weight": rng.choice([0.5, 1, 2], N),
    }


TABLE = _table()
RING = (np.roll(np.eye(N), 1, 0) + np.roll(np.eye(N), -1, 0)) / 2
_BRMS = {
    "N": N,
    "Y": TABLE["y"],
    "K": 2,
    "Kc": 1,
    "X": np.column_stack([np.ones(N), TABLE["x"]]),
    "N_1": 5,
    "M_1": 1,
    "J_1": np.arange(N) % 5 + 1,
    "Z_1_1": np.ones(N),
    "prior_only": 0,
}
_TRIALS = np.array([6, 4, 6, 5, 6, 3, 6])
_PLAYED = np.arange(6) < _TRIALS[:, None]
_LEARNING = {
    "N": 7,
    "T": 6,
    "trials": _TRIALS,
    "choice": np.where(_PLAYED, np.random.default_rng(1).integers(1, 3, (7, 6)), -1),
    "reward": np.random.default_rng(2).integers(0, 2, (7, 6)) * 1.0,
}


@dataclass(frozen=True)
class Case:
    response: str
    narrowing: str  # "rows": loops skip rows; "writes": only writes are skipped; or "none"
    model: dict = field(default_factory=dict)
    json: dict | None = None

    def prepare(self, bench, name):
        data, as_json = self.json or TABLE, bool(self.json)
        return bench.prepare(CORPUS / f"{name}.stan", data, as_json=as_json, **self.model)


_PAIRS = {"inputs": {"y": ["y", "y2"]}}
CASES = {
    "binomial": Case("count", "none"),
    "brms_style": Case("Y", "rows", json=_BRMS),
    "censored": Case("y", "rows"),
    "hierarchical": Case("y", "rows"),
    "hurdle": Case("count", "rows"),
    "included": Case("y", "rows"),
    "integrated": Case("y", "rows", {"trust_log_lik": True}),
    "learning": Case("choice", "rows", json=_LEARNING),
    "matrix": Case("y", "rows", _PAIRS),
    "mixture": Case("y", "rows"),
    "moving_average": Case("y", "rows", {"cv": {"scheme": "future", "min_train": 10}}),
    "multivariate": Case("y", "rows", _PAIRS),
    "ode": Case("positive", "rows"),
    "ordinal": Case("grade", "rows", {"inputs": {"K": 3}}),
    "our_names": Case("y", "rows"),
    "reduce_sum": Case("count", "rows"),
    "row_vector": Case("y", "rows"),
    "simplex": Case("grade", "rows", {"inputs": {"K": 3}}),
    "spatial": Case("y", "rows", {"inputs": {"W": RING.tolist(), "rho": 0.5}}),
    "subjects": Case("y", "writes", {"units": "subject"}),
    "transformed": Case("y", "none", {"log_lik": "pointwise"}),
    "truncated": Case("y", "rows", {"inputs": {"L": -3.5, "U": 3.5}}),
    "two_responses": Case("count y", "rows"),
    "uniform_weights": Case("positive", "rows", {"weights": "w"}),
    "vectorised": Case("y", "rows"),
    "weighted": Case("y", "rows", {"weights": "w", "inputs": {"w": "weight"}}),
    "while_loop": Case("y", "writes"),
}
