"""A long table of unequal groups in no order, for programs/panel.stan and ragged.stan."""

import numpy as np

_RNG = np.random.default_rng(11)
GROUP = _RNG.permutation(np.repeat(["s10", "s2", "s1", "s3"], [4, 2, 5, 3]))
ROWS = np.arange(len(GROUP))
U = np.array([{"s1": 0.5, "s10": -1.0, "s2": 2.0, "s3": 0.0}[name] for name in GROUP])
X = np.column_stack([np.ones(len(ROWS)), _RNG.normal(size=len(ROWS)).round(3), U])
Y = (X @ [1, 2, -1] + _RNG.normal(size=len(ROWS))).round(3)
COLUMNS = {"subject": GROUP, "time": _RNG.permutation(ROWS), "x": X[:, 1], "u": U, "y": Y}
RAGGED = {"length": {"sizes": "subject"}, "u": {"value": "u", "by": "subject"}}
PADDED = RAGGED | {name: {"pad": name, "by": "subject"} for name in "xy"}
